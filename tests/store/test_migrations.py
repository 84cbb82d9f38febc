"""Databases of any age are brought up to date with their rows, or refused untouched."""

from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest
from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, select, text

from bot.sandbox import free_port
from bot.store.database import HEAD, StoreError, make_engine, open_database
from bot.store.migrate import alembic_config

SCRIPTS = ScriptDirectory.from_config(alembic_config(None))
SAMPLES = {int: 7, float: 1_800_000_000.25, str: "naïve 🎉", bytes: b"\0\xff", bool: True}


@asynccontextmanager
async def connected(location):
    engine = make_engine(location)
    try:
        async with engine.begin() as connection:
            yield connection
    finally:
        await engine.dispose()


def tables(connection):
    found = MetaData()
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def contents(connection):
    return {t.name: connection.execute(select(t)).mappings().all() for t in tables(connection)}


def populate(connection, revision):
    command.upgrade(alembic_config(connection), revision)
    for table in tables(connection):
        connection.execute(table.insert(), {c.name: SAMPLES[c.type.python_type] for c in table.c})
    return contents(connection)


@pytest.mark.parametrize("revision", [script.revision for script in SCRIPTS.walk_revisions()])
async def test_a_populated_database_is_upgraded_to_match_the_models(location, revision):
    async with connected(location) as connection:
        before = await connection.run_sync(populate, revision)

    async with open_database(location) as database, database.engine.connect() as connection:
        after = await connection.run_sync(contents)
        await connection.run_sync(lambda link: command.check(alembic_config(link)))

    assert {"entries", "requests", "audit"} <= before.keys() & after.keys()
    for name in before.keys() & after.keys():
        (old,), (new,) = before[name], after[name]
        assert all(old[column] == new[column] for column in old.keys() & new.keys()), name


async def test_housekeeping_that_was_due_is_still_due_after_an_upgrade(location):
    async with connected(location) as connection:
        await connection.run_sync(populate, "0003")
        await connection.execute(text("UPDATE errands SET lane = 'chores', kind = 'chores'"))
        await connection.execute(text("UPDATE notes SET lane = 'chores'"))

    async with open_database(location) as database, database.engine.connect() as connection:
        after = await connection.run_sync(contents)

    (task,), (comment,) = after["tasks"], after["outbox"]
    assert task["lane"] == task["kind"] == comment["lane"] == "housekeeping"
    assert len(after["housekeeping_states"]) == len(after["housekeeping_sources"]) == 1


def test_the_head_is_the_newest_migration_and_revisions_sort_by_age():
    revisions = [script.revision for script in SCRIPTS.walk_revisions()]
    assert SCRIPTS.get_heads() == [HEAD]
    assert revisions == sorted(revisions, reverse=True)


@pytest.mark.parametrize(("revision", "said"), [("9999", "newer release"), ("0000", "untouched")])
async def test_a_database_of_an_unknown_release_is_refused_untouched(location, revision, said):
    async with connected(location) as connection:
        await connection.execute(text("CREATE TABLE alembic_version (version_num text)"))
        await connection.execute(text(f"INSERT INTO alembic_version VALUES ('{revision}')"))

    with pytest.raises(StoreError, match=said):
        async with open_database(location):
            pass

    async with connected(location) as connection:
        assert await connection.run_sync(contents) == {}
        assert await connection.scalar(text("SELECT * FROM alembic_version")) == revision


async def test_a_reader_creates_no_tables(location):
    with pytest.raises(StoreError, match="trunkline db upgrade"):
        async with open_database(location, upgrade=False):
            pass
    async with connected(location) as connection:
        assert await connection.run_sync(contents) == {}


async def why_refused(location):
    with pytest.raises(StoreError) as refusal:
        async with open_database(location):
            pass
    return str(refusal.value)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("mysql://bot:hunter2@127.0.0.1:{port}/bot", "must look like"),
        ("bot:hunter2", "must look like"),
        ("postgresql://bot:hunter2@127.0.0.1:port/bot", "malformed"),
        ("postgresql://127.0.0.1:hunter2/x@127.0.0.1:{port}/bot", "Percent-encode"),
        ("postgresql://bot:x@hunter2@127.0.0.1:{port}/bot", "Percent-encode"),
        (" Postgres://bot:hunter2@127.0.0.1:{port}/bot?sslmode=disable\n", "127.0.0.1"),
    ],
)
async def test_a_bad_url_is_explained_without_its_password(url, said):
    why = await why_refused(url.format(port=free_port()))
    assert said in why
    assert "hunter2" not in why


async def test_a_wrong_password_or_name_is_explained(postgres):
    parts = urlsplit(postgres)
    assert '"absent" does not exist' in await why_refused(parts._replace(path="/absent").geturl())
    stranger = parts._replace(netloc=f"nobody:hunter2@{parts.hostname}:{parts.port}").geturl()
    why = await why_refused(stranger)
    assert "nobody" in why
    assert "hunter2" not in why


async def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("aiosqlite.sqlite_version_info", (3, 31, 1))
    assert "SQLite 3.35 or later" in await why_refused(tmp_path / "store.sqlite")


async def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    path = tmp_path / "store.sqlite"
    path.write_text("notes " * 100)
    assert f"{path} cannot be opened: file is not a database" in await why_refused(path)
    assert path.read_text() == "notes " * 100
