"""Pins what a PR brings: a trunk that is rewritten must not get its old commits back by a merge.

A head's fork points are the newest commits that it shared with the trunk at the command. For as
long as the trunk holds them, the PR brings nothing that it did not show then.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from bot.facts import Rewrite
from bot.gate.reasons import Reason, TrunkRewritten
from bot.git.errors import NotFetched
from bot.queue import outcomes
from bot.queue.line import Line
from bot.store.queue_tables import ACTIVE, Entry
from bot.store.tables import Sighting
from bot.work.context import Work
from bot.work.pulls import sight

FORK_POINTS = "fork points"
MOST_NAMED = 10


async def fork_points(
    work: Work, head: str, tip: str, rewrites: Sequence[Rewrite], since: float
) -> list[str]:
    """Those of a command given at `since`. The trunk may have been rewritten in the meantime."""
    await work.mirror.ensure(tip, head)
    points = list(await work.mirror.merge_bases(tip, head))
    for rewrite in rewrites:
        if rewrite.at >= since:
            old = rewrite.old_tip and await work.github.merge_base(rewrite.old_tip, head)
            points.append(old or head)  # unknown, so any commit may have been the trunk's
    return points


async def pin_fork_points(
    work: Work, entry: Entry, tip: str, rewrites: Sequence[Rewrite], since: float
) -> None:
    """The first call for a head stands."""
    if await _pinned(work, entry) is None:
        points = " ".join(await fork_points(work, entry.head, tip, rewrites, since))
        await sight(work, entry.number, FORK_POINTS, _key(entry), work.now(), value=points)


async def brought_back(work: Work, entry: Entry, tip: str) -> list[Reason]:
    """The commits that have left the trunk, and that landing the entry would put back."""
    mirror, points = work.mirror, await _pinned(work, entry) or []
    await mirror.ensure(tip, entry.head)
    lower = await work.db.get(Entry, entry.below) if entry.below else None
    is_gone = lower and lower.landed_as and not await mirror.holds(tip, lower.landed_as)
    if lower and is_gone and await mirror.holds(entry.head, lower.head):
        points.append(lower.head)  # it landed since the command, and was taken off again
    return await left_the_trunk(work, entry.head, points, entry.branch, tip)


async def left_the_trunk(
    work: Work, head: str, points: Sequence[str], branch: str, tip: str
) -> list[Reason]:
    """The commits up to the head's fork points that the trunk no longer holds."""
    await work.mirror.ensure(tip, head)
    shared = await work.mirror.merge_bases(tip, head)
    if not (moved := [point for point in points if point not in shared]):
        return []
    commits = await work.mirror.log(*moved, "--not", tip)
    named = tuple((it.sha, it.message.partition("\n")[0]) for it in commits[:MOST_NAMED])
    return [TrunkRewritten(branch, named, len(commits))] if commits else []


async def stop_outdated(line: Line, old_tip: str) -> None:
    """Stop entries as soon as a rewrite is seen, before a candidate can hold what was removed."""
    work, tip = line.work, line.queue.tip
    if not line.active or old_tip in ("", tip) or await work.mirror.holds(tip, old_tip):
        return
    for entry in line.active:
        with suppress(NotFetched):  # its head was pushed away, which stops it too
            if entry.state in ACTIVE and (reasons := await brought_back(work, entry, tip)):
                await outcomes.fail(work, entry, reasons)


async def _pinned(work: Work, entry: Entry) -> list[str] | None:
    found = await work.db.get(Sighting, (work.repo.id, entry.number, FORK_POINTS, _key(entry)))
    return None if found is None else found.value.split()


def _key(entry: Entry) -> str:
    return f"{entry.head} {entry.commanded_at:.3f}"
