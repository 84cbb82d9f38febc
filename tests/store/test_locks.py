"""PostgreSQL's locks: one holder, kept while it lives, and worth nothing once lost."""

import asyncio
import time

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import OperationalError

from bot.store.database import open_database
from bot.store.inbox import Inbox, request_cycle
from bot.store.listening import listen
from bot.store.locks import LockLost, try_lock
from bot.store.tables import Mark
from tests.store.databases import ask_server, cut_locks, eventually


@pytest.fixture
async def pair(postgres):
    async with open_database(postgres) as one, open_database(postgres) as other:
        yield one, other


async def is_free(database, key=5):
    async with try_lock(database, key) as lock:
        return lock is not None


async def marks(database):
    async with database.session() as db:
        return list(await db.scalars(select(Mark.name)))


async def test_a_lock_has_one_holder_who_learns_whether_another_had_it_since(pair):
    one, other = pair
    async with try_lock(one, 5):
        assert not await is_free(other)
        assert not await is_free(one)
        assert await is_free(other, 6)
    for database, changed_hands in (one, False), (other, True), (other, False), (one, True):
        async with try_lock(database, 5) as lock:
            assert lock.changed_hands == changed_hands

    with pytest.raises(ZeroDivisionError):
        async with try_lock(one, 5):
            raise ZeroDivisionError
    await eventually(lambda: is_free(other))


async def test_a_replica_that_lost_its_lock_can_neither_write_outside_nor_commit(pair, postgres):
    one, other = pair
    async with try_lock(one, 5) as lock:
        async with lock.session() as db:
            db.add(Mark(name="begun before", at=1))
            await db.flush()
            await cut_locks(postgres)
            with pytest.raises(LockLost):
                await db.commit()
        with pytest.raises(LockLost):
            await lock.confirm()
        async with lock.session() as db:
            db.add(Mark(name="begun after", at=1))
            with pytest.raises(LockLost):
                await db.commit()
        assert await is_free(other)
    assert await marks(one) == []


async def test_a_slow_holder_keeps_its_lock_while_heartbeats_mingle_with_its_work(pair):
    one, other = pair
    async with try_lock(one, 5, lease=1) as lock, lock.session() as db:
        db.add(Mark(name="kept", at=1))
        await db.flush()
        await asyncio.sleep(1.2)  # a long git call
        await db.execute(text("SELECT pg_sleep(0.3)"))
        assert not await is_free(other)
        await db.commit()
    assert await marks(other) == ["kept"]


@pytest.mark.parametrize("in_transaction", [False, True])
async def test_the_server_takes_back_a_frozen_holders_lock_and_rows(pair, in_transaction):
    one, other = pair
    async with try_lock(one, 5, lease=1) as lock, lock.session() as db:
        if in_transaction:
            db.add(Mark(name="contested", at=1))
            await db.flush()
        time.sleep(1.3)  # nothing in this process runs
        async with try_lock(other, 5) as taken, taken.session() as theirs:
            theirs.add(Mark(name="contested", at=2))
            await theirs.commit()
        with pytest.raises(LockLost):
            await lock.confirm()


async def test_a_row_from_just_before_the_lock_was_lost_causes_no_other_error(pair, postgres):
    one, _ = pair
    async with try_lock(one, 5) as lock:
        async with lock.session() as db:
            db.add(mark := Mark(name="kept", at=1))
            await db.commit()
            await cut_locks(postgres)
            with pytest.raises(LockLost):
                await lock.confirm()
        async with lock.session() as later:
            later.add(mark)
            with pytest.raises(LockLost):
                await later.commit()


async def test_a_holder_frozen_in_the_middle_of_a_statement_is_ended_by_the_others(pair):
    one, other = pair
    async with one.engine.connect() as connection:
        driver = (await connection.get_raw_connection()).driver_connection
        await driver.execute("SELECT pg_advisory_lock(5); SET idle_session_timeout = '100ms'")
        await driver.prepare("SELECT 1")  # the server now waits for the rest, with no timeout
        listening = asyncio.create_task(listen(other, lambda: None, lease=0.3))
        await eventually(lambda: is_free(other))
        listening.cancel()
        await asyncio.wait([listening])
        await connection.invalidate()


async def test_a_replica_hears_of_deliveries_and_nudges_that_others_store(pair, postgres):
    one, other = pair
    heard = asyncio.Event()
    listening = asyncio.create_task(listen(other, heard.set))
    begun = """SELECT FROM pg_stat_activity WHERE datname = current_database()
               AND pid <> pg_backend_pid() AND query LIKE '%pg_terminate_backend%'"""
    await eventually(lambda: ask_server(begun, url=postgres))

    await Inbox(one).put("guid", "push", 1, b"{}", 1)
    await asyncio.wait_for(heard.wait(), 10)
    heard.clear()
    async with one.session() as db:
        request_cycle(db, 1, 1)
        await db.commit()
    await asyncio.wait_for(heard.wait(), 10)
    listening.cancel()
    await asyncio.wait([listening])


async def test_a_full_disk_is_the_servers_trouble_and_no_fault_of_the_step(pair):
    async with try_lock(pair[0], 5) as lock, lock.session() as db:
        with pytest.raises(OperationalError):
            await db.execute(text("DO $$ BEGIN RAISE disk_full; END $$"))
