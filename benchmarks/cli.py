"""How long the CLI takes beside importing its libraries, and with a long audit trail."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import text

from bot.commands.model import Merge
from bot.facts import User
from bot.lifecycle.entries import Checking, Queued
from bot.store.database import open_database
from bot.store.queue_tables import Entry
from bot.store.tables import Repo

ROUNDS = 5
QUEUED, MANY_QUEUED = 50, 500
TRUNKLINE = ["-c", "from bot.cli.main import run; run()"]
HELP_NEEDS = "typer, typer.rich_utils"
QUEUE_NEEDS = (
    "typer, rich.table, rich.console, markdown_it, msgspec, pydantic_settings, aiosqlite, "
    "sqlalchemy.orm, sqlalchemy.ext.asyncio"
)
READERS = ["queue", "show acme/app#7", "audit", "audit acme/app"]
# Ten rows to a PR, as in life.
TRAIL = """
    WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :rows)
    INSERT INTO audit (at, repo_id, number, actor, action, "commit", detail)
    SELECT :now - :rows + i, 1, 1 + i / 10, 'maintainer', 'merge accepted', hex(randomblob(20)),
        '`@trunkline merge`' FROM n
"""


async def fill(folder: Path, queued: int, audit_rows: int) -> Path:
    now = time.time()
    async with open_database(folder / "trunkline.sqlite") as database, database.session() as db:
        app = {"node_id": "R", "full_name": "acme/app", "private": False, "installation_id": 1}
        db.add(Repo(id=1, since=now, swept_through=now, **app))
        db.add_all(entry(number, now) for number in range(1, queued + 1))
        await db.execute(text(TRAIL), {"rows": audit_rows, "now": now})
        await db.commit()
    return folder


def entry(number: int, now: float) -> Entry:
    return Entry(
        repo_id=1,
        number=number,
        node_id=f"PR{number}",
        title=f"Make part {number} of the parser faster",
        branch="main",
        base="main",
        head=f"{number:040x}",
        commit=f"{number:040x}",
        stacked_on=(),
        ignored=frozenset(),
        commander=User(1, "maintainer"),
        options=Merge(),
        commanded_at=now - number,
        checks_since=now,
        phase=Queued() if number % 4 else Checking(),
        reason=f"Waiting for [`test`](https://ci.example/{number}).",
    )


def seconds(arguments: list[str], folder: Path) -> float:
    environment = {"PATH": os.environ["PATH"], "TRUNKLINE_DATA_DIR": str(folder)}
    command = [sys.executable, *arguments]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def ratio(ours: tuple[list[str], Path], baseline: tuple[list[str], Path]) -> float:
    """Best against best, in turns, so that a busy machine slows both alike."""
    pairs = [(seconds(*ours), seconds(*baseline)) for _ in range(ROUNDS)]
    return min(pair[0] for pair in pairs) / min(pair[1] for pair in pairs)


def measure() -> dict[str, float]:
    """Whole processes. Each figure is a multiple of its baseline's time."""
    with tempfile.TemporaryDirectory() as scratch:
        small = asyncio.run(fill(Path(scratch, "small"), QUEUED, 1000))
        long = asyncio.run(fill(Path(scratch, "long"), QUEUED, 1_000_000))
        busy = asyncio.run(fill(Path(scratch, "busy"), MANY_QUEUED, 1000))
        queue, imports = [*TRUNKLINE, "queue"], (["-c", f"import {QUEUE_NEEDS}"], small)
        readers = [[*TRUNKLINE, *command.split()] for command in READERS]
        return {
            "--help, to importing its libraries": ratio(
                ([*TRUNKLINE, "--help"], small), (["-c", f"import {HELP_NEEDS}"], small)
            ),
            f"queue of {QUEUED}, to importing its libraries": ratio((queue, small), imports),
            f"queue of {MANY_QUEUED}, to importing its libraries": ratio((queue, busy), imports),
            "a million audit rows, to a thousand (worst command)": max(
                ratio((command, long), (command, small)) for command in readers
            ),
        }


if __name__ == "__main__":
    for work, multiple in measure().items():
        print(f"{work}: {multiple:.2f}x")
