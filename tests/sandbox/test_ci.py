import pytest

from bot.sandbox import ApiError


@pytest.fixture
def ci(github, repo):
    def enable(on, jobs="{test: {}}", work=None):
        repo.commit("main", {".github/workflows/ci.yml": f"on: {on}\njobs: {jobs}\n"})
        github.ci.enable(work)
        return github.ci

    return enable


def results(repo, sha):
    checks = repo.api("admin", "GET", f"commits/{sha}/check-runs")["check_runs"]
    return {check["name"]: check["conclusion"] or check["status"] for check in checks}


@pytest.mark.parametrize(
    ("on", "message", "events"),
    [
        ("[push, pull_request]", "Change", ["push", "pull_request"]),
        ("[push, pull_request]", "Change [skip ci]", []),
        ("{push: {branches: [main]}, pull_request: }", "Change", ["pull_request"]),
        ("{push: {branches: ['*']}}", "Change", []),
        ("{push: {branches: ['**']}}", "Change", ["push"]),
        ("{push: {branches: ['**', '!topic/**']}}", "Change", []),
        ("{push: {branches-ignore: [main]}}", "Change", ["push"]),
        ("{push: {tags: ['v*']}}", "Change", []),
        ("{push: {paths: ['**.py']}, pull_request: {paths: ['docs/**']}}", "Change", ["push"]),
        ("{pull_request: {paths-ignore: ['src/*']}}", "Change", []),
        ("{pull_request: {branches: [release]}}", "Change", []),
        ("{pull_request: {types: [labeled]}}", "Change", []),
        ("merge_group", "Change", []),
    ],
)
async def test_triggers(ci, repo, on, message, events):
    runner = ci(on)
    repo.open_pr({"src/a.py": "1"}, branch="topic/a", message=message)
    assert [job.trigger.event for job in runner.jobs] == events


@pytest.mark.parametrize(
    ("condition", "draft", "result"),
    [
        ("github.event.pull_request.draft == false", True, "skipped"),
        ("github.event.pull_request.draft == false", False, "in_progress"),
        ("${{ !github.event.pull_request.draft }}", True, "skipped"),
        ("github.event_name == 'push' || !github.event.pull_request.draft", False, "in_progress"),
        ("github.event_name != 'pull_request'", False, "skipped"),
        (
            "startsWith(github.head_ref, 'Change-') && github.base_ref == 'main'",
            False,
            "in_progress",
        ),
        ("1 +", False, "failure"),
    ],
)
async def test_job_conditions(ci, repo, condition, draft, result):
    ci("pull_request", f'{{test: {{if: "{condition}"}}}}')
    assert results(repo, repo.open_pr({"a": "1"}, draft=draft).head) == {"test": result}


async def test_a_pull_request_is_tested_merged_and_reported_on_its_head(github, ci, repo, app):
    async def work(job):
        return ("failure", "a and b clash") if {"a", "b"} <= job.files.keys() else ("success", "")

    runner = ci("pull_request", work=work)
    start = repo.sha()
    repo.commit("main", {"b": "1"})
    bad, good, conflicting = (repo.open_pr({name: "2"}, onto=start) for name in "acb")
    await github.drained()
    outcomes = [results(repo, pr.head) for pr in (bad, good, conflicting)]
    assert outcomes == [{"test": "failure"}, {"test": "success"}, {}]
    good.merge()
    assert runner.passed_trees == {repo.tree()}
    log = await app("GET", f"actions/jobs/{runner.jobs[0].check.id}/logs")
    assert (await app("GET", log.headers["Location"])).data == "a and b clash"


async def test_an_outsiders_run_waits_for_approval_with_no_checks(ci, repo):
    ci("[push, pull_request]")
    pr = repo.open_pr({"a": "1"}, by="outsider")
    [run] = repo.api("admin", "GET", f"actions/runs?head_sha={pr.head}")["workflow_runs"]
    assert (run["status"], run["conclusion"], results(repo, pr.head)) == (
        "completed",
        "action_required",
        {},
    )
    repo.api("maintainer", "POST", f"actions/runs/{run['id']}/approve")
    assert results(repo, pr.head) == {"test": "in_progress"}


async def test_needs_reruns_and_cancelling(ci, repo):
    strategy = "{fail-fast: false, matrix: {os: [a, b]}}"
    runner = ci("push", f"{{gate: {{needs: test}}, test: {{strategy: {strategy}}}}}")
    sha = repo.commit("side", {"a": "1"})
    run = f"actions/runs/{next(iter(repo.repo.runs))}"
    runner.running[0].finish("failure")
    with pytest.raises(ApiError, match="403"):
        repo.api("admin", "POST", run + "/rerun-failed-jobs")
    runner.running[0].finish()
    assert results(repo, sha) == {"gate": "skipped", "test (a)": "failure", "test (b)": "success"}
    repo.api("admin", "POST", run + "/rerun-failed-jobs")
    assert results(repo, sha) == {"test (a)": "in_progress", "test (b)": "success"}
    repo.api("admin", "POST", run + "/cancel")
    after = repo.api("admin", "GET", run)
    assert (after["conclusion"], after["run_attempt"], runner.running) == ("cancelled", 2, [])
    with pytest.raises(ApiError, match="409"):
        repo.api("admin", "POST", run + "/cancel")


async def test_a_tree_has_not_passed_while_one_of_its_jobs_is_unfinished(ci, repo):
    runner = ci("push", "{lint: {}, test: {}}")
    repo.commit("side", {"a": "1"})
    runner.running[0].finish()
    assert runner.passed_trees == set()
    runner.running[0].finish()
    assert runner.passed_trees == {repo.tree("side")}


async def test_outside_ci_builds_pull_requests_only(github, repo):
    github.ci.enable_outside("build")
    assert results(repo, repo.commit("side", {"a": "1"})) == {}
    assert results(repo, repo.open_pr({"b": "1"}).head) == {"build": "in_progress"}
