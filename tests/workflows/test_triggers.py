import pytest

from bot.gate.checks import CheckPolicy
from bot.gate.triggers import CandidateCI, Target, least_trigger
from bot.workflows.parse import parse_workflows

TARGET = Target("demo/app", "main", "trunkline[bot]", "trunkline/queue/1-")
BOTH = "[push, pull_request]"
NOT_DRAFT = "github.event.pull_request.draft == false"


def source(on, condition="true", name="CI"):
    return f'name: {name}\non: {on}\njobs:\n  test:\n    if: "{condition}"'.encode()


def ci(*sources, files=None):
    workflows = parse_workflows({f"{n}.yml": each for n, each in enumerate(sources)})
    return CandidateCI(workflows, TARGET, files)


def choose(*sources, ignored=(), files=None):
    return least_trigger(ci(*sources, files=files), CheckPolicy(ignored=ignored))


@pytest.mark.parametrize(
    ("filters", "runs"),
    [
        ("", True),
        ("{branches: main}", False),
        ("{branches: ['*']}", False),
        ("{branches: ['**', '!trunkline/**']}", False),
        ("{branches: ['**', '!trunkline/**', '**/queue/**']}", True),
        ("{branches-ignore: [trunkline/**]}", False),
        ("{branches-ignore: [main], tags: [v*]}", True),
        ("{tags: [v*]}", False),
        ("{tags-ignore: [v*]}", False),
        ("{paths: ['**.py', '!src/**']}", False),
        ("{paths: ['docs/**', '**.py']}", True),
        ("{paths-ignore: ['**.py']}", True),
        ("{paths-ignore: ['**.py', '*.md']}", False),
    ],
)
def test_push_filters(filters, runs):
    found = ci(source(f"\n  push: {filters}"), files=("src/a.py", "README.md"))
    assert bool(found.forecast("push").starts) is runs


@pytest.mark.parametrize(
    ("on", "condition", "trigger"),
    [
        ("push", "true", "push"),
        (BOTH, "true", "push"),
        ("{push: {branches: [main]}, pull_request: }", "true", "draft"),
        ("{pull_request: {branches: [develop]}}", "true", "push"),
        ("{pull_request: {types: [closed]}}", "true", "push"),
        ("{pull_request: {types: [ready_for_review]}}", "true", "ready"),
        ("pull_request", NOT_DRAFT, "ready"),
        (BOTH, "github.event_name == 'pull_request'", "draft"),
        (BOTH, "github.event_name != 'push'", "draft"),
        (BOTH, "!(github.event_name == 'push')", "draft"),
        (BOTH, "!startsWith(github.head_ref, 'x') && github.head_ref", "draft"),
        (BOTH, "${{ github.event_name == 'push' || " + NOT_DRAFT + " }}", "push"),
        (BOTH, "github.event_name == 'push' && github.ref == 'refs/heads/main'", "push"),
        (BOTH, "github.event_name == 'push' && a || github.event.pull_request.b", "draft"),
        (BOTH, "vars.ON == 'yes'", "push"),
    ],
)
def test_the_least_that_starts_ci_is_chosen(on, condition, trigger):
    assert choose(source(on, condition)) == trigger


def test_a_workflow_that_does_not_count_or_cannot_start_asks_for_no_pr():
    docs = source("{pull_request: {paths: [docs/**]}}", name="Docs")
    assert choose(source(BOTH), docs, files=("docs/a",)) == "draft"
    assert choose(source(BOTH), docs, files=("docs/a",), ignored=("Docs / *",)) == "push"
    assert choose(source(BOTH), docs, files=("src/a",)) == "push"
