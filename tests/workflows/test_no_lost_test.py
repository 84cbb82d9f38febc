"""However a workflow hides a test from the bot, a tree that fails it never lands."""

import pytest

from tests.harness import failure, failures, progress
from tests.workflows.project import (
    CHECKOUT,
    CLASH,
    SUMMARY,
    TESTS,
    assert_landed,
    clashes,
    is_by_a_bot,
    reading,
    workflow,
)

pytestmark = pytest.mark.long

NOT_BOTS = {"if": "github.event.pull_request.user.type != 'Bot'"}
NOT_BY_BOTS = {"if": "${{ !endsWith(github.actor, '[bot]') }}"}
ON_LABELS = {"pull_request": {"types": ["opened", "synchronize", "labeled", "unlabeled"]}}
IN_GROUPS, IS_GROUP = ["pull_request", "merge_group"], "${{ github.event_name == 'merge_group' }}"
FULL = "contains(github.event.pull_request.labels.*.name, 'full')"


def named(name):
    return {"name": "${{ matrix.n }}", "strategy": {"matrix": {"n": [name]}}}


# The required checks, the workflows, and what the refusal says.
SET_UPS = {
    "it needs a called workflow that skips a job": (
        ["test"],
        {
            "build": workflow(
                "workflow_call", make=TESTS, upload=TESTS | {"if": "github.ref_name == 'main'"}
            ),
            "ci": workflow(
                build={"uses": "./.github/workflows/build.yml"},
                test=TESTS | {"needs": "build", "if": "!github.event.pull_request.draft"},
            ),
        },
        "test` fails",
    ),
    "it is required, and no bot can start it": (
        ["test"],
        {"ci": workflow(test=TESTS | NOT_BY_BOTS, lint=TESTS)},
        "Update the branch yourself",
    ),
    "it is the only one, and no bot can start it": (
        [],
        {"ci": workflow(test={"steps": [{"run": "make"}]} | NOT_BY_BOTS)},
        "Update the branch yourself",
    ),
    "another job decides that no bot may start it": (
        ["test"],
        {
            "ci": workflow(
                auth={
                    "outputs": {"ok": "${{ format('{0}', github.event.sender.type) == 'User' }}"},
                    "steps": [{"run": "check"}],
                },
                test=TESTS | {"needs": "auth", "if": "needs.auth.outputs.ok == 'true'"},
            )
        },
        "also skipped when I update it",
    ),
    "its action fetches the code": (
        ["test"],
        {"ci": workflow(ON_LABELS, test={"steps": [{"uses": "acme/test@v1"}]}, lint=TESTS)},
        "Checks failed",
    ),
    "its name is computed, like another's": (
        ["lint"],
        {"ci": workflow(test=TESTS | named("unit") | NOT_BOTS, lint=TESTS | named("lint"))},
        "Checks failed",
    ),
    "an update does not start it, and a candidate does": (
        ["lint"],
        {
            "ci": workflow(lint=TESTS | NOT_BOTS),
            "e2e": workflow({"pull_request": {"types": "opened"}}, test=TESTS),
        },
        "test` fails",
    ),
    "an input keeps it for merge groups": (
        [],
        {
            "inner": workflow(
                {"workflow_call": {"inputs": {"full": {"type": "boolean"}}}},
                lint=TESTS,
                test=TESTS | {"if": "inputs.full"},
            ),
            "ci": workflow(
                IN_GROUPS, ci={"uses": "./.github/workflows/inner.yml", "with": {"full": IS_GROUP}}
            ),
        },
        "Only `merge_group`",
    ),
    "an output keeps it for merge groups": (
        [],
        {
            "ci": workflow(
                IN_GROUPS,
                plan=TESTS | {"outputs": {"full": IS_GROUP}},
                test=TESTS | {"needs": "plan", "if": "needs.plan.outputs.full == 'true'"},
            )
        },
        "Only `merge_group`",
    ),
}


async def finish(project, only=lambda job: True, rounds=6):
    for _ in range(rounds):
        for job in list(filter(only, project.github.ci.running)):
            job.finish(*await project.work(job))
        await project.bot.settle()


@pytest.mark.parametrize("how", SET_UPS)
async def test_a_clash_with_the_trunk_is_refused(project, how):
    required, workflows, words = SET_UPS[how]
    project.set_up(required, **workflows)
    pr = await project.propose("clash-1.py")
    project.push({"clash-2.py": "1"})
    await project.land(pr)

    assert words in failure(pr)


async def test_a_job_that_hands_the_pr_to_another_service_counts(project):
    step = {"uses": "acme/farm@v3", "with": {"key": "${{ secrets.FARM }}"}}
    project.set_up(["farm"], farm=workflow("pull_request_target", farm={"steps": [step]}))
    project.fails["farm"] = lambda job: project.repo.files(job.head).keys() >= CLASH
    pr = await project.propose("clash-1.py")
    project.push({"clash-2.py": "1"})
    await project.land(pr)

    assert "farm" in failure(pr)


async def test_a_label_that_swaps_jobs_gets_a_candidate_of_its_own(project):
    jobs = {"test": TESTS | {"if": FULL}, "quick": TESTS | {"if": f"!{FULL}"}}
    project.set_up(["test", "quick"], ci=workflow(ON_LABELS, **jobs))
    first = await project.propose("clash-1.py")
    second = await project.propose("clash-2.py", labels=["full"])
    await project.land(first, second)

    assert_landed(first)
    assert "test` fails" in failure(second) and not project.was_updated(second)


async def test_a_label_that_only_the_last_look_finds_is_tested_too(project, github):
    project.set_up(["lint"], ci=workflow(ON_LABELS, test=TESTS | {"if": FULL}, lint=TESTS))
    pr = await project.propose("a")
    github.ci.work = None
    await project.land(pr, minutes=0)
    github.webhooks.drop()
    pr.label("full")
    await finish(project, lambda job: job.head == pr.head)
    github.webhooks.resume()
    await finish(project)
    await project.bot.wait(5)
    await finish(project)

    assert_landed(pr)
    assert project.ran("test") == {"success"}


async def test_one_prs_title_switches_no_step_off_for_another(project, github):
    step = {"run": "make test", "if": "!startsWith(github.event.pull_request.title, 'docs')"}
    project.set_up(["test"], ci=workflow(test={"steps": [CHECKOUT, step]}))
    project.fails["test"] = lambda job: len(job.steps) == 2 and clashes(job)
    code, docs = await project.propose("clash-1.py"), await project.propose("d", title="docs: a")
    project.push({"clash-2.py": "1"})
    github.ci.work = None
    await project.land(code, docs, minutes=0)
    await finish(project, lambda job: "d" in job.files)
    await finish(project)

    assert_landed(docs)
    assert "test`](" in failure(code)


async def test_an_outside_check_that_sent_a_pr_in_place_is_awaited_there(project, repo):
    project.set_up(ci=workflow(test=TESTS))
    pr = await project.propose("a")
    repo.check(pr.head, name="jenkins")
    await project.land(pr, minutes=0)
    await project.bot.wait(40 * 60, steps=8)

    assert project.was_updated(pr) and "have not reported: `jenkins`" in progress(pr)


async def test_a_try_whose_tests_were_skipped_does_not_pass(project):
    project.set_up(["test"], ci=workflow(test=TESTS | NOT_BOTS, lint=TESTS))
    pr = await project.propose("a")
    await project.say(pr, "@trunkline try")

    assert "test`" in pr.replies("(skipped)")[0]


async def test_a_job_that_only_stands_in_for_merge_groups_refuses_nothing(project):
    stub = workflow("merge_group", signed={"steps": [{"run": "echo checked on the PR"}]})
    project.set_up(["test"], ci=workflow(IN_GROUPS, test=TESTS), stub=stub)
    pr = await project.propose("a")
    await project.land(pr)

    assert_landed(pr)


async def test_pr_only_takes_a_job_and_its_summary_off_candidates(project):
    jobs = {"test": TESTS, "lint": reading("number", CHECKOUT)}
    project.configure("checks: {pr_only: [CI / lint]}")
    summary = SUMMARY | {"needs": list(jobs)}
    project.set_up(["lint", "summary"], ci=workflow(name="CI", summary=summary, **jobs))
    project.fails["lint"] = is_by_a_bot
    pr = await project.propose("a")
    await project.land(pr)

    assert_landed(pr)
    assert len(project.candidate_pulls) == 1 and not project.was_updated(pr)


async def test_a_stack_is_tested_in_place_from_the_bottom(project):
    project.set_up(["test"], ci=workflow(test=TESTS | NOT_BOTS))
    lower = await project.propose(files={"a": "1\n"})
    upper = await project.propose(files={"a": "2\n"}, base=lower.branch)
    commanded = upper.head
    await project.land(upper)

    assert_landed(lower, upper)
    assert commanded[:7] in progress(upper) and "to test it in place" in progress(upper)


async def test_a_pr_that_an_outage_failed_in_place_lands_once_it_is_over(project, bot):
    project.set_up(["test"], ci=workflow(test=TESTS))
    pr = await project.propose("a")
    project.fails["test"] = lambda job: True
    await project.land(pr, minutes=3)
    project.fails["test"] = clashes
    await bot.wait(3600, steps=4)

    assert_landed(pr)


async def test_a_red_trunk_costs_no_approval_where_the_job_is_known_to_accept_the_bot(project):
    project.set_up(["test"], dismiss=True, ci=workflow(test=TESTS))
    project.fails["test"] = lambda job: "broken" in job.files
    earlier, waiting = await project.propose("a"), await project.propose("b")
    await project.land(earlier)
    project.push({"broken": "1"})
    await project.land(waiting)

    assert not failures(waiting) and "fails on `main` itself" in progress(waiting)
