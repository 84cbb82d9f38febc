import io

import pytest
from dotenv import dotenv_values
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.github.registration import PERMISSIONS
from bot.install.files import updated
from bot.sandbox.world import APP_PERMISSIONS
from bot.workflows.parse import parse_workflows


def test_the_stories_run_with_exactly_the_permissions_that_setup_asks_for():
    assert {each.key: each.level for each in PERMISSIONS} == APP_PERMISSIONS


@settings(derandomize=True, max_examples=100)
@given(st.text("ab1 #'\"\\$=é\n", min_size=1))
def test_any_secret_reads_back_as_it_was_written(secret):
    text = updated("A=1\nexport trunkline_private_key='two\nlines'\n", {"S": secret, "Z": "a b"})
    assert dotenv_values(stream=io.StringIO(text)) == {"A": "1", "S": secret, "Z": "a b"}


@pytest.mark.parametrize(
    ("setting", "event", "shared"),
    [
        ("ci", "push", True),
        ("${{ github.workflow }}", "pull_request", True),
        ("${{ github.workflow }}-${{ github.ref }}", "push", False),
        ("${{ github.ref_type }}", "push", True),
        ("${{ github.head_ref }}", "pull_request", False),
        ("${{ github.head_ref }}", "push", True),
        ("${{ github.head_ref || github.run_id }}", "push", False),
        ("${{ github.event.pull_request.number }}", "pull_request", False),
        ("${{ github.event.pull_request.base.ref }}", "pull_request", True),
        ("{group: ci, cancel-in-progress: false}", "push", True),
        ("{group: ci, queue: max}", "push", False),
    ],
)
def test_a_group_is_shared_unless_it_differs_between_candidates(setting, event, shared):
    on_workflow = f"concurrency: {setting}\njobs:\n  test: {{}}\n"
    on_job = f"jobs:\n  test:\n    concurrency: {setting}\n"
    for text in on_workflow, on_job:
        (workflow,) = parse_workflows({"ci.yml": f"on: {event}\n{text}".encode()}).readable
        assert bool(workflow.shared_groups([event])) == shared
