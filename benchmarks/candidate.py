"""How much faster a candidate is built in a mirror than by `git merge` in a work tree."""

import asyncio
import os
import subprocess
import tempfile
import time
from pathlib import Path

from bot.git.build import Built, Change, apply
from bot.git.mirror import Mirror
from bot.git.model import Identity

FILES = 20_000
PULL_REQUESTS = 50
BOT = Identity("Trunkline", "bot@example.com")


def git(folder: Path, *arguments: str, feed: str | None = None) -> str:
    settings = ["-c", f"user.name={BOT.name}", "-c", f"user.email={BOT.email}", "-c", "gc.auto=0"]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", *settings, *arguments]
    return subprocess.check_output(command, cwd=folder, env=environment, input=feed, text=True)


def commit(branch: str, files: range, edited_line: int | None = None) -> str:
    """A commit in the format of `git fast-import`."""
    parts = [f"commit refs/heads/{branch}\ncommitter A <a@example.com> 1700000000 +0000\ndata 0\n"]
    if edited_line is not None:
        parts.append("from refs/heads/root\n")
    for n in files:
        text = "".join(f"value_{n}_{line} = {line == edited_line}\n" for line in range(30))
        parts.append(f"M 100644 inline p{n % 40}/m{n % 1000}/f{n}.py\ndata {len(text)}\n{text}\n")
    return "".join(parts)


def create(folder: Path) -> tuple[str, list[str]]:
    """Each PR edits five files, one of which the trunk has also edited since."""
    branches = [f"pr{n}" for n in range(PULL_REQUESTS)]
    history = [commit("root", range(FILES)), commit("main", range(PULL_REQUESTS), 0)]
    history += [commit(name, range(n, FILES, 4007), 20) for n, name in enumerate(branches)]
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "fast-import", "--quiet", feed="".join(history))
    git(folder, "reset", "--quiet", "--hard")
    trunk, *heads = git(folder, "rev-parse", "main", *branches).split()
    return trunk, heads


async def in_mirror(path: Path, origin: Path, trunk: str, heads: list[str]) -> tuple[float, str]:
    async def token() -> str:
        return "unused"

    mirror = Mirror(path, str(origin), token)
    await mirror.ensure(trunk, *heads)
    changes = [Change(n, head, f"Merge #{n}", BOT, "merge") for n, head in enumerate(heads)]
    start = time.perf_counter()
    built = await apply(mirror, trunk, changes, BOT)
    assert isinstance(built, Built)
    return time.perf_counter() - start, built.tree


def in_work_tree(folder: Path, heads: list[str]) -> tuple[float, str]:
    git(folder, "status")  # A warm index, as a long-lived clone has.
    start = time.perf_counter()
    for head in heads:
        git(folder, "merge", "--quiet", "--no-ff", "-m", "Merge", head)
    return time.perf_counter() - start, git(folder, "write-tree").strip()


def measure() -> float:
    """The speed-up. Neither fetching nor the first checkout is timed."""
    with tempfile.TemporaryDirectory() as scratch:
        origin = Path(scratch, "origin")
        origin.mkdir()
        trunk, heads = create(origin)
        ours, tree = asyncio.run(in_mirror(Path(scratch, "mirror"), origin, trunk, heads))
        baseline, expected = in_work_tree(origin, heads)
    assert tree == expected, "the two ways gave different trees"
    return baseline / ours


if __name__ == "__main__":
    print(f"{PULL_REQUESTS} PRs, {FILES:,} files: {measure():.1f}x work-tree git merge")
