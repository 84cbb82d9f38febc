"""The bot dies before and after each outside write, and all ends as if it had not."""

from collections import Counter

import pytest

from bot.sandbox import WRITE
from tests.promises import comments, history
from tests.promises.cast import Setting

pytestmark = pytest.mark.asyncio(loop_scope="module")

CI = ("ci",)
MERGE, MERGE_TOP = ("say", "merge", 0), ("say", "merge", 1)
REVERT, PICK = ("say", "revert", 0), ("say", "cherry-pick", 0)
PUSH, API = {"land": "push"}, {"land": "api", "method": "squash"}
# The write is lost, takes effect unheard, or takes effect only after the restart.
DEATHS = ("before", "crash"), ("after", "crash"), ("before", "straggle")
# Each has its setting, its acts, and how many changes `main` holds at the end.
JOURNEYS = {
    "merge by push": (Setting(**PUSH), [MERGE, CI], 1),
    "merge by api": (Setting(**API), [MERGE, CI], 1),
    "squash by push": (Setting(method="squash", trigger="pull_request"), [MERGE, CI], 1),
    "update, then merge": (Setting(**API, rules="strict"), [MERGE, CI], 1),
    "chain by push": (Setting(**PUSH, shape="chain"), [MERGE_TOP, CI], 2),
    "chain by api": (Setting(**API, shape="chain"), [MERGE_TOP, CI, CI], 2),
    "ghstack": (Setting(shape="ghstack"), [MERGE_TOP, CI], 2),
    "try": (Setting(), [("say", "try", 0), CI], 0),
    "merge -r by push": (Setting(**PUSH), [("say", "merge -r", 0), CI], 1),
    "merge -r by api": (Setting(**API), [("say", "merge -r", 0), CI], 1),
    "rebase": (Setting(), [("say", "rebase", 0)], 0),
    "direct revert": (Setting(shape="merged"), [(*REVERT, "admin")], 0),
    "queued revert by push": (Setting(**PUSH, shape="merged"), [REVERT, CI], 0),
    "queued revert by api": (Setting(**API, shape="merged"), [REVERT, CI], 0),
    "cherry-pick": (Setting(shape="merged"), [PICK], 1),
    "cherry-pick that waits": (Setting(**API), [PICK, MERGE, CI], 1),
}


def ending(play):
    """What people see, less the commit ids."""
    own = [pull for pull in play.repo.repo.pulls if pull.branch.startswith("trunkline/")]
    return {
        "main": history.changes(play, "main"),
        "states": [pr.state for pr in play.prs],
        "comments": [len(pr.replies()) for pr in play.prs],
        "outcomes": comments.outcomes(play),
        "own PRs": Counter(p.branch.split("/")[1] for p in own if "/queue/" not in p.branch),
    }


async def without_a_crash(stage, journey):
    """How it ends, and how many writes follow each act."""
    setting, acts, changes = JOURNEYS[journey]
    writes = []
    async with stage.scenario(setting) as play:
        counter = play.github.faults.fail(WRITE, skip=1000)
        for act in acts:
            before = counter.skip
            await play.do(act)
            writes.append(before - counter.skip)
    assert len(history.changes(play, "main")) == changes
    assert not play.prs[0].replies("failed")
    return ending(play), writes


async def with_a_crash(stage, journey, place, kind, skip, when, how="crash"):
    setting, acts, _ = JOURNEYS[journey]
    async with stage.scenario(setting) as play:
        for act in acts[:place]:
            await play.do(act)
        request = await play.interrupt([acts[place]], kind, skip, when, [], how)
        assert request, "the bot never made that write"
        for act in acts[place + 1 :]:
            await play.do(act)
    return ending(play), request


async def test_a_crash_just_after_the_trunk_moved_lands_it_once(stage):
    ended, _ = await with_a_crash(stage, "merge by api", 1, "landing", 0, "after")
    assert ended["states"] == ["merged", "open", "open"]
    assert (ended["comments"], ended["outcomes"]) == ([1, 0, 0], ["landing"])


async def test_a_crash_just_after_a_comment_does_not_double_it(stage):
    ended, _ = await with_a_crash(stage, "rebase", 0, "comment", 0, "after")
    assert (ended["comments"], ended["outcomes"]) == ([1, 0, 0], ["rebase"])


@pytest.mark.long
@pytest.mark.timeout(0)
@pytest.mark.parametrize("journey", JOURNEYS)
async def test_a_crash_at_any_write_changes_nothing(stage, journey, capsys):
    expected, writes = await without_a_crash(stage, journey)
    for place, count in enumerate(writes):
        for skip in range(count):
            for death in DEATHS:
                ended, request = await with_a_crash(stage, journey, place, "write", skip, *death)
                assert ended == expected, f"{death} at {request}"
    with capsys.disabled():
        print(f"\n{journey}: {len(DEATHS) * sum(writes)} crashes passed")
