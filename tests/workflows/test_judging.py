"""A job that judges the PR is judged on the PR, and one that may test code is never dropped."""

import pytest

from bot.store.reports import Scope
from bot.store.stats import stats
from tests.harness import failure, failures, progress
from tests.workflows.project import (
    CHECKOUT,
    SUMMARY,
    TESTS,
    assert_landed,
    clashes,
    is_by_a_bot,
    pull_of,
    reading,
    workflow,
)

BOTH = reading("number", CHECKOUT)  # it tests code, and reads the PR
NOT_BOTS = "github.event.pull_request.user.type != 'Bot'"


def misjudges(job):
    return is_by_a_bot(job) or clashes(job)


@pytest.mark.parametrize("required", [["test", "rules"], pytest.param([], marks=pytest.mark.long)])
async def test_a_job_that_only_reads_the_pr_does_not_count_on_a_candidate(project, required):
    project.set_up(required, ci=workflow(test=TESTS, rules=reading("user.login")))
    project.fails["rules"] = is_by_a_bot
    pr = await project.propose("a")
    await project.land(pr)

    assert_landed(pr)
    assert len(project.candidate_pulls) == 1 and not project.was_updated(pr)


@pytest.mark.long
async def test_it_still_counts_on_the_pr_and_is_no_sign_of_ci(project):
    project.set_up(ci=workflow(rules=reading("title")))
    project.fails["rules"] = lambda job: "WIP" in pull_of(job)["title"]
    refused, untested = await project.propose("a", title="WIP"), await project.propose("b")
    await project.land(refused, untested)

    assert "rules" in failure(refused)
    assert "a first successful check" in progress(untested)


@pytest.mark.long
async def test_a_summary_counts_unless_it_fails_only_through_such_a_job(project):
    summary = SUMMARY | {"needs": ["test", "rules"]}
    project.set_up(["summary"], ci=workflow(test=TESTS, rules=reading("body"), summary=summary))
    project.fails["rules"] = is_by_a_bot
    first, second = await project.propose("clash-1.py"), await project.propose("clash-2.py")
    await project.land(first, second)

    assert_landed(first)
    assert "/ test` fails when this PR is tested" in failure(second)


@pytest.mark.long
async def test_tests_that_wait_for_such_a_job_are_not_lost_with_it(project):
    project.set_up(ci=workflow(rules=reading("body"), test=TESTS | {"needs": "rules"}))
    project.fails["rules"] = is_by_a_bot
    first, second = await project.propose("clash-1.py"), await project.propose("clash-2.py")
    await project.land(first, second)

    assert_landed(first)
    assert "test" in failure(second)


@pytest.mark.long
async def test_pr_only_adds_to_the_well_known_checks(project, repo):
    project.configure("checks: {pr_only: [changelog]}")
    project.set_up(["test", "DCO"], ci=workflow(test=TESTS, changelog=TESTS, DCO=TESTS))
    project.fails |= {"changelog": is_by_a_bot, "DCO": is_by_a_bot}
    pr = await project.propose("a")
    await project.land(pr)

    assert_landed(pr)
    assert not project.was_updated(pr)


@pytest.mark.long
async def test_a_job_that_does_both_is_tested_in_place_until_its_workflow_changes(project, bot):
    project.set_up(["lint"], ci=workflow(lint=BOTH))
    project.fails["lint"] = misjudges
    names = "clash-1.py", "b", "clash-2.py", "d"
    first, second, clashing, last = [await project.propose(name) for name in names]
    await project.land(first)
    assert_landed(first)
    assert project.was_updated(first) and len(project.candidate_pulls) == 2

    await bot.restart()
    await project.land(second, clashing)
    assert_landed(second)
    assert "Checks failed" in failure(clashing) and len(project.candidate_pulls) == 2
    async with bot.session() as db:
        assert (await stats(db, Scope(private=True), project.clock(), 1)).flaky == ()

    project.edit(ci=workflow(lint=TESTS))
    project.fails["lint"] = clashes
    await project.land(last)
    assert_landed(last)
    assert not project.was_updated(last)


@pytest.mark.long
async def test_a_flake_of_such_a_job_touches_nobodys_branch(project):
    flakes = iter([True])
    project.set_up(["lint"], ci=workflow(lint=BOTH))
    project.fails["lint"] = lambda job: is_by_a_bot(job) and next(flakes, False)
    pr = await project.propose("a")
    await project.land(pr)

    assert_landed(pr)
    assert not project.was_updated(pr)


@pytest.mark.long
@pytest.mark.parametrize("required", [["test", "hidden"], ["test"], []])
async def test_a_job_that_refuses_bots_where_no_file_shows_it_blames_no_trunk(project, required):
    project.set_up(required, ci=workflow(test=TESTS), other=workflow(hidden=TESTS))
    project.fails["hidden"] = is_by_a_bot
    prs = [await project.propose(name) for name in "abc"]
    await project.land(*prs, minutes=10)

    assert_landed(*prs)
    opened = len(project.candidate_pulls)
    later = await project.propose("d")
    await project.land(later)
    assert_landed(later)
    assert len(project.candidate_pulls) == opened <= 10
    told = [
        it.payload["comment"]["body"]
        for it in project.github.webhooks.log
        if "comment" in it.payload
    ]
    assert told and not [body for body in told if "itself" in body]


@pytest.mark.long
@pytest.mark.parametrize(
    "job",
    [
        TESTS | {"if": NOT_BOTS},
        TESTS | {"if": "github.event.pull_request.user.login == 'maintainer'"},
        TESTS | {"if": "startsWith(github.head_ref, 'change')"},
        TESTS | {"if": "github.event.pull_request.author_association == 'MEMBER'"},
        {"steps": [CHECKOUT, {"run": "make test", "if": NOT_BOTS}]},
    ],
)
@pytest.mark.parametrize("required", [["test"], ["lint"]])
async def test_tests_that_skip_the_bots_prs_run_in_place(project, job, required):
    project.set_up(required, ci=workflow(test=job, lint=TESTS))
    project.fails["test"] = lambda job: len(job.steps) == 2 and clashes(job)
    first, second = await project.propose("clash-1.py"), await project.propose("clash-2.py")
    await project.land(first, second)

    assert_landed(first)
    assert "Checks failed" in failure(second)


@pytest.mark.long
async def test_a_job_that_only_one_person_can_start_holds_nothing_up(project):
    greet = TESTS | {"if": "github.actor == 'maintainer'"}
    project.set_up(ci=workflow(test=TESTS, greet=greet))
    pr = await project.propose("a")
    await project.land(pr)

    assert_landed(pr)
    assert len(project.candidate_pulls) == 1


@pytest.mark.long
async def test_a_job_that_closes_the_bots_pr_sends_only_the_prs_it_looks_at_in_place(
    project, github
):
    def closes(job):
        if is_by_a_bot(job):
            project.repo.api(
                "guard[bot]", "PATCH", f"pulls/{pull_of(job)['number']}", {"state": "closed"}
            )
        return is_by_a_bot(job)

    github.add_app("guard", pull_requests="write")
    guard = {"steps": [{"run": "gh pr close ${{ github.event.number }}"}]}
    on_lock = {"pull_request_target": {"paths": ["*.lock"]}}
    project.set_up(["test"], ci=workflow(test=TESTS), guard=workflow(on_lock, guard=guard))
    project.fails["guard"] = closes
    first, second, plain = [await project.propose(name) for name in ("a.lock", "b.lock", "c")]
    for pr in first, second, plain:
        await project.land(pr)

    assert_landed(first, second, plain)
    assert [project.was_updated(pr) for pr in (first, second, plain)] == [True, True, False]
    assert len(project.candidate_pulls) == 2


@pytest.mark.long
async def test_an_outside_check_that_ignores_the_bots_prs_is_awaited_once(project, repo, bot):
    project.set_up(["test", "review-bot"], ci=workflow(test=TESTS))
    first, second = await project.propose("a"), await project.propose("b")
    for pr, minutes in (first, 31), (second, 0):
        repo.check(pr.head, name="review-bot")
        await project.land(pr, minutes=minutes)
        assert project.was_updated(pr)
        repo.check(pr.head, name="review-bot")
        await bot.settle()

    assert_landed(first, second)


async def test_an_update_that_would_void_the_approval_is_left_to_the_author(project):
    project.set_up(["test"], dismiss=True, ci=workflow(name="CI", test=TESTS | {"if": NOT_BOTS}))
    pr = await project.propose("a")
    await project.land(pr)

    assert "would void its approval" in failure(pr)
    assert '`checks: {pr_only: ["CI / test"]}`' in failure(pr)
    assert not project.was_updated(pr) and not pr.replies("Merge started")


@pytest.mark.long
async def test_a_fork_that_refuses_the_update_is_told_what_to_do(project, repo):
    on = {"pull_request_target": {}}
    head = CHECKOUT | {"with": {"ref": "${{ github.event.pull_request.head.sha }}"}}
    project.set_up(["test"], ci=workflow(on, test={"if": NOT_BOTS, "steps": [head]}))
    pr = await project.propose("a", by="outsider", maintainer_can_modify=False)
    await project.land(pr)

    assert "allow edits by maintainers" in failure(pr)


@pytest.mark.long
async def test_a_pr_that_is_tested_in_place_waits_for_those_ahead_and_holds_those_behind(project):
    special = workflow({"pull_request": {"paths": ["b"]}}, special=TESTS | {"if": NOT_BOTS})
    project.set_up(["test"], ci=workflow(test=TESTS), special=special)
    prs = [await project.propose(name) for name in "abc"]
    await project.land(*prs)

    assert_landed(*prs)
    assert [project.was_updated(pr) for pr in prs] == [False, True, False]
    assert [pr.pull.merge_commit for pr in prs] == [it.sha for it in project.repo.log()[2::-1]]
    assert all(project.ran("test", pr.pull.merge_commit) == {"success"} for pr in prs)


@pytest.mark.long
@pytest.mark.parametrize("on", ["pull_request", {"pull_request": {}, "push": {"branches": "main"}}])
async def test_a_red_trunk_holds_the_queue_at_a_fixed_cost_until_it_is_mended(project, bot, on):
    project.set_up(["test"], ci=workflow(on, test=TESTS))
    project.fails["test"] = lambda job: "broken" in job.files
    prs = await project.propose("a"), await project.propose("b")
    project.push({"broken": "1"})
    await project.land(*prs, minutes=0)
    await bot.wait(60 * 3600, steps=60)

    assert all("fails on `main` itself" in progress(pr) and not failures(pr) for pr in prs)
    assert len(project.candidate_pulls) <= 12
    project.push({"broken": None})
    await bot.wait(120, steps=2)
    assert_landed(*prs)
