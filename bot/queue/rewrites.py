"""Pins what a PR brings: a trunk that is rewritten must not get its old commits back by a merge.

A head's fork points are the newest commits that it shared with the trunk at the command. For as
long as the trunk holds them, the PR brings nothing that it did not show then.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from bot.facts import Rewrite
from bot.gate.reasons import Reason, TrunkRewritten, UndoneBeneath
from bot.git.errors import NotFetched
from bot.git.merge import merged_tree
from bot.lookups.pulls import observe
from bot.queue.state import QueueState
from bot.queue.transitions import fail
from bot.step.context import StepContext
from bot.store.queue_tables import Entry
from bot.store.tables import Observation

FORK_POINTS = "fork points"
MAX_NAMED = 10


async def fork_points(
    ctx: StepContext, head: str, tip: str, rewrites: Sequence[Rewrite], since: float
) -> list[str]:
    """The head's fork points as of `since`. The trunk may have been rewritten in the meantime."""
    await ctx.mirror.ensure(tip, head)
    points = list(await ctx.mirror.merge_bases(tip, head))
    for rewrite in rewrites:
        if rewrite.at >= since:
            old = rewrite.old_tip and await ctx.github.merge_base(rewrite.old_tip, head)
            points.append(old or head)  # unknown, so any commit may have been the trunk's
    return points


async def pin_fork_points(
    ctx: StepContext, entry: Entry, tip: str, rewrites: Sequence[Rewrite], since: float
) -> None:
    """Record where the head left the trunk. The first call for a head stands."""
    if await _pinned(ctx, entry) is None:
        points = " ".join(await fork_points(ctx, entry.head, tip, rewrites, since))
        await observe(ctx, entry.number, FORK_POINTS, _key(entry), ctx.now(), value=points)


async def brought_back(ctx: StepContext, entry: Entry, tip: str) -> list[Reason]:
    """The commits that have left the trunk, and that landing the entry would put back."""
    mirror, points = ctx.mirror, await _pinned(ctx, entry) or []
    await mirror.ensure(tip, entry.head)
    lower = await ctx.db.get(Entry, entry.below) if entry.below else None
    is_gone = lower and lower.landed_as and not await mirror.contains(tip, lower.landed_as)
    if lower and is_gone and await mirror.contains(entry.head, lower.head):
        points.append(lower.head)  # it landed since the command, and was taken off again
    return await left_the_trunk(ctx, entry.head, points, entry.branch, tip)


async def undone_beneath(ctx: StepContext, entry: Entry, tip: str) -> list[Reason]:
    """Find a PR beneath that landed and was undone since, and that the merge API would put back.

    After a squash or a rebase, the head above still holds that PR's own commits.
    """
    lower: Entry | None = entry
    while lower and not lower.landed_as:
        lower = await ctx.db.get(Entry, lower.below) if lower.below else None
    if not lower or not entry.merge_plan or entry.merge_plan.route.land != "api":
        return []
    await ctx.mirror.ensure(tip, entry.head)
    if not await ctx.mirror.contains(entry.head, lower.head):
        return []
    tree = await merged_tree(ctx.mirror, tip, lower.head)
    is_undone = isinstance(tree, str) and tree != await ctx.mirror.tree(tip)
    return [UndoneBeneath(entry.branch, lower.number)] if is_undone else []


async def left_the_trunk(
    ctx: StepContext, head: str, points: Sequence[str], branch: str, tip: str
) -> list[Reason]:
    """The commits up to the head's fork points that the trunk no longer holds."""
    await ctx.mirror.ensure(tip, head)
    shared = await ctx.mirror.merge_bases(tip, head)
    if not (moved := [point for point in points if point not in shared]):
        return []
    commits = await ctx.mirror.log(*moved, "--not", tip)
    named = tuple((it.sha, it.message.partition("\n")[0]) for it in commits[:MAX_NAMED])
    return [TrunkRewritten(branch, named, len(commits))] if commits else []


async def stop_outdated(queue: QueueState, old_tip: str) -> None:
    """Stop entries as soon as a rewrite is seen, before a candidate can hold what was removed."""
    ctx, tip = queue.ctx, queue.row.tip
    if not queue.active or old_tip in ("", tip) or await ctx.mirror.contains(tip, old_tip):
        return
    for entry in queue.active:
        with suppress(NotFetched):  # its head was pushed away, which stops it too
            if entry.is_active and (reasons := await brought_back(ctx, entry, tip)):
                await fail(ctx, entry, reasons)


async def _pinned(ctx: StepContext, entry: Entry) -> list[str] | None:
    found = await ctx.db.get(Observation, (ctx.repo.id, entry.number, FORK_POINTS, _key(entry)))
    return None if found is None else found.value.split()


def _key(entry: Entry) -> str:
    return f"{entry.head} {entry.commanded_at:.3f}"
