"""Outside `bot/github`, code knows GitHub by typed operations and typed errors alone."""

import ast
import re
from pathlib import Path

import pytest

import bot

ROOT = Path(bot.__file__).parent
EXEMPT = {"github", "sandbox", "demo"}  # the demo's people use the sandbox's API
REACHES_THROUGH = re.compile(r"\.api\b|\b(github|client)\.path\b|bot\.github\.api\b")
GITHUB_ERRORS = re.compile(r"Refused|NotFound|Denied|Unavailable|Postponed|Moved|TRANSIENT_ERRORS")


def inspected_errors(source):
    """Find each comparison or search of a caught error's status or text."""
    for handler in ast.walk(ast.parse(source)):
        if not isinstance(handler, ast.ExceptHandler) or not handler.name:
            continue
        if not GITHUB_ERRORS.search(ast.unparse(handler.type)):
            continue
        detail = re.compile(rf"\b{handler.name}\.(status|message|args)\b|str\({handler.name}\)")
        for node in ast.walk(handler):
            node = node.subject if (is_match := isinstance(node, ast.Match)) else node
            is_search = isinstance(node, ast.Call) and re.search(
                r"\.(startswith|endswith|find|search|match|fullmatch)$", ast.unparse(node.func)
            )
            is_test = is_match or is_search or isinstance(node, ast.Compare)
            if is_test and detail.search(ast.unparse(node)):
                yield ast.unparse(node)


def test_no_module_reaches_through_a_client_or_reads_an_errors_text():
    found = {}
    for path in ROOT.rglob("*.py"):
        if path.relative_to(ROOT).parts[0] not in EXEMPT:
            source = path.read_text()
            lines = [line for line in source.splitlines() if REACHES_THROUGH.search(line)]
            if faults := lines + list(inspected_errors(source) if "except" in source else ()):
                found[path.name] = faults
    assert found == {}


@pytest.mark.parametrize(
    "test", ["e.status == 422", "'draft' in e.message.lower()", "str(e).startswith('No')"]
)
def test_a_look_at_an_errors_text_is_noticed(test):
    assert list(inspected_errors(f"try: call()\nexcept Refused as e: known = {test}"))
