"""Keeps each entry's status comment true, with as few edits as that takes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from bot.gate.reasons import Reason, RunHeldUp, Stalled, Unreadable
from bot.messages import merging
from bot.messages.reasons import explain
from bot.planner.eta import etas
from bot.queue import check_run, outcomes
from bot.queue.entries import deadline
from bot.queue.snapshot import MINUTE, snapshot
from bot.queue.state import QueueState
from bot.store.queue_tables import Entry


async def report(queue: QueueState, hold: Reason | None, only: Sequence[Entry] = ()) -> None:
    ctx, active = queue.ctx, queue.active
    queued = [entry for entry in active if entry.state == "queued"]
    _describe(queue, queued, hold, only)
    history = queue.row.history
    estimates = etas(snapshot(queue, active), history) if active and history.run_minutes else {}
    for entry in only or active:
        eta = estimates[entry.id] * MINUTE if entry.id in estimates else None
        state = f"{entry.head} {entry.commander.id} {entry.reason_kind}"
        # A PR that waits for its checks keeps its own reason, which still holds after the stall.
        stall = hold if isinstance(hold, Stalled) and entry.reason_kind != repr(hold) else None
        state += " stalled" * bool(stall)
        if state == entry.announced and not _eta_moved(entry, eta, ctx.now()):
            continue
        progress = entry.reason + merging.RUNS_CHANGE * (entry.reason_kind == "testing")
        if stall:
            progress = f"{explain(stall, '')}\n\n{progress}"
        body = merging.waiting(
            outcomes.heading(entry), progress, eta, deadline(queue, entry), ctx.handle
        )
        await outcomes.show(ctx, entry, body, urgent=not entry.announced)
        required = bool(entry.merge_plan and entry.merge_plan.own_check_required)
        entry.shows_check |= queue.config.queue.check_run or required
        if state != entry.announced:
            check_run.refresh(ctx, entry)
        entry.announced, entry.eta = state, None if eta is None else ctx.now() + eta


def _describe(
    queue: QueueState, queued: Sequence[Entry], hold: Reason | None, only: Sequence[Entry]
) -> None:
    links: dict[int, list[tuple[str, str]]] = defaultdict(list)
    company: dict[int, list[int]] = {}  # the PRs of the first run that holds each entry
    troubles = {i: run.trouble for run in queue.running if run.trouble for i in run.entries}
    for run in queue.running:
        if run.trouble:
            continue
        link = run.commit, queue.ctx.url(f"commit/{run.commit}")
        numbers = [entry.number for entry in queue.unlanded(run)]
        for entry_id in run.entries:
            links[entry_id].append(link)
            company.setdefault(entry_id, numbers)
    for place, entry in enumerate(queued, 1):
        if (only and entry not in only) or entry.reason_kind == Unreadable.__name__:
            continue
        if hold:
            outcomes.wait_for(queue.ctx, entry, [hold])
            entry.reason_kind = repr(hold)
        elif entry.id in company:
            entry.reason = merging.testing(links[entry.id], company[entry.id], entry.number)
            entry.reason_kind = "testing"
        elif entry.id in troubles:
            outcomes.wait_for(queue.ctx, entry, [RunHeldUp(troubles[entry.id])])
        else:
            entry.reason, entry.reason_kind = merging.in_line(place, len(queued)), "in line"


def _eta_moved(entry: Entry, eta: float | None, now: float) -> bool:
    """By a quarter of the whole wait. While its own checks run, the ETA counts from their end."""
    if eta is None or entry.eta is None:
        return (eta is None) != (entry.eta is None)
    drift = abs(now + eta - entry.eta)
    return entry.state == "queued" and drift > max(MINUTE, (entry.eta - entry.commanded_at) / 4)
