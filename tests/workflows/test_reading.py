"""What the files say of each job, and what conditions come to."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.facts import Check
from bot.sandbox.ci import expressions as on_github
from bot.workflows.expressions import Condition, Partial
from bot.workflows.parse import parse_workflows
from tests.workflows.project import CHECKOUT, SUMMARY, TESTS, reading, workflow

TARGET = "pull_request_target"
ON_EDITS = {"pull_request": {"types": ["opened", "edited"]}}
ACTION = {"steps": [{"uses": "acme/lint@v1"}]}
HEAD = "${{ github.event.pull_request.head.sha }}"


def parsed(**files):
    return parse_workflows({f".github/workflows/{n}.yml": t.encode() for n, t in files.items()})


def roles(on, **jobs):
    return {job.name: job.role for job in parsed(ci=workflow(on, **jobs)).jobs}


@pytest.mark.parametrize(
    ("on", "job", "role"),
    [
        ("pull_request", reading("title"), "pr"),
        ("pull_request", reading("user.type"), "pr"),
        (ON_EDITS, {"steps": [{"uses": "acme/lint@v1", "with": {"title-regex": "x"}}]}, "pr"),
        (ON_EDITS, ACTION, "code"),
        ("pull_request", reading("title", *ACTION["steps"]), "code"),
        (
            TARGET,
            {"steps": [{"uses": "acme/farm@v1", "with": {"key": "${{ secrets.KEY }}"}}]},
            "code",
        ),
        (TARGET, ACTION, "pr"),
        ("pull_request", {"if": "github.actor == 'x'", "steps": [{"run": "exit 1"}]}, "pr"),
        ("pull_request", TESTS, "code"),
        ("pull_request", {}, "code"),
        ("pull_request", ACTION, "code"),  # an action can fetch the code by itself
        ("pull_request", {"if": "github.actor == 'x'", "steps": [{"run": "make"}]}, "code"),
        ("pull_request", reading("number"), "code"),
        ("pull_request", reading("title", CHECKOUT), "code"),
        ("pull_request", reading("title", {"uses": "./.github/setup"}), "code"),
        ("pull_request", reading("title", {"uses": "actions/download-artifact@v4"}), "code"),
        ("pull_request", reading("title", {"run": "git -C x fetch origin"}), "code"),
        ("pull_request", reading("title", {"run": "ci --token ${{ secrets.CI }}"}), "code"),
        ("pull_request", reading("title") | {"container": "image"}, "code"),
        (ON_EDITS, {"uses": "acme/ci/.github/workflows/test.yml@v1"}, "code"),
        (TARGET, {"steps": [CHECKOUT | {"with": {"ref": HEAD}}]}, "code"),
        (TARGET, TESTS, "code"),  # a script of the base's may fetch the PR
    ],
)
def test_a_job_judges_the_pr_only_if_it_cannot_have_the_code(on, job, role):
    assert list(roles(on, title=job).values()) == [role]


def test_summaries_follow_the_jobs_that_they_need():
    found = roles(
        "pull_request",
        title=reading("title"),
        test=TESTS,
        words=SUMMARY | {"needs": "title"},
        both=SUMMARY | {"needs": ["words", "test"]},
    )
    assert found == {"title": "pr", "test": "code", "words": "pr", "both": "summary"}


def test_checks_are_traced_through_matrices_and_called_workflows():
    matrix = {"strategy": {"matrix": {"v": [1]}}}
    workflows = parsed(
        ci=workflow(
            name="CI",
            any=TESTS | matrix | {"name": "${{ matrix.v }}"},
            title=reading("title") | matrix,
            rules={"uses": "./.github/workflows/rules.yml"},
            body=reading("body"),
        ),
        rules=workflow("workflow_call", body=reading("body")),
    )

    def role(name):
        return workflows.role_of(Check("run", name, "failure", 0, workflow="CI"))

    assert [role(name) for name in ("body", "rules / body", "title (1)")] == ["pr"] * 3
    assert role("3.12") == "code"


def test_files_that_cannot_be_read_are_named():
    itself = workflow(again={"uses": "./.github/workflows/loop.yml"})
    circle = workflow(a={"needs": "b"}, b={"needs": "a"})
    saved = "\ufeffname: CI\r\non: push\r\njobs:\r\n  test: {name: 3.10}\r\n"
    found = parsed(broken="on: [", circle=circle, list="- on", loop=itself, saved=saved)

    assert [job.label for job in found.jobs] == ["CI / 3.10"]
    assert len(found.unreadable) == 4


@pytest.mark.parametrize(
    "text", ["(" * 9000 + "a" + ")" * 9000, "!" * 5000 + "a", "a ==", "a" * 30_000]
)
def test_a_condition_past_the_limits_is_unknown(text):
    assert Condition(text).holds({}) is None


ATOMS = st.sampled_from(["true", "null", "0", "1", "''", "'A'", "'a'", "'1'", "v.known", "v.other"])
CONDITIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("!({})".format, inner),
        st.builds(
            "({} {} {})".format, inner, st.sampled_from(["&&", "||", "==", "!=", "<"]), inner
        ),
        st.builds("{}({}, {})".format, st.sampled_from(["contains", "startsWith"]), inner, inner),
    ),
    max_leaves=6,
)
VALUES = st.sampled_from([None, True, False, "", "a", "Ab", 1.0])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(CONDITIONS, VALUES, VALUES)
def test_what_is_foretold_holds_whatever_the_unknown_turns_out_to_be(text, known, other):
    whole = {"v": {"known": known, "other": other}}
    actual = on_github.evaluate(f"!!({text})", whole)

    assert Condition(text).holds(whole) is actual
    assert Condition(text).holds({"v": Partial(known=known)}) in (None, actual)
