"""What is stored once, what is shared, and what is let go."""

import asyncio
from functools import partial

from sqlalchemy import func, insert, select

from bot.github.budget import Budget, Priority
from bot.github.errors import Unavailable
from bot.service.pruning import BATCH, DAY, prune
from bot.store.database import open_database
from bot.store.housekeeping_tables import Summary
from bot.store.inbox import MAX_ROWS, Inbox
from bot.store.replica_tables import Removal
from bot.store.tables import Audit, CommitChecks, Delivery, OutboxComment
from bot.store.write_log import WriteLog


async def test_a_burst_with_repeats_is_stored_once_and_in_order(database):
    inbox, numbers = Inbox(database), range(MAX_ROWS + 50)
    puts = (inbox.put(f"g'{n}", "push", 2**40, b"\0%d" % n, n + 0.5) for n in [*numbers, 3, 170])
    await asyncio.gather(*puts)
    async with database.session() as db:
        rows = await db.scalars(select(Delivery).order_by(Delivery.id))
        assert [(r.guid, r.repo_id, r.payload, r.received_at, r.state) for r in rows] == [
            (f"g'{n}", 2**40, b"\0%d" % n, n + 0.5, "new") for n in numbers
        ]


async def test_replicas_together_stay_within_an_installations_write_budget(postgres, clock):
    async def write(budget):
        try:
            await budget.spend_write(Priority.LANDING)
        except Unavailable:
            return False
        return True

    async with open_database(postgres) as database:
        log = WriteLog(database)
        replicas = [Budget(clock, 10, 15, partial(log.enter, 1)) for _ in range(3)]
        assert sum([await write(budget) for budget in replicas * 2]) == 6
        at_once = sum(await asyncio.gather(*map(write, replicas * 2)))
        assert at_once <= 4
        assert await write(Budget(clock, 10, 15, partial(log.enter, 2)))
        clock.now += 60
        assert sum([await write(budget) for budget in replicas * 5]) == 15 - 6 - at_once


async def test_old_rows_go_while_history_and_unfinished_work_stay(database):
    now = 400.0 * DAY

    def delivery(guid, state, days):
        fields = {"event": "push", "repo_id": 1, "payload": b"{}", "received_at": now - days * DAY}
        return fields | {"guid": guid, "state": state}

    def note(key, due_at=None, repo_id=1, at=0):
        fields = {"lane": "merge", "number": 1, "marker": "", "body": "", "urgent": False, "at": at}
        return OutboxComment(repo_id=repo_id, key=key, due_at=due_at, **fields)

    async with database.session() as db:
        rows = [delivery(str(n), "done", 4) for n in range(BATCH + 1)]
        rows += [delivery("recent", "done", 2), delivery("unread", "new", 99)]
        rows += [delivery("puzzling", "set aside", 4), delivery("forgotten", "set aside", 31)]
        rows += [delivery("a stranger's", "unserved", 4)]
        await db.execute(insert(Delivery), rows)
        db.add_all([note("entry 1"), note("entry 2", 0), note("summary 1"), note("entry 3", 0, 2)])
        db.add_all([note("summary 2", at=now - 89 * DAY), note("summary 2", repo_id=2, at=now)])
        for repo_id, number in (1, 1), (1, 2), (2, 2):
            db.add(Summary(repo_id=repo_id, number=number, head="", checks=()))
        db.add(Removal(repo_id=2, confirmed_at=0))
        db.add_all(CommitChecks(repo_id=1, commit=f"{at}", checks=(), at=at) for at in (0, now))
        db.add(Audit(at=0, repo_id=1, actor="admin", action="landed"))
        await db.commit()

        await prune(db, now)

        assert set(await db.scalars(select(Delivery.guid))) == {"recent", "unread", "puzzling"}
        assert set(await db.scalars(select(OutboxComment.key))) == {
            "entry 2",
            "summary 1",
            "summary 2",
        }
        assert (await db.execute(select(Summary.repo_id, Summary.number))).all() == [(1, 2)]
        assert list(await db.scalars(select(CommitChecks.at))) == [now]
        assert await db.scalar(select(func.count(Audit.id))) == 1
