"""The bot dies at each outside write of a labelled candidate and of a test in place."""

import asyncio
import itertools

import pytest

from bot.facts import CANDIDATE_PREFIX
from bot.sandbox import WRITE
from tests.harness import failures
from tests.workflows.project import (
    CHECKOUT,
    TESTS,
    Project,
    assert_landed,
    is_by_a_bot,
    reading,
    workflow,
)

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

LABELLED = TESTS | {"if": "contains(github.event.pull_request.labels.*.name, 'slow')"}
JOBS = {"labelled": LABELLED, "in place": reading("number", CHECKOUT)}


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("journey", JOBS)
async def test_the_pr_lands_once_on_a_tested_tree(github, bot, journey, when):
    for skip in itertools.count():
        project = Project(github, github.add_repo(f"demo/app-{skip}"), bot)
        project.set_up(["lint"], ci=workflow(lint=TESTS, job=JOBS[journey]))
        project.fails["job"] = lambda job: journey == "in place" and is_by_a_bot(job)
        pr = await project.propose("a", labels=["slow"])
        project.move_trunk()
        project.clock.now += 6
        pr.comment("@trunkline merge")
        write = github.faults.hold(WRITE, when=when, skip=skip)
        working, reached = asyncio.create_task(bot.settle()), asyncio.create_task(write.reached())
        await asyncio.wait([working, reached], return_when=asyncio.FIRST_COMPLETED)
        if not reached.done():
            reached.cancel()
            break
        working.cancel()
        await bot.kill()
        write.release()
        await bot.restart()
        await bot.wait(180, steps=3)

        assert_landed(pr)
        assert "success" in project.ran("job") and not failures(pr), skip
        assert not project.repo.branches(CANDIDATE_PREFIX), skip
        assert {pull.state for pull in project.candidate_pulls} == {"closed"}, skip
    assert skip > 8
