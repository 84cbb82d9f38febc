"""The ways in which an entry waits or ends, each stored together with what people are told."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy import select

from bot.gate.reasons import Reason, StackBroken
from bot.messages import merging
from bot.messages.reasons import explain
from bot.messages.testing import tested_in_place
from bot.queue import check_run
from bot.store.queries import may_yet_land
from bot.store.queue_tables import ACTIVE, Entry, Run
from bot.store.tables import Errand
from bot.work.context import Work
from bot.work.outbox import say


async def show(work: Work, entry: Entry, body: str, *, urgent: bool) -> None:
    await say(work, entry.number, f"entry {entry.id}", body, urgent=urgent)


def heading(entry: Entry) -> merging.Heading:
    head = _commanded_head(entry)
    return merging.Heading(head, entry.branch, entry.commander.login, entry.stacked_on)


def _commanded_head(entry: Entry) -> str:
    return (entry.in_place and entry.in_place.head) or entry.head


def in_words(work: Work, entry: Entry, reasons: Sequence[Reason]) -> str:
    command = merging.merge_line(work.handle, entry.options)
    return "\n\n".join(explain(reason, command) for reason in reasons)


def wait_for(work: Work, entry: Entry, reasons: Sequence[Reason]) -> None:
    entry.reason = in_words(work, entry, reasons)
    entry.reason_kind = " ".join(type(reason).__name__ for reason in reasons)


async def fail(work: Work, entry: Entry, reasons: Sequence[Reason]) -> None:
    failure = merging.failed(reasons, merging.merge_line(work.handle, entry.options))
    await say(work, entry.number, f"entry {entry.id} failed", failure)
    await _end(work, entry, "failed", in_words(work, entry, reasons), merging.stopped())


async def cancel(work: Work, entry: Entry, by: str) -> None:
    await _end(work, entry, "cancelled", merging.cancelled(by), by=by)


async def merged_elsewhere(work: Work, entry: Entry) -> None:
    await _end(work, entry, "cancelled", merging.merged_elsewhere())


async def land(work: Work, entry: Entry, onto: str, commit: str, move: int) -> None:
    entry.landed_onto, entry.landed_as, entry.landed_move = onto, commit, move
    excused = entry.terms.own.excused if entry.terms else ()
    url = work.url(f"commit/{commit}")
    told = merging.landed(commit, url, entry.options.force, excused)
    if entry.in_place and _commanded_head(entry) != entry.head:
        told += f" {tested_in_place(entry.in_place)}"
    await _end(work, entry, "landed", told)
    work.errand("after landing", entry.number, entry=entry.id)


async def tell(work: Work, run: Run, body: str) -> None:
    """Report on a run that was started for one PR's sake, and lands nothing."""
    assert run.tell
    await say(work, run.tell, f"run {run.ref}", body)


async def tell_failure(work: Work, run: Run, reason: Reason) -> None:
    await tell(
        work,
        run,
        merging.failed([reason], f"@{work.handle} try", "Try" if run.tried else "Test run"),
    )


async def _end(
    work: Work, entry: Entry, state: str, reason: str, shown: str = "", by: str = ""
) -> None:
    entry.state, entry.reason, entry.ended_at = state, reason, work.now()
    work.audit(by or entry.commander.login, state, entry.number, entry.head, reason)
    await show(work, entry, heading(entry).over(shown or reason), urgent=state == "landed")
    check_run.refresh(work, entry)
    await wake_errands(work, entry.number)
    if state != "landed":
        if await may_yet_land(work.db, entry):
            work.errand("landing in doubt", entry.number, entry=entry.id)
        await _stop_stack(work, entry)


async def wake_errands(work: Work, number: int) -> None:
    """Some wait for their PR to land or close."""
    query = select(Errand).where(Errand.repo_id == work.repo.id, Errand.number == number)
    for errand in await work.db.scalars(query.where(Errand.lane == "merge")):
        errand.due_at = min(errand.due_at, work.now())


async def _stop_stack(work: Work, ended: Entry) -> None:
    """What is above it holds its code, and what the same command queued beneath goes with it."""
    related = Entry.below == ended.id
    if ended.request_id:
        related |= Entry.request_id == ended.request_id
    query = select(Entry).where(Entry.state.in_(ACTIVE), Entry.repo_id == ended.repo_id, related)
    others = [entry for entry in await work.db.scalars(query) if entry.state in ACTIVE]
    for entry in others:  # all end first, so that each is told the first cause
        entry.state = "failed"
    for entry in others:
        await fail(work, entry, [StackBroken(ended.number, ended.reason)])
