import pytest_asyncio

from tests.promises.stage import Stage


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def stage(empty_database):
    stage = Stage(empty_database)
    yield stage
    await stage.close()
