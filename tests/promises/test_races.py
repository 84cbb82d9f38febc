"""One race for each guard, so that the quick run does not depend on what is generated."""

import pytest

from tests.harness import PUSHED
from tests.promises.cast import Setting

pytestmark = pytest.mark.asyncio(loop_scope="module")

CI, MERGE = ("ci",), ("say", "merge", 0)


def unheard(act):
    return ("webhooks", "drop"), act, ("late_webhooks",)


async def test_a_cancel_that_was_never_delivered_wins(stage):
    async with stage.scenario(Setting()) as play:
        await play.do(MERGE)
        await play.do(*unheard(("say", "cancel", 0)), CI)
    assert play.prs[0].replies("**Cancelled**")


async def test_a_push_that_was_never_delivered_stops_the_merge(stage):
    async with stage.scenario(Setting()) as play:
        await play.do(MERGE)
        await play.do(*unheard(("push", 0)), CI)
    assert play.prs[0].replies(PUSHED)


async def test_a_push_before_the_bot_reads_the_command_is_not_pinned(stage):
    async with stage.scenario(Setting()) as play:
        await play.do(MERGE, ("push", 0), CI)
    assert play.prs[0].replies("Merge failed")


async def test_an_outside_push_just_before_the_bots_own_is_kept(stage):
    async with stage.scenario(Setting()) as play:
        await play.do(MERGE)
        assert await play.interrupt([CI], "connection", 0, "before", [("outside_push",)], "go on")
    assert play.prs[0].state == "merged"
    assert "outside" in play.repo.files().values()


@pytest.mark.parametrize("heard", [False, pytest.param(True, marks=pytest.mark.long)])
async def test_a_result_for_an_older_trunk_lands_nothing(stage, heard):
    async with stage.scenario(Setting("api", "squash")) as play:
        await play.do(MERGE)
        await play.do(*([("outside_push",)] if heard else unheard(("outside_push",))), CI)
        assert play.prs[0].state == "open"
    assert play.prs[0].state == "merged"


@pytest.mark.long
@pytest.mark.parametrize("trouble", ["landings", "PullRequest", "0 writes", "clock +4d", "pause"])
async def test_each_kind_of_lasting_trouble_is_outlasted(stage, trouble):
    async with stage.scenario(Setting()) as play:
        await play.do(MERGE)
        await play.endure(trouble, [("say", "merge", 1)], closely=True, restarts=["after"])
    assert play.reached[f"lasting: {trouble}"]
