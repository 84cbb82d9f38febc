"""Deletes rows that are of no more use. Requests, entries, runs and the audit log are history."""

from __future__ import annotations

from typing import Any

from sqlalchemy import ColumnElement, Text, cast, delete, inspect, or_, select, tuple_
from sqlalchemy.ext.asyncio import AsyncSession

from bot.service.installation_events import UNSERVED
from bot.store.base import Table
from bot.store.housekeeping_tables import Summary
from bot.store.queries import mark
from bot.store.queue_tables import ACTIVE, Entry, Run
from bot.store.replica_tables import Removal, Write
from bot.store.sessions import SIGNED_OUT
from bot.store.tables import CommitChecks, Delivery, Mark, Observation, OutboxComment, Task
from bot.store.write_log import KEPT_SECONDS

DAY = 86400
PRUNE_EVERY = 3600
BATCH = 2000  # rows to a commit, so that webhooks never wait long


async def prune(db: AsyncSession, now: float) -> float:
    """Delete old rows if that is due, and return when to do it again."""
    pruned = await mark(db, "pruned")
    if now >= pruned.at + PRUNE_EVERY:
        for table, is_spent in _spent(now):
            key = inspect(table).primary_key
            some = select(*key).where(is_spent).limit(BATCH).with_for_update(skip_locked=True)
            gone = delete(table).where(tuple_(*key).in_(some.correlate(None))).returning(key[0])
            count = BATCH
            while count == BATCH:
                count = len((await db.execute(gone)).all())
                await db.commit()
        pruned.at = now
        await db.commit()
    return pruned.at + PRUNE_EVERY


def _spent(now: float) -> list[tuple[type[Table], ColumnElement[bool]]]:
    def queued(table: Any, *same: ColumnElement[bool]) -> ColumnElement[bool]:
        here = Entry.repo_id == table.repo_id
        return select(Entry.id).where(Entry.state.in_(ACTIVE), here, *same).exists()

    week, month, removed = now - 7 * DAY, now - 30 * DAY, select(Removal.repo_id)
    in_ci = select(Run.id).where(
        ~Run.retired, Run.repo_id == CommitChecks.repo_id, Run.commit == CommitChecks.commit
    )
    summary_changed = select(OutboxComment.id).where(
        OutboxComment.repo_id == Summary.repo_id,
        OutboxComment.key == "summary " + cast(Summary.number, Text),
        OutboxComment.at >= now - 90 * DAY,
    )
    # Other comments, such as a PR's summary, may be edited however long it stays open.
    is_final = or_(
        *(OutboxComment.key.startswith(f"{kind} ") for kind in ("entry", "request", "run"))
    )
    return [
        (Mark, Mark.name.startswith(SIGNED_OUT) & (Mark.at < now)),
        (Write, Write.at < now - KEPT_SECONDS),
        # GitHub can redeliver for three days.
        (
            Delivery,
            Delivery.state.in_(["done", "absorbed", UNSERVED])
            & (Delivery.received_at < now - 3 * DAY),
        ),
        (Delivery, (Delivery.state == "set aside") & (Delivery.received_at < month)),
        (
            CommitChecks,
            (CommitChecks.at < week)
            & ~queued(CommitChecks, Entry.head == CommitChecks.commit)
            & ~in_ci.exists(),
        ),
        (
            OutboxComment,
            (OutboxComment.at < month)
            & ((OutboxComment.due_at.is_(None) & is_final) | OutboxComment.repo_id.in_(removed))
            & ~queued(OutboxComment, Entry.number == OutboxComment.number),
        ),
        # Its PR may have closed unheard. If not, the next push or `drci` brings the row back.
        (Summary, Summary.repo_id.in_(removed) | ~summary_changed.exists()),
        (Task, (Task.at < month) & Task.repo_id.in_(removed)),
        (
            Observation,
            (Observation.at < now - 365 * DAY)
            & ~queued(Observation, Entry.number == Observation.number),
        ),
    ]
