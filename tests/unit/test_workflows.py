import pytest

from bot.gate.workflows import choose_trigger, parse_workflows

BRANCH = "trunkline/queue/main/1"
BOTH = "[push, pull_request]"
NOT_DRAFT = "github.event.pull_request.draft == false"


def source(on, condition="true", name="CI"):
    return f'name: {name}\non: {on}\njobs:\n  test:\n    if: "{condition}"'.encode()


def choose(*sources, needed=()):
    workflows = parse_workflows({f"{n}.yml": each for n, each in enumerate(sources)})
    return choose_trigger(workflows, trunk="main", branch=BRANCH, needed_workflows=needed)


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
    ],
)
def test_push_filters(filters, runs):
    (workflow,) = parse_workflows({"ci.yml": source(f"\n  push: {filters}")})
    assert workflow.runs_on_push(BRANCH) is runs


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
        (BOTH, "startsWith(github.head_ref, 'x')", "draft"),
        (BOTH, "${{ github.event_name == 'push' || " + NOT_DRAFT + " }}", "push"),
        (BOTH, "github.event_name == 'push' && github.ref == 'refs/heads/main'", "push"),
        (BOTH, "github.event_name == 'push' && a || github.event.pull_request.b", "draft"),
    ],
)
def test_the_least_that_starts_ci_is_chosen(on, condition, trigger):
    assert choose(source(on, condition)) == trigger


def test_only_needed_workflows_count_when_they_are_known():
    sources = source(BOTH), source("pull_request", name="Title")
    assert choose() == choose(*sources, needed=["CI"]) == "push"
    assert choose(*sources) == choose(*sources, needed=["Renamed"]) == "draft"


def test_names_reusable_workflows_and_unreadable_files():
    caller, called = parse_workflows(
        {
            "a.yml": b"on: {pull_request_target: {paths: [x]}}\n"
            b"jobs: {one: {name: 3.10}, two: {uses: ./b.yml}}",
            "b.yml": source("workflow_call", NOT_DRAFT),
            "broken.yml": b"on: [",
            "list.yml": b"- on",
        }
    )
    assert (caller.name, caller.jobs, called.name) == ("a.yml", ("3.10", "two"), "CI")
    assert caller.skips_drafts and caller.pull_request_target_only and caller.path_filtered
    assert not called.pull_request_target_only and not called.path_filtered
