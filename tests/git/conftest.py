import pytest

from bot.git.mirror import Mirror
from tests.git.origin import Origin, token


@pytest.fixture
def origin(tmp_path):
    return Origin(tmp_path / "origin")


@pytest.fixture
def mirror(tmp_path, origin):
    return Mirror(tmp_path / "mirrors" / "1.git", str(origin.path), token)


@pytest.fixture
async def base(origin, mirror):
    """The fetched tip of `main`."""
    origin.commit("main", {"a": "1\n", "b": "1\n"})
    return await mirror.fetch_branch("main")
