"""Moves the trunk: a last look, a recorded intent, then one guarded write."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from sqlalchemy import delete

from bot.facts import PullRequest
from bot.gate.check_policy import combined
from bot.gate.reasons import Conflicts, GitHubRefused
from bot.git.build import Built, Change
from bot.git.errors import LeaseLost, PushRefused
from bot.github.errors import Postponed, Refused
from bot.queue import candidates, check_run, outcomes, stacking
from bot.queue.authorship import change_of
from bot.queue.closing import note_resolved
from bot.queue.entries import reconsider
from bot.queue.line import Line, terms_of
from bot.queue.look import read_together
from bot.queue.results import judge_run, read_checks
from bot.queue.trial import build
from bot.queue.trunk import conclude, follow_trunk
from bot.queue.updating import retarget_once
from bot.store.queries import contested, pauses
from bot.store.queue_tables import Entry, Landing, Run
from bot.store.tables import Request
from bot.work.blocks import merge_block
from bot.work.context import backoff
from bot.work.trouble import PASSING
from bot.work.watch import stored_checks

# GitHub can refuse for a moment what it has just come to allow. The waits double from a second.
MOST_REFUSALS = 5
MOST_REFUSALS_IF_PASSING = 9
MOST_UNANSWERED = 40  # about twenty minutes, in all of which the PR could be read


async def land(line: Line, entries: Sequence[Entry], run: Run | None) -> bool:
    """Whether they all landed. With no run, they land on their own checks alone."""
    work = line.work
    if (retry_at := max(entry.retry_at for entry in entries)) > work.now():
        work.wake_at(retry_at)
        return False
    by_api = terms_of(entries[0]).route.land == "api"
    if by_api and entries[0].base != line.branch:
        await retarget_once(line, entries[0])
        return False
    if max(entry.unanswered for entry in entries) >= MOST_UNANSWERED:
        await candidates.blame(
            line, entries, GitHubRefused("land the PR", "it keeps failing with a server error")
        )
        work.wake_at(work.now())
        return False
    try:
        pulls = await _last_look(line, entries, run)
    except PASSING:
        for entry in (*entries, *stacking.mates(line, entries)):  # to find out whose trouble it is
            entry.look_at = work.now()
        await work.db.commit()
        raise
    if pulls is None:
        return False
    changes = [await change_of(line, entry, pulls[entry.number]) for entry in entries]
    built = await build(work, line.queue.tip, changes, work.committer)
    if not isinstance(built, Built) or (run and built.tree != run.tree):
        if run:
            run.holds_on = None
        elif not isinstance(built, Built):
            conflict = Conflicts(line.branch, built.files, pulls[entries[0].number])
            await outcomes.fail(work, entries[0], [conflict])
        work.wake_at(work.now())
        return False
    if not await _still_wanted(line, pulls, forced=bool(entries[0].options.force)):
        return False
    for entry in entries[:1] if by_api else entries:
        await _make_way(line, entry)
    if any(entry.state != "queued" for entry in entries):
        return False
    if not by_api:
        for entry in entries:
            await note_resolved(work, entry, pulls[entry.number])
        return await _push(line, entries, built, tested=run is not None)
    tested, preview = run is not None and len(entries) == 1, built.commits[entries[0].number]
    if not await _merge(line, entries[0], changes[0], preview, tested=tested):
        return False
    return len(entries) == 1 or await land(line, entries[1:], run)


async def _make_way(line: Line, entry: Entry) -> None:
    terms = terms_of(entry)
    if terms.own_check_required:
        await check_run.let_pass(line.work, entry)
    if entry.base != line.branch and terms.route.method == "merge":
        await stacking.retarget(line, entry)


async def _last_look(
    line: Line, entries: Sequence[Entry], run: Run | None
) -> dict[int, PullRequest] | None:
    """Read everything afresh. None if anything differs from what the plan was made on."""
    work, tip = line.work, line.queue.tip
    if run and run.ref and run.id not in line.just_read:
        await read_checks(line, run)
    entries_and_mates = [*entries, *stacking.mates(line, entries)]
    before = [terms_of(entry) for entry in entries]
    since = work.services.memo.mark()
    pulls = await read_together(work, entries_and_mates, since)
    for entry, pr in zip(entries_and_mates, pulls, strict=True):
        await reconsider(line, entry, pr, since)
    unchanged = line.queue.tip == tip and await line.config_is_current()
    for entry, terms in zip(entries, before, strict=True):
        now = terms_of(entry)
        unchanged &= entry.state == "queued" and now.route == terms.route
        unchanged &= (now.updates_first, now.alone) == (terms.updates_first, terms.alone)
    if unchanged and run and run.ref:
        run.policy = combined([run.policy, *(terms_of(entry).candidate for entry in entries)])
        await judge_run(line, run, await stored_checks(work, run.commit))
        unchanged = run.state == "passed"
    elif unchanged and run and not terms_of(entries[0]).own_checks_suffice:
        run.holds_on, unchanged = None, False
    if not unchanged:
        work.wake_at(work.now())
    return {pr.number: pr for pr in pulls} if unchanged else None


async def _still_wanted(line: Line, numbers: Collection[int], *, forced: bool) -> bool:
    """A block, a command or a pause that has not been acted on yet goes first."""
    work = line.work
    if not forced and await merge_block(work, line.config, fresh=True):
        work.wake_at(work.now())
        return False
    if await contested(work.db, work.repo.id, Request.number.in_(list(numbers))):
        return False
    return not await pauses(work.db, work.repo.id, line.branch, work.now())


async def _push(line: Line, entries: Sequence[Entry], built: Built, *, tested: bool) -> bool:
    work = line.work
    commits = {entry.id: built.commits[entry.number] for entry in entries}
    landing = await _begin(line, built.tree, built.tip, commits, tested=tested)
    try:
        await work.mirror.push(line.branch, built.tip, expected=landing.onto)
    except LeaseLost:
        for entry in entries:
            entry.unanswered = 0
        await follow_trunk(line)
        work.wake_at(work.now())
        return False
    except PushRefused as refusal:
        await _refused(line, landing, entries, GitHubRefused("move the trunk", refusal.reason))
        return False
    await conclude(line, landing, commits)
    line.queue.tip_stale = False
    await work.db.commit()
    return True


async def _merge(line: Line, entry: Entry, change: Change, preview: str, *, tested: bool) -> bool:
    work, method = line.work, terms_of(entry).route.method
    work.github.api.budget.check_write(urgent=True)
    tree = await work.mirror.tree(preview)
    landing = await _begin(line, tree, None, {entry.id: ""}, tested=tested)
    try:
        commit = await work.github.merge(
            entry.number,
            entry.head,
            method,
            change.message,
            keep_stack=stacking.may_keep_stack(line, entry),
        )
    except Postponed as delay:
        await work.db.delete(landing)
        if delay.retry_at:  # a limit on the App is no fault of this PR's
            entry.unanswered = 0
        elif entry.unanswered >= MOST_UNANSWERED:
            await candidates.blame(line, [entry], GitHubRefused("merge the PR", str(delay)))
        await work.db.commit()
        raise
    except Refused as refusal:
        await follow_trunk(line)  # an earlier attempt may have merged it
        if entry.state == "queued":
            passing = "base branch was modified" in refusal.message.lower()
            reason = GitHubRefused("merge the PR", refusal.message)
            await _refused(
                line,
                landing,
                [entry],
                reason,
                most=MOST_REFUSALS_IF_PASSING if passing else MOST_REFUSALS,
            )
        return entry.state == "landed"
    await work.mirror.ensure(commit)
    await conclude(line, landing, {entry.id: commit})
    line.queue.tip_stale = False
    await work.db.commit()
    return True


async def _begin(
    line: Line, tree: str, pushed: str | None, commits: dict[int, str], *, tested: bool
) -> Landing:
    queue = line.queue
    landing = Landing(
        repo_id=queue.repo_id,
        branch=queue.branch,
        onto=queue.tip,
        tree=tree,
        pushed=pushed,
        commits=commits,
        tested=tested,
        at=line.work.now(),
    )
    line.work.db.add(landing)
    for entry_id in commits:
        line.entries[entry_id].unanswered += 1
    queue.tip_stale = True  # after a crash, the trunk is looked at before anything else
    await line.work.record()
    return landing


async def _refused(
    line: Line,
    landing: Landing,
    entries: Sequence[Entry],
    reason: GitHubRefused,
    most: int = MOST_REFUSALS,
) -> None:
    """The next attempt looks again, and so finds a push or a new rule if that was the cause."""
    work = line.work
    await work.db.execute(delete(Landing).where(Landing.id == landing.id))
    for entry in entries:
        entry.refusals, entry.unanswered = entry.refusals + 1, 0
        entry.retry_at = work.now() + backoff(entry.refusals)
    if max(entry.refusals for entry in entries) >= most:
        await candidates.blame(line, entries, reason)
    work.wake_at(work.now())
    await work.db.commit()
