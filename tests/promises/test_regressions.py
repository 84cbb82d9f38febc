"""Scenarios that once broke a promise. Each step checks all the promises, and so does the end."""

import pytest

from tests.promises.cast import RELEASE, Setting

pytestmark = pytest.mark.asyncio(loop_scope="module")

CI = ("ci",)
MERGE, CANCEL = ("say", "merge", 0), ("say", "cancel", 0)


async def test_a_head_made_by_merge_r_is_its_commanders_own(stage):
    async with stage.scenario(Setting()) as play:
        await play.do(("say", "merge -r", 0))
        await play.do(CANCEL)
        await play.do(MERGE)
    assert not play.prs[0].replies("Merge failed")
    assert play.prs[0].state == "merged"


@pytest.mark.parametrize("land", ["push", pytest.param("api", marks=pytest.mark.long)])
async def test_a_landing_that_outlives_a_crash_and_a_cancel_is_reported(stage, land):
    async with stage.scenario(Setting(land, "squash")) as play:
        await play.do(MERGE)
        await play.interrupt([CI], "landing", 0, "before", [CANCEL], "straggle")
    assert play.prs[0].replies("**Landed**")
    assert play.prs[0].state != "open"


@pytest.mark.long
async def test_a_landing_that_outlives_a_crash_and_a_closing_is_reported(stage):
    async with stage.scenario(Setting()) as play:
        await play.do(MERGE)
        await play.interrupt([CI], "landing", 0, "before", [("close", 0)], "straggle")
    assert "Landed after all" in play.prs[0].replies()[-1]


async def test_a_retarget_under_the_merge_api_is_owned_up_to(stage):
    async with stage.scenario(Setting("api", "squash")) as play:
        await play.do(MERGE)
        await play.interrupt([CI], "landing", 0, "before", [("retarget", 0)], "go on")
    assert play.prs[0].replies(f"into `{RELEASE}`, not `main`")
    assert not play.prs[0].replies("I am testing the trunk")


async def test_a_cancel_lower_in_the_stack_beats_a_merge_that_is_heard_later(stage):
    async with stage.scenario(Setting(shape="chain")) as play:
        await play.do(("webhooks", "drop"), ("say", "merge", 1), ("late_webhooks",), CANCEL)
        await play.do(("redeliver",))
    assert [pr.state for pr in play.prs] == ["open"] * 3


async def test_a_pr_that_a_stranger_opens_beneath_does_not_land(stage):
    async with stage.scenario(Setting(shape="chain")) as play:
        await play.do(("close", 0), ("say", "merge", 1), ("propose_again", 0))
        await play.do(("say", "merge", 1))
    later, stranger = play.prs[1].replies("Merge failed")
    assert "opened after the command" in later
    assert "opened by someone without write access" in stranger


async def test_a_recheck_that_is_woken_at_once_does_not_spin(stage):
    async with stage.scenario(Setting()) as play:
        await play.do(("fail", "comment", "after"), CANCEL)
        await play.do(("wait", 5))
        await play.do(("close", 0))
    assert len(play.prs[0].replies()) == 1


async def test_a_merge_call_that_outlives_a_crash_and_an_outside_push_is_reported(stage):
    async with stage.scenario(Setting(land="api")) as play:
        await play.do(("say", "merge", 0))
        await play.interrupt([("ci",)], "landing", 0, "before", [("outside_push",)], "straggle")
    assert play.prs[0].replies("untested trunk")


async def test_a_revert_that_another_overtakes_in_part_says_what_is_left(stage):
    async with stage.scenario(Setting(shape="chain")) as play:
        await play.do(("say", "merge", 1))
        await play.do(CI)
        await play.do(("say", "revert", 0, "maintainer"))
        await play.do(("say", "revert", 1, "admin"))
    assert play.prs[0].replies("This PR is still in: please give the command again.")


async def test_a_queue_behind_a_forced_breakage_moves_once_the_trunk_is_mended(stage):
    async with stage.scenario(Setting(shape="broken")) as play:
        await play.do(("say", "merge -f", 0, "admin"), ("say", "merge", 1))
        for _ in range(5):
            await play.do(CI, ("wait", 5))
        assert play.prs[1].replies("fails on `main` itself")
    assert play.prs[1].replies("**Landed**")


@pytest.mark.long
async def test_an_updated_pr_that_is_retargeted_under_the_merge_api_is_owned_up_to(stage):
    async with stage.scenario(Setting("api", "squash", rules="strict")) as play:
        await play.do(("outside_push",), MERGE)
        await play.interrupt([CI], "landing", 0, "before", [("retarget", 0)], "go on")
    assert play.prs[0].replies(f"into `{RELEASE}`, not `main`")


@pytest.mark.parametrize("method", ["merge", "squash"])
async def test_a_leak_that_was_pushed_off_the_trunk_stays_off(stage, method):
    async with stage.scenario(Setting(method=method, leak=True)) as play:
        await play.do(("say", "merge", 0), ("say", "merge", 2))
        await play.while_down(("rewrite_trunk",), ("ci",))
    assert play.prs[0].replies("would now bring back")
    assert play.prs[2].replies("**Landed**")


@pytest.mark.parametrize("shape", ["series", "new series"])
async def test_a_standing_pr_takes_no_fix_to_main(stage, shape):
    async with stage.scenario(Setting(shape=shape)) as play:
        for _ in range(2):
            await play.do(("say", "merge", 0))
    assert play.reached["series landing"]


@pytest.mark.long
async def test_a_candidate_that_could_not_be_deleted_goes_once_the_permission_is_back(stage):
    async with stage.scenario(Setting()) as play:
        await play.do(MERGE)
        await play.endure("read-only contents")
    assert play.prs[0].replies("Contents: write")


@pytest.mark.long
async def test_a_pr_that_waits_for_a_later_command_to_be_judged_says_so(stage):
    async with stage.scenario(Setting()) as play:
        await play.do(MERGE)
        await play.do(("webhooks", "drop"))
        await play.endure("GraphQL", [("say", "merge --sha", 0)], 1, True)
    assert play.prs[0].replies("Landed")


@pytest.mark.long
async def test_the_reason_stays_up_while_a_batch_that_cannot_land_is_split(stage):
    async with stage.scenario(Setting(method="rebase", shape="chain")) as play:
        await play.do(("fail", "write", "after"), ("say", "merge", 1), ("say", "merge", 2))
        await play.endure("pushes", [MERGE, ("rerun", 2, None)], 1, False, ("during",))
    assert play.reached["lasting: pushes"]


@pytest.mark.long
async def test_a_cherry_pick_that_is_given_up_is_named_as_it_is_typed(stage):
    async with stage.scenario(Setting()) as play:
        await play.endure("no checks", [("say", "cherry-pick", 0, "maintainer")])
    assert play.prs[0].replies("Cherry-pick failed")


@pytest.mark.long
async def test_a_revert_that_has_begun_outlasts_a_lost_permission(stage):
    async with stage.scenario(Setting(land="api")) as play:
        await play.do(MERGE)
        await play.do(CI)
        await play.do(("say", "revert", 0, "maintainer"))
        await play.endure("no contents", restarts=("during",))
    assert not play.prs[0].replies("Revert failed")


@pytest.mark.long
async def test_a_stack_does_not_bring_back_a_reverted_pr_beneath(stage):
    setting = Setting(land="api", method="squash", shape="chain", trigger="pull_request")
    async with stage.scenario(setting) as play:
        await play.do(("say", "merge", 1))
        await play.do(("say", "merge -f", 0, "admin"))
        await play.do(("say", "revert", 0, "admin"))
        await play.do(CI)
    assert play.prs[1].replies("#1, beneath this PR, landed and was undone")
