"""The life of a bare repository that is only a cache: made, shared, and wiped when damaged."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator, Container
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from bot.git.errors import GitError
from bot.git.process import Result, run_git

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_REMEMBERED = 2048
# Each phrase holds a space, which a branch name cannot. Network trouble does not count.
_DAMAGE = re.compile(
    r"^(?:fatal|error): (?!remote error|RPC failed|unable to access 'http).*(?:"
    r"\.lock': File exists|not a git repository|bad config|is corrupt|corrupt loose|is empty"
    r"|inflate: |unable to (?:un)?pack|(?:unable to|could not|failed to) (?:read|parse)(?! from r)"
    r"|bad (?:\w+ )?object|not a tree object|bad file|missing \w+ object|reference broken"
    r"|did not send all necessary|unresolved deltas|not a GIT packfile|does not match index"
    r"|index file|pack signature|line in .*packed-refs|collecting merge info failed)",
    re.IGNORECASE | re.MULTILINE,
)


def remember(memory: dict[_Key, _Value], key: _Key, value: _Value) -> None:
    """Add to a cache, dropping its oldest entry once it is full."""
    memory[key] = value
    if len(memory) > _REMEMBERED:
        del memory[next(iter(memory))]


class Repository:
    """The sole owner of a bare repository's folder. Any number of tasks may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.answers: dict[tuple[tuple[str, ...], bytes], Result] = {}
        self.headers: dict[str, tuple[str, tuple[str, ...]]] = {}  # Commit: tree and parents.
        self.complete: dict[str, None] = {}  # Commits whose whole history is here.
        self._hash = "sha1"
        self._damaged = False
        self._users = 0
        self._door = asyncio.Lock()
        self._idle = asyncio.Event()
        self._idle.set()

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """Hold off wiping and garbage collection. May be nested."""
        async with self._door:
            if self._damaged or not (self.path / "HEAD").exists():
                if self._users:
                    raise GitError("the mirror was lost while in use, and will be made again")
                await self._create()
            self._users += 1
            self._idle.clear()
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                self._idle.set()

    async def run(
        self,
        *arguments: str,
        feed: bytes = b"",
        max_bytes: int | None = None,
        ok: Container[int] = (0,),
    ) -> Result:
        async with self.in_use():
            result = await run_git(self.path, arguments, feed=feed, max_bytes=max_bytes)
            # Git can shrug off an unreadable object and give a wrong answer.
            if result.status not in ok or _DAMAGE.search(result.errors):
                raise self.failure(arguments[0], result)
            return result

    async def ask(self, *arguments: str, feed: bytes = b"", ok: Container[int] = (0,)) -> Result:
        """Run a command whose answer never changes."""
        async with self.in_use():
            key = arguments, feed
            result = self.answers.get(key) or await self.run(*arguments, feed=feed, ok=ok)
            if len(result.output) + len(feed) < 4096:
                remember(self.answers, key, result)
            return result

    async def collect_garbage(self, *options: str) -> None:
        """Run `git gc` once the repository is idle, and keep other users out meanwhile."""
        while True:
            await self._idle.wait()
            async with self._door:
                if not self._users:
                    self._forget()
                    result = await run_git(self.path, ["gc", "--quiet", *options])
                    if result.status:
                        raise self.failure("gc", result)
                    return

    def failure(self, command: str, result: Result) -> GitError:
        """The error for a failed command. Signs of damage mark the folder for wiping."""
        self._forget()
        if _DAMAGE.search(result.errors):
            self.discard()
        return GitError(f"git {command} failed ({result.status}): {result.errors.strip()[-2000:]}")

    def discard(self, hash_name: str | None = None) -> None:
        """Start again from nothing at the next use."""
        self._damaged = True
        self._hash = hash_name or self._hash

    def _forget(self) -> None:
        self.answers.clear()
        self.headers.clear()
        self.complete.clear()

    async def _create(self) -> None:
        self._damaged = True  # Until it is whole, in case this task is cancelled.
        self._forget()
        await asyncio.to_thread(shutil.rmtree, self.path, ignore_errors=True)
        options = ["--bare", "--quiet", "--template=", f"--object-format={self._hash}"]
        result = await run_git(self.path, ["init", *options, str(self.path)])
        if result.status:
            raise self.failure("init", result)
        self._damaged = False
