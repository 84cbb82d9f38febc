"""Follows the trunk: learns how begun landings ended, and which runs are still valid."""

from __future__ import annotations

from contextlib import suppress

from sqlalchemy import select

from bot.facts import PullRequest
from bot.gate.reasons import BranchGone
from bot.git.build import Built
from bot.git.errors import NotFetched
from bot.lifecycle.entries import MergedElsewhere, ReachedTrunk, TrunkMoved
from bot.messages import merging
from bot.queue.dry_merge import dry_merge
from bot.queue.landed_outside import note_outside_commits
from bot.queue.rewrites import stop_outdated
from bot.queue.state import QueueState
from bot.queue.transitions import apply, fail, recheck
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.queue_tables import Entry, LandingAttempt, Run

STRAGGLES_FOR = 3600  # seconds for which an unanswered write is thought able to take effect


async def follow_trunk(queue: QueueState) -> None:
    """Fetch the trunk, and apply what it shows: landings, outside pushes and rewrites."""
    ctx, row, old_tip = queue.ctx, queue.row, queue.row.tip
    tip = await ctx.mirror.fetch_branch(queue.branch)
    if tip is None:
        if queue.active:  # git goes by the repository's name, and this reading checks its id
            await ctx.github.read.pull_request(queue.active[0].number)
        for entry in queue.active:
            await fail(ctx, entry, [BranchGone(queue.branch)])
        await ctx.db.commit()
        return
    since = ctx.services.cache.mark()  # attempts on one PR share a reading
    begun = select(LandingAttempt).where(
        LandingAttempt.repo_id == row.repo_id, LandingAttempt.branch == queue.branch
    )
    for landing in (await ctx.db.scalars(begun.order_by(LandingAttempt.id.desc()))).all():
        await _settle(queue, landing, tip, since)
    await _drop_landed_outside(queue, tip)
    await moved_to(queue, tip, tested=False)
    await stop_outdated(queue, old_tip)
    row.tip_stale = False
    await ctx.db.commit()


async def _settle(queue: QueueState, landing: LandingAttempt, tip: str, since: int) -> None:
    """Conclude the attempt if it took effect, and drop it once it no longer can."""
    ctx = queue.ctx
    first = await ctx.db.get_one(Entry, next(iter(landing.commits)))
    if first.state == "landed":  # by another attempt
        return await ctx.db.delete(landing)
    pr = await _merged_pull(ctx, landing, since)
    if tip == landing.onto and not _went_elsewhere(landing, pr):
        return
    if commits := await _outcome(ctx, landing, first, pr, tip):
        await conclude(queue, landing, commits)
    elif landing.pushed or ctx.now() > landing.at + STRAGGLES_FOR:
        await ctx.db.delete(landing)


async def conclude(queue: QueueState, landing: LandingAttempt, commits: dict[int, str]) -> None:
    """Record a landing that took effect. `commits` gives each entry's last commit."""
    ctx, onto = queue.ctx, landing.onto
    tip = list(commits.values())[-1]
    as_built = await ctx.mirror.tree(tip) == landing.tree
    rewritten = not landing.pushed and await _lost_its_base(ctx, landing, tip)
    elsewhere = (rewritten or not as_built) and _went_elsewhere(
        landing, await _merged_pull(ctx, landing, ctx.services.cache.mark())
    )
    if as_built and not rewritten:
        _carry_over_runs(queue, landing, tip)
    if not elsewhere:
        await moved_to(queue, tip, tested=landing.tested and as_built)
    for entry_id, commit in commits.items():
        entry = queue.entries[entry_id] = await ctx.db.get_one(Entry, entry_id)
        if entry.state == "landed":
            continue
        if entry.ended_at:  # people were told that it had stopped
            told = merging.landed_after_all(entry.head, commit, ctx.handle)
            await say(ctx, entry.number, f"entry {entry.id} landed after all", told)
        await apply(ctx, entry, ReachedTrunk(onto, commit, queue.row.moves))
        onto = commit
        if rewritten and not elsewhere:
            ctx.audit(ctx.handle, "landed on a rewritten trunk", entry.number, commit)
            warning = merging.landed_on_rewritten(commit, queue.branch)
            await say(ctx, entry.number, f"entry {entry.id} rewritten", warning)
        if not as_built and not elsewhere:
            ctx.audit(
                ctx.handle, "landed untested", entry.number, commit, "an outside push came first"
            )
            warning = merging.landed_untested(commit, queue.branch)
            await say(ctx, entry.number, f"entry {entry.id} untested", warning)
            ctx.add_task("retest trunk", entry.number, entry=entry.id)
    await ctx.db.delete(landing)


def _carry_over_runs(queue: QueueState, landing: LandingAttempt, tip: str) -> None:
    """Keep valid, without a rebuild, the runs that were stacked on what landed.

    That is only for planning: a run is built again, and its tree compared, before it lands.
    """
    for run in queue.runs:
        if run.valid_on == landing.onto and run.state in ("running", "passed"):
            left = queue.unlanded(run)
            is_on_top = [entry.id for entry in left[: len(landing.commits)]] == [*landing.commits]
            if is_on_top and not any(entry.stacked_on or entry.after for entry in left):
                run.valid_on = tip


async def _lost_its_base(ctx: StepContext, landing: LandingAttempt, commit: str) -> bool:
    """Whether the merge API found the trunk rewritten. The tree may be the tested one even so."""
    parents = await ctx.mirror.parents(commit)
    return commit != landing.onto and not await ctx.mirror.contains(parents[0], landing.onto)


async def moved_to(queue: QueueState, tip: str, *, tested: bool) -> None:
    row = queue.row
    if tip == row.tip:
        return
    row.tip, row.moves = tip, row.moves + 1
    if not tested:
        row.outside_push = row.moves
    if queue.branch == queue.ctx.repo.default_branch:
        queue.ctx.repo.default_tip = tip
    for entry in queue.active:
        await apply(queue.ctx, entry, TrunkMoved())
        if entry.conflicts or entry.in_place:  # its rival may have landed, or a fix
            recheck(queue.ctx, entry, queue.ctx.now())


async def rebuild_runs(queue: QueueState) -> None:
    """Keep a run valid for as long as rebuilding it on the trunk gives the tree that it tested."""
    for run in queue.runs:
        if run.valid_on not in (None, queue.row.tip):
            run.valid_on = queue.row.tip if await _same_tree(queue, run) else None


async def _drop_landed_outside(queue: QueueState, tip: str) -> None:
    if queue.row.tip and queue.active:
        with suppress(NotFetched):  # the old tip was pushed away, and the mirror is new
            numbers = await note_outside_commits(
                queue.ctx, queue.config, queue.branch, queue.row.tip, tip
            )
            for entry in queue.active:
                if entry.number in numbers:
                    await apply(queue.ctx, entry, MergedElsewhere())


async def _same_tree(queue: QueueState, run: Run) -> bool:
    left = queue.unlanded(run)
    if (
        run.state == "cancelled"
        or run.tell
        or any(entry.ended_at or not entry.merge_plan for entry in left)
    ):
        return False
    built = await dry_merge(queue.ctx, queue.row.tip, left)
    return isinstance(built, Built) and built.tree == run.tree


async def _merged_pull(ctx: StepContext, landing: LandingAttempt, since: int) -> PullRequest | None:
    """The PR of a landing by the merge API, if GitHub shows it as merged."""
    if landing.pushed:
        return None
    (entry_id,) = landing.commits
    entry = await ctx.db.get_one(Entry, entry_id)

    async def read() -> PullRequest | None:
        pr = await ctx.github.read.pull_request(entry.number)
        return pr if pr.state == "merged" else None

    return await ctx.services.cache.get_or_load(("merged", ctx.repo.id, entry.number), read, since)


def _went_elsewhere(landing: LandingAttempt, merged: PullRequest | None) -> bool:
    """Whether the PR was retargeted under the merge API, which merges into its present base."""
    return merged is not None and merged.base != landing.branch


async def _outcome(
    ctx: StepContext, landing: LandingAttempt, entry: Entry, merged: PullRequest | None, tip: str
) -> dict[int, str] | None:
    mirror = ctx.mirror
    if landing.pushed:
        return landing.commits if await mirror.contains(tip, landing.pushed) else None
    if merged and merged.head == entry.head and merged.merge_commit:
        await mirror.ensure(merged.merge_commit)
        return {entry.id: merged.merge_commit}
    await mirror.ensure(landing.onto)
    for commit in await mirror.commits(landing.onto, tip):  # the API may still show the PR as open
        if commit.sha != entry.head and await mirror.tree(commit.sha) == landing.tree:
            return {entry.id: commit.sha}
    return None
