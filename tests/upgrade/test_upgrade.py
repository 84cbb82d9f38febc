"""Merges that an earlier release left half done are finished after the upgrade.

The rows in `releases/COMMIT.json` are those that the release at that commit wrote to SQLite when
`record.py` ran it through `stories.py`. The file also holds its writes to GitHub. A test plays the
story again with those writes, so that the sandbox is as the release left it, and loads the rows
into that release's tables. Only the sandbox's ids and commits are changed in them.
"""

import pytest

from tests.either_database import database_settings
from tests.harness import Bot, Clock, Team
from tests.store.test_migrations import connected
from tests.upgrade import recordings, stories

__all__ = ["database_settings"]
pytestmark = pytest.mark.long


@pytest.fixture
def clock():
    clock = Clock()
    clock.now = stories.START
    return clock


@pytest.mark.parametrize("name", stories.STORIES)
@pytest.mark.parametrize("release", sorted(it.stem for it in recordings.FOLDER.glob("*.json")))
@pytest.mark.usefixtures("internal_errors")
async def test_a_half_done_merge_is_finished(github, repo, clock, database_settings, release, name):
    recording = recordings.load(release)[name]
    _, table, column = stories.STORIES[name]
    assert any(row.get(column) for row in recording["rows"][table])

    team = Team(repo, recordings.Playback(github, clock, recording))
    prs = await stories.begin(team, name)
    rows = team.bot.translate(recording["rows"])
    (github.folder / "bot").mkdir()
    location = database_settings.get("database_url", github.folder / "bot/trunkline.sqlite")
    async with connected(location) as connection:
        await connection.run_sync(recordings.restore, recording["revision"], rows)

    team.bot = Bot(github, clock, **database_settings)
    try:
        await stories.finish(team, prs)
    finally:
        await team.bot.kill()
