"""Puts each entry's phase into words, and keeps its comment true with as few edits as that takes.

The check run, `status`, the CLI and the dashboard all show the same words, from `Entry.reason`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from bot.gate import reasons as why
from bot.lifecycle.entries import (
    UPDATE,
    Checking,
    EntryPhase,
    Retargeting,
    Unreadable,
    Updating,
    readable,
)
from bot.lifecycle.runs import retry_of
from bot.messages import merging
from bot.messages.reasons import explain
from bot.planner.eta import etas
from bot.queue import check_run
from bot.queue.deadlines import deadline
from bot.queue.limits import slots
from bot.queue.snapshot import MINUTE, snapshot
from bot.queue.state import QueueState
from bot.queue.transitions import heading, in_words
from bot.step.outbox import say
from bot.store.queries import stuck_commands
from bot.store.queue_tables import Entry, OwnCheck, Run


class Status(NamedTuple):
    topic: str  # the comment is edited when this changes, and not for each change of wording
    text: str


async def report(queue: QueueState, hold: why.Reason | None, only: Sequence[Entry] = ()) -> None:
    ctx, active, history = queue.ctx, queue.active, queue.row.history
    estimates = {}
    if active and history.run_minutes:
        estimates = etas(
            snapshot(queue, active, await slots(queue, active, eventually=True)), history
        )
    places = {entry: place for place, entry in enumerate(queue.queued, 1)}
    runs: dict[int, list[Run]] = defaultdict(list)
    for run in queue.running:
        for entry_id in run.entries:
            runs[entry_id].append(run)
    stuck = await stuck_commands(ctx.db, ctx.repo.id) if ctx.repo.failures else {}
    for entry in only or active:
        status = _own_status(queue, entry, hold)
        if not status and not hold and entry.number in stuck:
            unjudged = why.KeepsFailing("judge a later command on this PR", stuck[entry.number])
            status = _explained(queue, entry, unjudged)
        status = status or _status_in_queue(
            queue, entry, hold, runs[entry.id], (places[entry], len(places))
        )
        entry.reason = status.text
        # A PR that waits for its checks keeps its own reason, which is still true after the stall.
        if isinstance(hold, why.Stalled) and status.topic != _topic(hold):
            status = Status(f"{status.topic} stalled", f"{explain(hold, '')}\n\n{status.text}")
        is_paused = isinstance(hold, why.Paused)
        topic = f"{entry.head} {entry.commander.id} {status.topic}" + " paused" * is_paused
        eta = estimates[entry.id] * MINUTE if entry.id in estimates else None
        if topic == entry.announced and not _eta_moved(entry, eta, ctx.now()):
            continue
        text = status.text + merging.RUNS_CHANGE * (status.topic == "testing")
        limit = None if is_paused else deadline(queue, entry)
        body = merging.waiting(heading(entry), text, eta, limit, ctx.handle)
        await say(ctx, entry.number, f"entry {entry.id}", body, urgent=not entry.announced)
        if queue.config.queue.check_run or (
            entry.merge_plan and entry.merge_plan.own_check_required
        ):
            entry.check = entry.check or OwnCheck()
        if topic != entry.announced:
            check_run.refresh(ctx, entry)
        entry.announced, entry.eta = topic, None if eta is None else ctx.now() + eta


def _own_status(queue: QueueState, entry: Entry, hold: why.Reason | None) -> Status | None:
    """What the entry itself waits for. None if it waits only for the queue."""
    reason = _lasting_failure(entry.phase)
    is_stopped = isinstance(hold, why.Paused | why.MergeBlocked)  # so no write is being retried
    if reason and not (is_stopped and isinstance(reason, why.KeepsFailing)):
        return _explained(queue, entry, reason)
    match readable(entry.phase):
        case Checking(waits):
            return Status(" ".join(waits), entry.reason)
        case Updating() if entry.state == "checking":
            return Status("updating", entry.reason)
    return None


def _lasting_failure(phase: EntryPhase) -> why.Reason | None:
    match phase:
        case Unreadable(retry) if retry.is_worth_telling or phase.stands_aside:
            return why.Unreadable(retry.failure.cause, retry.failure.not_before)
        case Updating(retry, is_failing=True):
            return why.KeepsFailing(UPDATE, retry.failure.cause)
        case Retargeting(retry) if retry.is_worth_telling:
            return why.KeepsFailing("retarget the PR", retry.failure.cause)
    return None


def _status_in_queue(
    queue: QueueState,
    entry: Entry,
    hold: why.Reason | None,
    runs: Sequence[Run],
    place: tuple[int, int],
) -> Status:
    if hold:
        return _explained(queue, entry, hold)
    failing = {
        run: retry for run in runs if (retry := retry_of(run.phase)) and retry.is_worth_telling
    }
    if going := [run for run in runs if run not in failing]:
        links = [(run.commit, queue.ctx.url(f"commit/{run.commit}")) for run in going]
        numbers = [other.number for other in queue.unlanded(going[0])]
        return Status("testing", merging.testing(links, numbers, entry.number))
    for retry in failing.values():
        return _explained(queue, entry, why.RunHeldUp(retry.failure.cause))
    return Status("in line", merging.in_line(*place))


def _explained(queue: QueueState, entry: Entry, reason: why.Reason) -> Status:
    return Status(_topic(reason), in_words(queue.ctx, entry, [reason]))


def _topic(reason: why.Reason) -> str:
    """Its kind and details, but only the kind of a failure, which each attempt can word anew."""
    failures = why.Stalled, why.Unreadable, why.RunHeldUp, why.KeepsFailing
    return type(reason).__name__ if isinstance(reason, failures) else repr(reason)


def _eta_moved(entry: Entry, eta: float | None, now: float) -> bool:
    """Whether a queued entry's ETA has moved by a quarter of its whole wait."""
    if eta is None or entry.eta is None:
        return (eta is None) != (entry.eta is None)
    drift = abs(now + eta - entry.eta)
    return entry.state == "queued" and drift > max(MINUTE, (entry.eta - entry.commanded_at) / 4)
