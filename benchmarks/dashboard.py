"""How much slower the dashboard is with a million audit rows than with a thousand."""

import asyncio
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

from cli import entry
from sqlalchemy import text

from bot.store.database import Database, open_database
from bot.store.reports import Scope
from bot.store.tables import Repo
from bot.web.metrics import Metrics
from bot.web.pages import Pages

SMALL, LARGE = 1000, 1_000_000
QUEUED, EVENTS_EACH, ROUNDS = 20, 10, 30
NOW = 1_800_000_000.0
STRANGER = Scope(private=False)

# PR 1 has the oldest rows, which a scan from the newest would find last.
AUDIT = text("""
    WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :rows)
    INSERT INTO audit (at, repo_id, number, actor, action, detail)
    SELECT :now - :rows + i, 1, 1 + i / :each, 'maintainer', 'status done', 'Row `' || i || '`.'
    FROM n
""")


async def fill(database: Database, rows: int) -> None:
    async with database.session() as db:
        served = {"installation_id": 1, "since": NOW, "swept_through": NOW}
        db.add(Repo(id=1, node_id="R", full_name="demo/app", private=False, **served))
        db.add_all(entry(number, NOW) for number in range(1, QUEUED + 1))
        await db.execute(AUDIT, {"rows": rows, "now": NOW, "each": EVENTS_EACH})
        await db.commit()


async def load(pages: Pages, metrics: Metrics) -> float:
    """Each kind of page is made anew: the server's copies play no part."""
    start = time.perf_counter()
    queue = await pages.overview(STRANGER)
    pull = await pages.pull(STRANGER, "demo/app", 1)
    numbers = await metrics.page(STRANGER)
    seconds = time.perf_counter() - start
    assert queue.body.count(b"Make part ") == QUEUED and b"demo/app" in numbers.body
    assert pull.body.count(b"Row ") == EVENTS_EACH
    return seconds


async def best_times(folder: Path) -> list[float]:
    async with AsyncExitStack() as stack:
        sites = []
        for rows in SMALL, LARGE:
            database = await stack.enter_async_context(open_database(folder / f"{rows}.sqlite"))
            await fill(database, rows)
            pages = Pages(database, lambda: NOW, "https://github.com", has_token=False)
            sites.append((pages, Metrics(database, lambda: NOW)))
        rounds = [[await load(*site) for site in sites] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def measure() -> float:
    """The slow-down, from the best of alternating rounds."""
    with tempfile.TemporaryDirectory() as scratch:
        small, large = asyncio.run(best_times(Path(scratch)))
    return large / small


if __name__ == "__main__":
    print(f"{LARGE:,} audit rows: {measure():.2f}x the time of {SMALL:,}")
