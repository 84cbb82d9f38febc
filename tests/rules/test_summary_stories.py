"""Failures are sorted once, for the summary, the gate and the candidates."""

import pytest

from bot.github import job_logs as reading
from tests.harness import REQUIRE_TEST, failure, progress

SUMMARY = "summary:\n  enabled: true\n  links: {Docs: 'https://example.com/$number'}\n"
WORKFLOW = {
    ".github/workflows/ci.yml": "name: CI\non: [push, pull_request]\njobs:\n  test: {}\n  gpu: {}\n"
}
OLD = "FAILED tests/test_gpu.py::test_sum - AssertionError: 1 != 2"
NEW = "FAILED tests/test_gpu.py::test_mean - ZeroDivisionError: division by zero"


def summary(pr):
    (body,) = pr.replies("CI summary\n")
    return body


def fail(repo, commit, name, error):
    repo.check(commit, "failure", name=name, output={"title": "Failed", "summary": error})


def requests(github, method, ending):
    return [r for r in github.requests if r["method"] == method and ending in r["path"]]


async def test_two_failures_that_are_also_on_the_merge_base(team, repo, bot):
    team.configure(REQUIRE_TEST + SUMMARY)
    base = repo.tip("main")
    pr = team.green_pr({"a.py": "1"}, onto=base)
    team.move_trunk()
    note = {"path": "b.py", "start_line": 1, "end_line": 1, "annotation_level": "failure"}
    annotated = {
        "title": "Failed",
        "summary": "",
        "annotations": [note | {"message": "x is unset"}],
    }
    for commit, shard in (base, "gpu (1, 2, small)"), (pr.head, "gpu (2, 2, large)"):
        fail(repo, commit, shard, OLD)
        repo.check(commit, "failure", name="types", output=annotated)
    await bot.wait(4, steps=2)
    assert "**No new failures**, 2 broken trunk, 1 passed." in summary(pr)
    for part in (
        pr.head[:7],
        base[:7],
        OLD,
        "x is unset",
        f"[Docs](https://example.com/{pr.number})",
    ):
        assert part in summary(pr)

    await team.merge(pr, options="-g")
    assert "gpu (2, 2, large)" in failure(pr)
    await team.merge(pr)
    await team.run_ci()
    assert pr.state == "merged"
    assert "excused: `gpu (2, 2, large)` and `types`" in progress(pr)


async def test_logs_tell_an_old_failure_from_a_new_one_behind_it(
    team, repo, github, bot, monkeypatch
):
    async def work(job):
        if job.name == "test":
            return "success", ""
        errors = [OLD, NEW] if "bad.py" in job.files else [OLD]
        padding = "." * 5000 * ("huge.py" in job.files)
        lines = [
            padding,
            "##[group]Run pytest",
            "##[endgroup]",
            *errors,
            "##[error]Process completed with exit code 1.",
        ]
        return "failure", "\n".join(
            f"2026-01-01T00:00:{job.check.id % 60:02}.1Z {x}" for x in lines
        )

    monkeypatch.setattr(reading, "MAX_LOG_BYTES", 4000)
    github.ci.enable(work)
    team.configure(REQUIRE_TEST + "queue: {verify: pr}\n")
    repo.commit("main", WORKFLOW, by="admin")
    good, bad, huge = (repo.open_pr({f"{name}.py": "1"}) for name in ("good", "bad", "huge"))
    await bot.wait(4, steps=2)
    assert not good.replies()
    await team.say(good, "@trunkline drci")
    assert good.replies("The CI summary is off")

    await team.merge(bad, huge, good)
    await bot.wait(5)
    assert "CI / gpu" in failure(bad)
    assert "CI / gpu" in failure(huge)
    assert good.state == "merged"
    read = [request["path"] for request in requests(github, "GET", "/logs")]
    assert len(read) == len(set(read)) > 0


async def test_a_required_check_is_not_excused_and_neither_is_a_flaky_candidate(team, repo, bot):
    team.configure(REQUIRE_TEST + SUMMARY + "failures: {flaky: [{errors: Connection reset}]}")
    base, reset = repo.tip("main"), "OSError: connection reset by peer"
    broken, flaky = (team.green_pr({name: "1"}, onto=base) for name in "ab")
    team.move_trunk()
    fail(repo, base, "test", OLD)
    fail(repo, broken.head, "test", OLD)
    fail(repo, flaky.head, "fetch", reset)
    await bot.wait(4, steps=2)
    assert "**required**, so it still blocks" in summary(broken)
    assert "1 flaky" in summary(flaky)

    await team.merge(broken, flaky)
    assert "`test`" in failure(broken)
    (candidate,) = team.candidates()
    fail(repo, candidate, "fetch", reset)
    repo.check(candidate)
    await bot.wait(5)
    assert flaky.state == "open"
    assert team.candidates() not in ([], [candidate])


@pytest.mark.long
async def test_the_summary_tells_of_a_block_and_of_a_rule_that_excuses_nothing(team, repo, bot):
    team.configure(SUMMARY + "labels: {blocking_issue: sev}\nfailures: {flaky: [{errors: reset}]}")
    rule = "- {name: All, patterns: '*', approved_by: [], ignore_flaky_failures: false}"
    repo.commit("main", {".github/merge_rules.yaml": rule}, by="admin")
    number = repo.api("admin", "POST", "issues", {"title": "Down", "labels": ["sev"]})["number"]
    pr = repo.open_pr({"a.py": "1"})
    fail(repo, pr.head, "fetch", "OSError: reset")
    await bot.wait(4, steps=2)
    assert f"blocked by [`#{number} Down`]" in summary(pr)
    assert "excuse no flaky or trunk failure" in summary(pr)

    repo.api("admin", "PATCH", f"issues/{number}", {"state": "closed"})
    await bot.wait(120, steps=2)
    assert "blocked" not in summary(pr)


@pytest.mark.long
async def test_the_summary_is_prompt_with_news_and_thrifty_with_the_rest(team, repo, github, bot):
    team.configure(SUMMARY)
    pr = repo.open_pr({"a.py": "1"})
    silent = repo.open_pr({"b.py": "1"}, body="<!-- No-CI-Summary -->")
    for number in range(12):
        repo.check(pr.head, None, name=f"job {number}")
    await bot.wait(4, steps=2)
    assert "12 pending" in summary(pr)

    for number in range(10):
        repo.check(pr.head, name=f"job {number}")
        await bot.wait(3)
    assert not requests(github, "PATCH", "/issues/comments/")
    fail(repo, pr.head, "job 10", "ValueError: @admin <b>`x`</b>")
    await bot.wait(4, steps=2)
    assert "**1 new failure**, 1 pending, 10 passed." in summary(pr)
    assert "`` ValueError: @admin <b>`x`</b> ``" in summary(pr)
    assert len(requests(github, "PATCH", "/issues/comments/")) == 1

    github.webhooks.drop("check_run")
    repo.check(pr.head, name="job 11")
    await team.say(pr, "@trunkline drci")
    await bot.wait(1)
    assert "**1 new failure**, 11 passed." in summary(pr)

    pr.label("no-ci-summary")
    await bot.wait(4, steps=2)
    assert "Switched off" in summary(pr)
    assert not silent.replies()
