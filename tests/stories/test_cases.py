"""Faults that other merge bots shipped, where no other story rules them out."""

import asyncio
import base64
import math
from contextlib import suppress

import pytest

from bot.sandbox.errors import ApiError
from tests.harness import REQUIRE_TEST, failure, failures, progress, reviews

pytestmark = pytest.mark.long


@pytest.mark.parametrize("rule", ["dismiss_stale_reviews_on_push", "require_last_push_approval"])
async def test_merging_the_trunk_in_under_strict_review_rules_gets_githubs_verdict(
    team, repo, bot, rule
):
    repo.ruleset(reviews(**{rule: True}), bypass="always")
    by_bot, by_hand = team.green_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    for pr in by_bot, by_hand:
        pr.review()
    await bot.wait(10)
    for pr in by_bot, by_hand:
        repo.api("maintainer", "PUT", f"pulls/{pr.number}/update-branch", {})
        repo.check(pr.head)
    with suppress(ApiError):
        by_hand.merge()
    await team.merge(by_bot)
    await team.run_ci()

    assert by_bot.state == by_hand.state
    assert by_bot.state == "merged" or "approv" in failure(by_bot)


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
async def test_a_batch_through_the_merge_api_gives_each_pr_its_own_commit(team, repo, method):
    landing = f"queue: {{slots: 1, batch: 3}}\nmerge: {{method: {method}, land: api}}"
    team.configure(REQUIRE_TEST + landing)
    prs = [team.green_pr({f"{name}.py": name}) for name in "abc"]
    await team.merge(*prs)
    await team.run_ci()

    assert {pr.state for pr in prs} == {"merged"}
    assert team.trunk_was_tested()
    assert len(team.tested) < 3
    for commit in repo.log()[:3]:
        assert len(repo.files(commit.sha).keys() - repo.files(commit.parents[0]).keys()) == 1


async def test_a_neutral_gate_job_hides_no_failure_and_a_cancelled_one_is_no_pass(team, repo):
    neutral, cancelled = repo.open_pr({"a.py": "1"}), repo.open_pr({"b.py": "1"})
    repo.check(neutral.head, "failure", "unit")
    repo.check(neutral.head, "neutral")
    repo.check(cancelled.head, "cancelled")
    await team.merge(neutral, cancelled)

    assert "`unit`" in failure(neutral)
    assert "`test`" in failure(cancelled)


async def test_a_required_check_that_is_absent_during_its_rerun_counts_as_pending(team, repo, bot):
    pr = await team.queued_pr({"a.py": "1"})
    for suite in repo.repo.suites[pr.head]:
        suite.checks.clear()  # GitHub lists neither the old attempt nor the new one
    await team.run_ci()
    assert pr.state == "open"
    assert "have not reported: `test`" in progress(pr)

    repo.check(pr.head)
    await bot.settle()
    await team.run_ci()
    assert (pr.state, failures(pr)) == ("merged", [])


async def test_ci_that_reruns_on_each_label_change_does_not_loop(team, repo, github, bot):
    async def passes(job):
        return "success", ""

    flow = "on: {push: {}, pull_request: {types: [opened, labeled, unlabeled]}}\njobs: {test: {}}"
    repo.commit("main", {".github/workflows/ci.yml": flow}, by="admin")
    team.configure(REQUIRE_TEST + "labels: {add_on_merge: [merging]}")
    github.ci.enable(passes)
    pr = repo.open_pr({"a.py": "1"})
    await team.merge(pr)
    await bot.wait(180, steps=3)

    assert pr.state == "merged"
    actions = [job.evaluate("github.event.action") for job in github.ci.jobs]
    assert list(filter(None, actions)) == ["opened", "labeled"]


@pytest.mark.parametrize(
    ("read", "status"),
    [("graphql CommitChecks", 403), ("graphql PullRequest", 429), ("GET .*/permission", 403)],
)
async def test_a_read_that_is_refused_after_the_command_blocks_the_landing(
    team, github, bot, read, status
):
    pr = await team.queued_pr({"a.py": "1"})
    refusal = github.faults.fail(read, status, times=math.inf)
    team.report()
    await bot.settle()
    assert refusal.hits
    assert pr.state == "open"

    github.faults.clear()
    await bot.wait(120)
    assert (pr.state, failures(pr)) == ("merged", [])


@pytest.mark.parametrize("land", ["push", "api"])
async def test_a_pr_on_a_merged_prs_branch_stays_open(team, repo, land):
    team.configure(REQUIRE_TEST + f"merge: {{method: merge, land: {land}}}")
    repo.api("admin", "PATCH", "", {"delete_branch_on_merge": True})
    a = await team.queued_pr({"a.py": "1"})
    b = repo.open_pr({"b.py": "1"}, base=a.branch)
    await team.run_ci()

    assert (a.state, b.state) == ("merged", "open")
    assert b.pull.base == "main" or repo.tip(a.branch)


async def test_a_writers_old_login_gives_its_next_owner_no_rights(team, github):
    github.add_user("keeper", "write")
    kept, coveted = team.green_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    await team.say(kept, "@trunkline merge", by="keeper")
    github.rename_user("keeper", "renamed")
    github.add_user("keeper")
    await team.say(coveted, "@trunkline merge", by="keeper")
    assert "does not have write access" in failure(coveted)

    await team.say(kept, "@trunkline merge", by="renamed")
    await team.run_ci()
    assert (kept.state, coveted.state) == ("merged", "open")


@pytest.fixture
def git_arguments(monkeypatch):
    """Every argument that the bot gives to git. The sandbox runs git too."""
    seen, start = [], asyncio.create_subprocess_exec

    def note(*arguments, **options):
        if "/mirrors/" in (options.get("env") or {}).get("GIT_DIR", ""):
            seen.extend(argument.decode() for argument in arguments[1:])
        return start(*arguments, **options)

    monkeypatch.setattr(asyncio, "create_subprocess_exec", note)
    return seen


async def test_names_titles_and_paths_that_look_like_options_are_only_text(
    team, repo, git_arguments
):
    team.configure(REQUIRE_TEST + "merge: {method: squash, land: push}")
    repo.api("admin", "PATCH", "", {"delete_branch_on_merge": True})
    repo.commit("--odd-trunk", {"--odd-old": "1"})
    names = {"base": "--odd-trunk", "branch": "--odd-head", "title": "--odd-title"}
    pr = team.green_pr({"--odd-new": "1"}, onto="main", message="--odd-message", **names)
    await team.say(pr, "@trunkline rebase")
    repo.check(pr.head)
    await team.merge(pr, options=f"--sha {pr.head}")
    await team.run_ci()

    assert {"--odd-old", "--odd-new"} <= repo.files("--odd-trunk").keys()
    assert repo.log("--odd-trunk")[0].subject == f"--odd-message (#{pr.number})"
    assert repo.tip("--odd-head") is None
    odd = [argument for argument in git_arguments if "--odd" in argument]
    assert odd
    assert all("refs/heads/--odd" in argument for argument in odd)


async def test_the_token_shows_nowhere_even_if_the_remote_repeats_it(
    team, repo, github, bot, git_arguments, capsys
):
    pr = await team.queued_pr({"a.py": "1"})
    token = await bot.server.services.github.installation(github.installation().id).token()
    secrets = token, base64.b64encode(f"x-access-token:{token}".encode()).decode()
    echo = "Denied to " + " ".join(secrets)
    github.faults.fail("git connect", 502, message=echo)
    github.faults.fail("git connect", 403, message=echo, times=math.inf)
    team.report()
    await bot.wait(120, steps=8)

    logs = "".join(capsys.readouterr())
    assert "Denied to" in failure(pr)
    assert "Denied to" in logs
    assert "push" in git_arguments
    stored = [path.read_bytes() for path in bot.settings.data_dir.rglob("*") if path.is_file()]
    shown = " ".join([logs, *pr.replies(), *git_arguments]).encode() + b"".join(stored)
    assert not any(secret.encode() in shown for secret in secrets)
