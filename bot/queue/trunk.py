"""Follows the trunk: learns how begun landings ended, and which runs still hold."""

from __future__ import annotations

from contextlib import suppress

from sqlalchemy import select

from bot.facts import PullRequest
from bot.gate.reasons import BranchGone
from bot.git.build import Built
from bot.git.errors import NotFetched
from bot.messages import merging
from bot.queue import outcomes
from bot.queue.line import Line
from bot.queue.rewrites import stop_outdated
from bot.queue.trial import trial
from bot.store.queue_tables import ACTIVE, Entry, Landing, Run
from bot.work.context import Work
from bot.work.landed_outside import note_outside_commits
from bot.work.outbox import say

STRAGGLES_FOR = 3600  # seconds for which an unanswered write is thought able to take effect


async def follow_trunk(line: Line) -> None:
    work, queue, old_tip = line.work, line.queue, line.queue.tip
    tip = await work.mirror.fetch_branch(line.branch)
    if tip is None:
        if line.active:  # git goes by the repository's name, and this reading checks its id
            await work.github.read.pull_request(line.active[0].number)
        for entry in line.active:
            await outcomes.fail(work, entry, [BranchGone(line.branch)])
        await work.db.commit()
        return
    begun = select(Landing).where(Landing.repo_id == queue.repo_id, Landing.branch == line.branch)
    for landing in (await work.db.scalars(begun.order_by(Landing.id.desc()))).all():
        await _settle(line, landing, tip)
    await _drop_landed_outside(line, tip)
    await moved_to(line, tip, tested=False)
    await stop_outdated(line, old_tip)
    queue.tip_stale = False
    await work.db.commit()


async def _settle(line: Line, landing: Landing, tip: str) -> None:
    """A write that seemed to fail may still be under way. A push dies when the trunk moves."""
    work = line.work
    first = await work.db.get_one(Entry, next(iter(landing.commits)))
    if first.state == "landed":  # by another attempt
        return await work.db.delete(landing)
    pr = await _merged_pull(work, landing)
    if tip == landing.onto and not _went_elsewhere(landing, pr):
        return
    if commits := await _outcome(work, landing, first, pr, tip):
        await conclude(line, landing, commits)
    elif landing.pushed or work.now() > landing.at + STRAGGLES_FOR:
        await work.db.delete(landing)


async def conclude(line: Line, landing: Landing, commits: dict[int, str]) -> None:
    """Record a landing that took effect. `commits` gives each entry's last commit."""
    work, onto = line.work, landing.onto
    tip = list(commits.values())[-1]
    as_built = await work.mirror.tree(tip) == landing.tree
    rewritten = not landing.pushed and await _lost_its_base(work, landing, tip)
    elsewhere = (rewritten or not as_built) and _went_elsewhere(
        landing, await _merged_pull(work, landing)
    )
    if not elsewhere:
        await moved_to(line, tip, tested=landing.tested and as_built)
    for entry_id, commit in commits.items():
        entry = line.entries[entry_id] = await work.db.get_one(Entry, entry_id)
        if entry.state == "landed":
            continue
        if entry.ended_at:  # people were told that it had stopped
            told = merging.landed_after_all(entry.head, commit, work.handle)
            await say(work, entry.number, f"entry {entry.id} landed after all", told)
        await outcomes.land(work, entry, onto, commit, line.queue.moves)
        onto = commit
        if rewritten and not elsewhere:
            work.audit(work.handle, "landed on a rewritten trunk", entry.number, commit)
            warning = merging.landed_on_rewritten(commit, line.branch)
            await say(work, entry.number, f"entry {entry.id} rewritten", warning)
        if not as_built and not elsewhere:
            work.audit(
                work.handle, "landed untested", entry.number, commit, "an outside push came first"
            )
            warning = merging.landed_untested(commit, line.branch)
            await say(work, entry.number, f"entry {entry.id} untested", warning)
            work.errand("retest trunk", entry.number, entry=entry.id)
    await work.db.delete(landing)


async def _lost_its_base(work: Work, landing: Landing, commit: str) -> bool:
    """Whether the merge API found the trunk rewritten. The tree may be the tested one even so."""
    parents = await work.mirror.parents(commit)
    return commit != landing.onto and not await work.mirror.holds(parents[0], landing.onto)


async def moved_to(line: Line, tip: str, *, tested: bool) -> None:
    queue = line.queue
    if tip == queue.tip:
        return
    queue.tip, queue.moves = tip, queue.moves + 1
    if not tested:
        queue.outside_push = queue.moves
    if line.branch == line.work.repo.default_branch:
        line.work.repo.default_tip = tip
    for entry in line.active:
        if entry.conflicts or entry.in_place:  # its rival may have landed, or a fix
            entry.look_at = line.work.now()
            line.work.wake_at(entry.look_at)


async def rebuild_runs(line: Line) -> None:
    """The promise is about trees: a run holds for as long as rebuilding it gives the same one."""
    for run in line.runs:
        if run.holds_on not in (None, line.queue.tip):
            run.holds_on = line.queue.tip if await _same_tree(line, run) else None


async def _drop_landed_outside(line: Line, tip: str) -> None:
    if line.queue.tip and line.active:
        with suppress(NotFetched):  # the old tip was pushed away, and the mirror is new
            numbers = await note_outside_commits(
                line.work, line.config, line.branch, line.queue.tip, tip
            )
            for entry in line.active:
                if entry.number in numbers and entry.state in ACTIVE:
                    await outcomes.merged_elsewhere(line.work, entry)


async def _same_tree(line: Line, run: Run) -> bool:
    left = line.unlanded(run)
    if (
        run.state == "cancelled"
        or run.tell
        or any(entry.ended_at or not entry.terms for entry in left)
    ):
        return False
    built = await trial(line.work, line.queue.tip, left)
    return isinstance(built, Built) and built.tree == run.tree


async def _merged_pull(work: Work, landing: Landing) -> PullRequest | None:
    """The PR of a landing by the merge API, if GitHub shows it as merged."""
    if landing.pushed:
        return None
    (entry_id,) = landing.commits
    entry = await work.db.get_one(Entry, entry_id)
    pr = await work.github.read.pull_request(entry.number)
    return pr if pr.state == "merged" else None


def _went_elsewhere(landing: Landing, merged: PullRequest | None) -> bool:
    """The merge API merges into whatever the PR's base is at that moment."""
    return merged is not None and merged.base != landing.branch


async def _outcome(
    work: Work, landing: Landing, entry: Entry, merged: PullRequest | None, tip: str
) -> dict[int, str] | None:
    mirror = work.mirror
    if landing.pushed:
        return landing.commits if await mirror.holds(tip, landing.pushed) else None
    if merged and merged.head == entry.head and merged.merge_commit:
        await mirror.ensure(merged.merge_commit)
        return {entry.id: merged.merge_commit}
    await mirror.ensure(landing.onto)
    for commit in await mirror.commits(landing.onto, tip):  # the API may still show the PR as open
        if commit.sha != entry.head and await mirror.tree(commit.sha) == landing.tree:
            return {entry.id: commit.sha}
    return None
