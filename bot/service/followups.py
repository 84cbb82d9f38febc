"""Sends the comments and runs the errands that are due, and puts off those that fail."""

from __future__ import annotations

from functools import partial

import structlog
from sqlalchemy import select

from bot.github.errors import Denied, Unavailable
from bot.messages import usage
from bot.service.errands import ERRANDS
from bot.service.steps import attempt, describe, within
from bot.store.tables import Errand, Note, Request
from bot.work import outbox
from bot.work.context import ErrandHandler, Visit, Work
from bot.work.trouble import retry_time

HANDLERS: dict[str, ErrandHandler] = {**ERRANDS, outbox.RECHECK: outbox.recheck}
GIVE_UP_AFTER = 6 * 3600  # seconds of being refused; an outage is waited out however long it lasts
MOST_AT_ONCE = 20  # then new commands and results get their turn


async def send_notes(visit: Visit, *, urgent_only: bool = False) -> None:
    async def due(work: Work) -> list[int]:
        query = select(Note.id).where(
            Note.lane == visit.lane, Note.due_at <= work.now(), Note.repo_id == visit.repo_id
        )
        query = query.where(Note.urgent) if urgent_only else query
        return list(
            await work.db.scalars(query.order_by(~Note.urgent, Note.id).limit(MOST_AT_ONCE))
        )

    async def send(note_id: int, work: Work) -> None:
        note = await work.db.get_one(Note, note_id)
        structlog.contextvars.bind_contextvars(pr=note.number)
        await outbox.send(work, note)

    for note_id in await within(visit, due):
        if error := await attempt(visit, partial(send, note_id)):
            await within(visit, partial(_put_off, Note, note_id, error))


async def run_errands(visit: Visit) -> None:
    async def due(work: Work) -> list[int]:
        query = select(Errand.id).where(
            Errand.lane == visit.lane, Errand.due_at <= work.now(), Errand.repo_id == visit.repo_id
        )
        return list(await work.db.scalars(query.order_by(Errand.id).limit(MOST_AT_ONCE)))

    async def run(errand_id: int, work: Work) -> None:
        errand = await work.db.get_one(Errand, errand_id)
        structlog.contextvars.bind_contextvars(pr=errand.number or None, errand=errand.kind)
        if (again := await HANDLERS[errand.kind](work, errand)) is None:
            await work.db.delete(errand)
        else:
            errand.due_at = again

    for errand_id in await within(visit, due):
        if error := await attempt(visit, partial(run, errand_id)):
            await within(visit, partial(_put_off, Errand, errand_id, error))


async def _put_off(
    table: type[Note] | type[Errand], row_id: int, error: Exception, work: Work
) -> None:
    row = await work.db.get(table, row_id)
    assert isinstance(row, Note | Errand)
    waited = work.now() - row.at
    is_awaited = isinstance(row, Errand) and "request" in row.details
    is_denied = is_awaited and isinstance(error, Denied)
    if is_denied or (waited > GIVE_UP_AFTER and not isinstance(error, Unavailable)):
        what = row.kind if isinstance(row, Errand) else "comment"
        work.audit(work.handle, f"{what} set aside", row.number, None, describe(error))
        if isinstance(row, Errand) and is_awaited:
            request = await work.db.get_one(Request, row.details["request"])
            wording = usage.gave_up if is_denied else usage.left_unfinished
            told = wording(type(request.command).__name__, describe(error))
            await outbox.say(work, request.number, f"errand {row.id}", told)
        await work.db.delete(row)
    else:
        row.due_at = retry_time(error) or work.now() + min(max(1, waited / 2), 300)
