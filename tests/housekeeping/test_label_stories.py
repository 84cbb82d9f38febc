import pytest

from bot.housekeeping.review_requests import GITHUBS_TURN
from tests.harness import CONFIG
from tests.housekeeping.helpers import (
    IMPLICATIONS,
    LABELER,
    PROBOT,
    asked,
    labels,
    real,
    tags,
    unlabel,
)


async def test_a_labeler_file_alone_labels_and_what_a_person_took_off_stays_off(repo, bot):
    rules = "docs: [docs/**]\ncore: [src/**]\nwip: {globs: ['**'], draft: true}\n"
    repo.commit("main", {LABELER: rules})
    pr = repo.open_pr({"docs/a.md": "1"}, draft=True)
    await bot.settle()
    assert labels(pr) == {"docs", "wip"}

    bot.github.webhooks.drop()
    unlabel(repo, pr, "docs")
    bot.github.webhooks.resume()
    pr.commit({"src/a.py": "1", "docs/b.md": "1"})
    pr.set_draft(False)
    await bot.settle()
    assert labels(pr) == {"core"}

    pr.set_draft(True)
    await bot.settle()
    assert labels(pr) == {"core", "wip"}
    assert pr.replies() == []


async def test_no_chores_cost_no_requests_and_the_labeler_action_keeps_its_job(github, repo, bot):
    workflow = "on: pull_request_target\njobs:\n  a:\n    steps:\n    - uses: actions/labeler@v5\n"
    repo.commit("main", {LABELER: "docs: [docs/**]", ".github/workflows/l.yml": workflow})
    await bot.settle()
    before = len(github.requests)
    pr = repo.open_pr({"docs/a.md": "1"})
    repo.check(pr.head)
    pr.label("mine")
    await bot.settle()
    assert labels(pr) == {"mine"}
    assert github.requests[before:] == []


async def test_owners_are_asked_only_where_github_does_not_and_never_by_a_merge(github, repo, bot):
    old = repo.open_pr({"a": "0"})
    old.review()
    await bot.settle()
    repo.commit("main", {"CODEOWNERS": "* @reviewer"})
    forgotten, served, closed = (repo.open_pr({name: "1"}) for name in "bcd")
    await bot.settle()

    before = len(github.requests)
    old.commit({"a": "1"})
    repo.api(
        "admin", "POST", f"pulls/{served.number}/requested_reviewers", {"reviewers": ["reviewer"]}
    )
    served.review()
    served.label("ready")
    closed.edit(state="closed")
    await bot.wait(GITHUBS_TURN)
    await bot.wait(1)
    served.edit(state="closed")
    await bot.settle()
    assert [asked(pr) for pr in (old, forgotten, served, closed)] == [
        set(),
        {"reviewer"},
        set(),
        set(),
    ]
    assert [request["path"].partition("/pulls/")[2] for request in github.requests[before:]] == [
        f"{forgotten.number}/requested_reviewers"
    ]


async def test_an_outsider_cannot_give_themselves_a_label_that_matters(repo, bot, team):
    config = (
        "labels: {required: ['notes: *'], add_on_merge: [full-ci]}\n"
        "failures: {suppress: [{label: api-break, checks: [api]}]}\n"
        "chores:\n  title_labels: {'notes: none': '^chore', tidy: '^chore'}\n"
    )
    gate = "contains(github.event.pull_request.labels.*.name, 'deploy me')"
    repo.commit(
        "main",
        {
            CONFIG: config,
            IMPLICATIONS: "- {any: [shortcut], then: [full-ci]}",
            ".github/workflows/d.yml": f"on: pull_request_target\njobs:\n  a:\n    if: {gate}\n",
        },
    )
    guarded = ["notes: none", "full-ci", "api-break", "ciflow/x", "deploy me", "shortcut"]
    for name in [*guarded, "bug", "good Idea"]:
        repo.api("admin", "POST", "labels", {"name": name})
    pr = repo.open_pr({"a": "1"}, by="outsider", title="chore: tidy")
    own = repo.open_pr({"b": "1"}, title="chore: tidy")
    quoted = " ".join(f'"{name.upper()}"' for name in guarded)
    await team.say(pr, f'@trunkline label bug, "good idea" bugg {quoted}', by="outsider")
    assert labels(pr) == {"tidy", "bug", "good Idea"}
    assert labels(own) == {"tidy", "notes: none"}
    (reply,) = pr.replies()
    assert "no label `bugg`. Did you mean `bug`?" in reply
    assert all(f"`{name}`" in reply for name in guarded)

    await team.say(own, "@trunkline label bug", by="outsider")
    assert "bug" not in labels(own)
    assert own.replies("Only this PR's author and people with write access")

    await team.say(pr, "@trunkline label shortcut")
    assert {"shortcut", "full-ci"} <= labels(pr)


@pytest.mark.long
async def test_an_invalid_file_is_reported_once_and_holds_no_merge(repo, bot, team):
    config = "checks: {required: [test]}\nchores: {template: [{heading: Why}]}\n"
    repo.commit("main", {LABELER: "docs:\n- changed-file: x\n", CONFIG: config})
    first, second = (team.green_pr({name: "1"}, body="# Why\nBecause.") for name in "ab")
    await bot.settle()
    (report,) = first.replies() + second.replies()
    assert "`.github/labeler.yml` cannot be used" in report
    assert "line 2: unknown key `changed-file`; did you mean `changed-files`?" in report

    await team.merge(first)
    await team.run_ci()
    assert first.state == "merged"


@pytest.mark.long
async def test_pytorchs_files_work_unedited(github, repo, bot):
    files = {
        path: real(f"pytorch/{path.rpartition('/')[2]}")
        for path in (LABELER, IMPLICATIONS, PROBOT, "CODEOWNERS")
    }
    repo.commit("main", files)
    github.add_user("albanD", role="write")
    pr = repo.open_pr({"torch/_dynamo/a.py": "1", "torch/autograd/a.py": "1"})
    await bot.wait(2 * GITHUBS_TURN, steps=2)
    assert labels(pr) == {"module: dynamo", "ciflow/inductor", "oncall: pt2"}
    assert tags(repo) == {f"ciflow/inductor/{pr.number}": pr.head}
    assert [who.login for who in pr.pull.requested] == ["albanD"]
    assert pr.replies() == []
