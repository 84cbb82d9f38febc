"""Keeps each entry's status comment true, with as few edits as that takes."""

from __future__ import annotations

from collections.abc import Sequence

from bot.gate.reasons import Reason, Unreadable
from bot.messages import merging
from bot.planner.eta import etas
from bot.queue import check_run, outcomes
from bot.queue.entries import deadline, wait_for
from bot.queue.line import Line
from bot.queue.snapshot import MINUTE, snapshot
from bot.store.queue_tables import Entry


async def announce(line: Line, hold: Reason | None, only: Sequence[Entry] = ()) -> None:
    work, active, queued = line.work, line.active, line.queued
    for place, entry in enumerate(queued, 1):
        if not only or entry in only:
            _describe(line, entry, hold, place, len(queued))
    estimates = etas(snapshot(line, active), line.queue.history) if active else {}
    for entry in only or active:
        eta = estimates[entry.id] * MINUTE if entry.id in estimates else None
        state = f"{entry.head} {entry.commander.id} {entry.reason_kind}"
        if state == entry.announced and not _eta_moved(entry, eta, work.now()):
            continue
        progress = entry.reason + merging.RUNS_CHANGE * (entry.reason_kind == "testing")
        body = merging.waiting(
            outcomes.heading(entry), progress, eta, deadline(line, entry), work.handle
        )
        await outcomes.show(work, entry, body, urgent=not entry.announced)
        required = bool(entry.terms and entry.terms.own_check_required)
        entry.shows_check |= line.config.queue.check_run or required
        if state != entry.announced:
            check_run.refresh(work, entry)
        entry.announced, entry.eta = state, None if eta is None else work.now() + eta


def _describe(line: Line, entry: Entry, hold: Reason | None, place: int, length: int) -> None:
    runs = [run for run in line.running if entry.id in run.entries]
    if entry.reason_kind == Unreadable.__name__:
        return
    if hold:
        wait_for(line.work, entry, [hold])
        entry.reason_kind = repr(hold)
    elif runs:
        links = [(run.commit, line.work.url(f"commit/{run.commit}")) for run in runs]
        beside = [other.number for other in line.unlanded(runs[0]) if other is not entry]
        entry.reason, entry.reason_kind = merging.testing(links, beside), "testing"
    else:
        entry.reason, entry.reason_kind = merging.in_line(place, length), "in line"


def _eta_moved(entry: Entry, eta: float | None, now: float) -> bool:
    """By a quarter of the whole wait. While its own checks run, the ETA counts from their end."""
    if eta is None or entry.eta is None:
        return (eta is None) != (entry.eta is None)
    drift = abs(now + eta - entry.eta)
    return entry.state == "queued" and drift > max(MINUTE, (entry.eta - entry.commanded_at) / 4)
