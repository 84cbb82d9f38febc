"""With no config, a PR waits for no more CI than its tree needs, and survives a flake."""

import pytest

from tests.harness import failure, failures, progress
from tests.workflows.project import CHECKOUT, TESTS, assert_landed, workflow

pytestmark = pytest.mark.long
SHOWS = "[command]/usr/bin/git log -1 --format=%H\n{}\n"


@pytest.fixture
def ci(project, github):
    """Two required jobs, which end when the story says so."""

    def set_up(lint=TESTS, test=TESTS, on="pull_request", **more):
        project.set_up(["lint", "test"], ci=workflow(on, "CI", lint=lint, test=test, **more))
        github.ci.enable()
        project.old = project.repo.sha()
        project.move_trunk()
        project.clock.now += 60

    return set_up


def jobs_on(project, pr):
    return [job for job in project.github.ci.running if job.head == pr.head]


def candidate_jobs(project):
    return [job for job in project.github.ci.running if job.branch.startswith("trunkline/")]


async def end(project, jobs, *keys, result="success", log="", after=60):
    project.clock.now += after
    for job in jobs:
        if job.key in keys or not keys:
            job.finish(result, log)
    await project.bot.settle()


async def behind(project, name="a.py", **fields):
    """A PR whose branch lacks the trunk's tip, though its CI tests the merge with that."""
    return await project.propose(name, onto=project.old, **fields)


async def test_a_finished_run_on_todays_trunk_lands_at_once(project, ci):
    ci()
    pr = await behind(project)
    await end(project, jobs_on(project, pr))
    await project.merge(pr)
    assert_landed(pr)
    assert (project.candidate_pulls, project.ran("test")) == ([], {"success"})


async def test_an_unfinished_run_is_waited_for_and_the_next_pr_stacks_on_it(project, ci):
    ci()
    first, second = await behind(project), await behind(project, "b.py")
    await project.merge(first, second)
    tested = [project.repo.files(it).keys() & {"a.py", "b.py"} for it in project.candidates()]
    assert {"a.py", "b.py"} in tested
    assert {"a.py"} not in tested

    await end(project, jobs_on(project, first))
    assert_landed(first)
    await end(project, [*jobs_on(project, second), *candidate_jobs(project)], after=1)
    assert_landed(second)
    assert project.ran("test") == {"success"}


@pytest.mark.parametrize("is_finished", [False, True])
async def test_a_run_on_an_older_trunk_is_no_proof_whatever_the_dates_say(project, ci, is_finished):
    ci()
    pr = await behind(project)
    project.clock.now -= 30
    project.move_trunk()
    project.clock.now += 30
    await end(project, jobs_on(project, pr) if is_finished else [])
    await project.merge(pr)
    await end(project, jobs_on(project, pr), "lint")
    assert project.candidates()
    await end(project, jobs_on(project, pr))
    assert pr.state == "open"
    await end(project, candidate_jobs(project), after=1)
    assert_landed(pr)
    assert project.ran("test") == {"success"}


async def test_a_pr_cannot_forge_the_proof(project, ci):
    ci()
    pr = await behind(project)
    stale = jobs_on(project, pr)
    project.clock.now -= 30
    project.move_trunk()
    project.clock.now += 30
    twin = await behind(project)  # its test merge has the tree that would land
    forged = SHOWS.format(jobs_on(project, twin)[0].commit)
    await end(project, stale, log=SHOWS.format(stale[0].commit) + forged)
    await project.merge(pr)
    assert (pr.state, len(project.candidates())) == ("open", 1)


@pytest.mark.parametrize(
    "steps",
    [
        [CHECKOUT | {"with": {"ref": "${{ github.event.pull_request.head.sha }}"}}],
        [CHECKOUT, {"run": "git checkout HEAD^2"}],
        [{"run": "echo ${{ github.event.pull_request.title }}"}, CHECKOUT],
        [{"uses": "demo/greet@v1", "with": {"to": "${{ needs.ask.outputs.title }}"}}, CHECKOUT],
        [CHECKOUT | {"if": "vars.FETCH"}],
        [{"run": "curl https://ci.example/build"}],
        [CHECKOUT, {"run": "make slow", "if": "!github.event.pull_request.draft"}],
    ],
    ids=[
        "the head",
        "moves on",
        "text first",
        "text handed on",
        "perhaps",
        "no checkout",
        "not for drafts",
    ],
)
async def test_one_job_without_proof_means_a_candidate(project, ci, steps):
    ci(test={"steps": [*steps, {"run": "make test"}]})
    pr = await behind(project)
    await end(project, jobs_on(project, pr))
    await project.merge(pr)
    assert (pr.state, len(project.candidates())) == ("open", 1)


async def test_a_log_that_never_comes_costs_half_a_minute(project, ci, github):
    ci()
    pr = await behind(project)
    await project.merge(pr)
    github.faults.fail("GET .*/logs$", 404, times=1000)
    await end(project, jobs_on(project, pr))
    assert (pr.state, project.candidates()) == ("open", [])
    await project.bot.wait(45, steps=9)
    await end(project, candidate_jobs(project))
    assert_landed(pr)


async def stale(project, *names):
    prs = [await behind(project, name) for name in names]
    project.clock.now += 5
    project.move_trunk()
    await project.merge(*prs)
    return prs


async def test_a_candidate_runs_beside_the_own_checks_and_lands_only_after_them(project, ci):
    ci()
    (pr,) = await stale(project, "a.py")
    await end(project, candidate_jobs(project))
    await project.bot.wait(600)
    assert pr.state == "open"
    await end(project, jobs_on(project, pr))
    assert_landed(pr)
    assert len(project.candidate_pulls) == 1


async def test_a_pr_with_slow_checks_of_its_own_lets_the_next_one_pass(project, ci):
    ci()
    slow, quick = await stale(project, "a.py", "b.py")
    await end(project, [*jobs_on(project, quick), *candidate_jobs(project)])
    await project.bot.wait(10)
    await end(project, candidate_jobs(project))
    assert (slow.state, quick.state, "a.py" in project.repo.files()) == ("open", "merged", False)


async def test_a_pr_that_turns_red_leaves_the_runs_at_once(project, ci):
    ci()
    red, good = await stale(project, "a.py", "b.py")
    await end(project, jobs_on(project, red), "lint", result="failure", after=5)
    assert [("a.py" in project.repo.files(it)) for it in project.candidates()] == [False]
    await end(project, [*jobs_on(project, good), *candidate_jobs(project)])
    assert_landed(good)


async def test_a_forks_code_that_awaits_approval_gets_no_candidate(project, ci):
    ci()
    pr = await behind(project, by="outsider")
    project.move_trunk()
    await project.merge(pr)
    assert (failures(pr), project.candidates()) == ([], [])


@pytest.mark.parametrize("second", ["success", "failure"])
@pytest.mark.parametrize("command", ["before", "after"])
async def test_a_failed_job_is_rerun_once(project, ci, command, second):
    ci()
    pr = await behind(project)
    await project.merge(*[pr] * (command == "before"), options="-g")
    await end(project, jobs_on(project, pr), "lint", result="failure")
    await project.merge(*[pr] * (command == "after"), options="-g")
    assert "I rerun the failed jobs once" in progress(pr)

    await end(project, jobs_on(project, pr), "test")
    await project.bot.restart()
    assert [job.key for job in jobs_on(project, pr)] == ["lint"]
    await end(project, jobs_on(project, pr), result=second)
    if second == "success":
        return assert_landed(pr)
    assert "`CI / lint`" in failure(pr)
    await project.merge(pr)
    assert (len(failures(pr)), jobs_on(project, pr)) == (2, [])


@pytest.mark.parametrize(
    "jobs",
    [
        {"test": TESTS | {"environment": "staging"}},
        {"ship": {"needs": "test", "steps": [CHECKOUT, {"run": "npm publish"}]}},
        {"ship": {"needs": "test", "uses": "demo/shared/.github/workflows/ship.yml@v1"}},
    ],
    ids=["itself", "a job that needs it", "one that cannot be read"],
)
async def test_nothing_that_deploys_is_rerun(project, ci, jobs):
    ci(**jobs)
    pr = await behind(project)
    await project.merge(pr)
    await end(project, jobs_on(project, pr), result="failure")
    assert "Checks failed" in failure(pr)
    assert jobs_on(project, pr) == []


@pytest.mark.parametrize("obstacle", ["config", "refusal"])
async def test_without_a_rerun_the_pr_is_refused_at_once(project, ci, github, obstacle):
    ci()
    if obstacle == "config":
        project.configure("checks: {rerun: false}")
    else:
        github.faults.fail("POST .*/rerun-failed-jobs", 403)
    pr = await behind(project)
    await project.merge(pr)
    await end(project, jobs_on(project, pr), result="failure")
    assert "Checks failed" in failure(pr)


async def green_and_stale(project, count):
    prs = [await behind(project, f"{number}.py") for number in range(count)]
    while project.github.ci.running:
        await end(project, project.github.ci.running)
    project.move_trunk()
    return prs


@pytest.mark.parametrize(
    ("config", "runners", "widths"),
    [("", None, (10, 11)), ("", 2, (1, 2)), ("queue: {slots: 3}", None, (3,))],
    ids=["runners to spare", "two runners", "a number"],
)
async def test_the_slots_follow_the_runners(project, ci, github, config, runners, widths):
    ci()
    project.configure(config)
    prs = await green_and_stale(project, 10)
    github.ci.runners = runners
    await project.merge(*prs)
    await project.bot.wait(40, steps=10)
    for _ in range(4 if runners else 0):  # those that were started before it knew
        await end(project, github.ci.running)
    assert len(project.candidates()) in widths
    while github.ci.running:
        await end(project, github.ci.running)
    assert_landed(*prs)


async def test_a_job_that_passes_after_the_proof_needs_its_own(project, ci, github):
    ci()
    pr = await behind(project)
    await end(project, jobs_on(project, pr))
    github.faults.fail("PUT .*/merge$", 502)
    await project.merge(pr)
    assert (pr.state, project.candidates()) == ("open", [])
    project.repo.check(pr.head, "success", name="outside")
    await project.bot.wait(30, steps=6)
    assert (pr.state, len(project.candidates())) == ("open", 1)


async def test_a_job_that_was_skipped_on_a_draft_means_a_candidate(project, ci):
    ci(slow=TESTS | {"if": "${{ !github.event.pull_request.draft }}"})
    pr = await behind(project, draft=True)
    await end(project, jobs_on(project, pr))
    pr.set_draft(False)
    await project.merge(pr)
    assert (pr.state, len(project.candidates())) == ("open", 1)


async def test_a_step_that_runs_only_on_a_push_means_a_candidate(project, ci):
    full = {"if": "github.event_name == 'push'", "run": "make test-all"}
    ci(on=["push", "pull_request"], test={"steps": [*TESTS["steps"], full]})
    pr = await behind(project)
    await end(project, jobs_on(project, pr))
    await project.merge(pr)
    assert (pr.state, len(project.candidates())) == ("open", 1)


async def test_a_job_that_failed_on_the_push_and_on_the_pr_is_not_rerun(project, ci):
    ci(on=["push", "pull_request"])
    pr = await behind(project)
    await end(project, jobs_on(project, pr), result="failure")
    await project.merge(pr)
    assert jobs_on(project, pr) == []
    assert "Checks failed" in failure(pr)


async def test_an_early_candidate_does_not_outlive_a_change_of_labels(project, ci):
    unless = "${{ !contains(github.event.pull_request.labels.*.name, 'quick') }}"
    ci(test={"steps": [*TESTS["steps"], {"if": unless, "run": "make test-all"}]})
    pr = await behind(project, labels=["quick"])
    project.clock.now += 5
    project.move_trunk()
    await project.merge(pr)
    await end(project, candidate_jobs(project))
    project.repo.api("maintainer", "DELETE", f"issues/{pr.number}/labels/quick")
    await end(project, jobs_on(project, pr))
    assert pr.state == "open"
    await end(project, candidate_jobs(project))
    assert_landed(pr)
