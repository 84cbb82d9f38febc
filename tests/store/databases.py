"""Fixtures that give a test a database of its own. PostgreSQL needs TEST_POSTGRES_URL."""

import asyncio
import os
import secrets
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import asyncpg
import pytest

from bot.store.database import open_database

SERVER = os.environ.get("TEST_POSTGRES_URL")


async def ask_server(statement, *arguments, url=SERVER):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetch(statement, *arguments)
    finally:
        await connection.close()


@asynccontextmanager
async def scratch_database():
    if not SERVER:
        pytest.skip("TEST_POSTGRES_URL is not set; .ci/postgres starts a server")
    name = f"test_{secrets.token_hex(6)}"
    await ask_server(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(SERVER)._replace(path=f"/{name}").geturl()
    finally:
        await ask_server(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
async def postgres():
    async with scratch_database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
async def location(request, tmp_path):
    if request.param == "sqlite":
        yield tmp_path / "store.sqlite"
    else:
        async with scratch_database() as url:
            yield url


@pytest.fixture
async def database(location):
    async with open_database(location) as opened:
        yield opened


async def cut_locks(url):
    """Do to each lock's connection what the server does to a frozen replica's."""
    await ask_server(
        """SELECT pg_terminate_backend(pid, 5000) FROM pg_locks JOIN pg_stat_activity USING (pid)
           WHERE locktype = 'advisory' AND datname = current_database()""",
        url=url,
    )


async def eventually(check):
    async with asyncio.timeout(30):
        while not await check():
            await asyncio.sleep(0.02)
