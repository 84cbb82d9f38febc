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
from bot.queue.line import Line
from bot.queue.snapshot import MINUTE, snapshot
from bot.store.queue_tables import Entry


async def announce(line: Line, hold: Reason | None, only: Sequence[Entry] = ()) -> None:
    work, active = line.work, line.active
    queued = [entry for entry in active if entry.state == "queued"]
    _describe(line, queued, hold, only)
    history = line.queue.history
    estimates = etas(snapshot(line, active), history) if active and history.run_minutes else {}
    for entry in only or active:
        eta = estimates[entry.id] * MINUTE if entry.id in estimates else None
        state = f"{entry.head} {entry.commander.id} {entry.reason_kind}"
        # A PR that waits for its checks keeps its own reason, which still holds after the stall.
        stall = hold if isinstance(hold, Stalled) and entry.reason_kind != repr(hold) else None
        state += " stalled" * bool(stall)
        if state == entry.announced and not _eta_moved(entry, eta, work.now()):
            continue
        progress = entry.reason + merging.RUNS_CHANGE * (entry.reason_kind == "testing")
        if stall:
            progress = f"{explain(stall, '')}\n\n{progress}"
        body = merging.waiting(
            outcomes.heading(entry), progress, eta, deadline(line, entry), work.handle
        )
        await outcomes.show(work, entry, body, urgent=not entry.announced)
        required = bool(entry.terms and entry.terms.own_check_required)
        entry.shows_check |= line.config.queue.check_run or required
        if state != entry.announced:
            check_run.refresh(work, entry)
        entry.announced, entry.eta = state, None if eta is None else work.now() + eta


def _describe(
    line: Line, queued: Sequence[Entry], hold: Reason | None, only: Sequence[Entry]
) -> None:
    links: dict[int, list[tuple[str, str]]] = defaultdict(list)
    company: dict[int, list[int]] = {}  # the PRs of the first run that holds each entry
    troubles = {i: run.trouble for run in line.running if run.trouble for i in run.entries}
    for run in line.running:
        if run.trouble:
            continue
        link = run.commit, line.work.url(f"commit/{run.commit}")
        numbers = [entry.number for entry in line.unlanded(run)]
        for entry_id in run.entries:
            links[entry_id].append(link)
            company.setdefault(entry_id, numbers)
    for place, entry in enumerate(queued, 1):
        if (only and entry not in only) or entry.reason_kind == Unreadable.__name__:
            continue
        if hold:
            outcomes.wait_for(line.work, entry, [hold])
            entry.reason_kind = repr(hold)
        elif entry.id in company:
            entry.reason = merging.testing(links[entry.id], company[entry.id], entry.number)
            entry.reason_kind = "testing"
        elif entry.id in troubles:
            outcomes.wait_for(line.work, entry, [RunHeldUp(troubles[entry.id])])
        else:
            entry.reason, entry.reason_kind = merging.in_line(place, len(queued)), "in line"


def _eta_moved(entry: Entry, eta: float | None, now: float) -> bool:
    """By a quarter of the whole wait. While its own checks run, the ETA counts from their end."""
    if eta is None or entry.eta is None:
        return (eta is None) != (entry.eta is None)
    drift = abs(now + eta - entry.eta)
    return entry.state == "queued" and drift > max(MINUTE, (entry.eta - entry.commanded_at) / 4)
