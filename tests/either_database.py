"""Runs a story on SQLite and, among the long tests, on PostgreSQL too."""

import pytest

from tests.store.databases import scratch_database


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.long)])
async def database_settings(request):
    if request.param == "sqlite":
        yield {}
    else:
        async with scratch_database() as url:
            yield {"database_url": url}
