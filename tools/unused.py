"""Fails if vulture finds code that nothing uses. Its settings are in `pyproject.toml`.

Vulture takes every file that it reads for a user of every other. This runs it once for each part
of the code, so that tests keep nothing alive but the sandbox's Python API.
"""

import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from vulture import Vulture
from vulture.core import Item

ROOT = Path(__file__).resolve().parents[1]
SANDBOX = ROOT / "bot/sandbox"
SANDBOX_API = "site.py people.py faults.py webhooks.py ci/runner.py ci/jobs.py"


def sources(*folders: str) -> set[Path]:
    found = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    return {path for path in found if "node_modules" not in path.parts}


def names_in_templates() -> set[str]:
    text = "".join(path.read_text("utf-8") for path in (ROOT / "bot").rglob("*.html"))
    return set(re.findall(r"\w+", " ".join(re.findall(r"\{[{%].*?[%}]\}", text, re.DOTALL))))


def unused(files: set[Path], users: set[Path]) -> Iterator[Item]:
    """Find what `files` define, and neither they nor `users` use."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["vulture"]
    vulture = Vulture(**settings)
    vulture.scavenge(sorted(files | users))
    if vulture.exit_code:  # a file could not be read
        sys.exit(vulture.exit_code)
    return (item for item in vulture.get_unused_code() if item.filename in files)


def is_request_field(item: Item) -> bool:
    """A route's body lists all the fields that GitHub accepts, whether it reads them or not."""
    in_routes = item.filename.parent == SANDBOX / "routes"
    return bool(in_routes and item.typ == "variable" and item.name.islower())


def main() -> None:
    code, sandbox = sources("bot", "migrations", "tools"), sources("bot/sandbox")
    api = {SANDBOX / name for name in SANDBOX_API.split()}
    rendered = names_in_templates()
    found = [
        *(item for item in unused(code - sandbox, set()) if item.name not in rendered),
        *(item for item in unused(sandbox - api, code) if not is_request_field(item)),
        *unused(api, code | sources("tests", "benchmarks")),
    ]
    for item in found:
        print(item.get_report())
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
