"""Reads commits and files that are already in the mirror."""

import io

from bot.git.errors import GitError, NotFetched
from bot.git.formats import decode, fields, object_id
from bot.git.model import Commit, Identity
from bot.git.repository import Repository, remember

_LOG_FIELDS = ("%H", "%T", "%P", "%an", "%ae", "%ad", "%B")


class History(Repository):
    """Reads a mirror by full commit ids. One that has not been fetched raises NotFetched."""

    async def load(self, *commits: str) -> None:
        """Read the trees and parents of many commits with one process."""
        async with self.in_use():
            if unknown := {object_id(sha) for sha in commits if sha not in self.headers}:
                found = await self.log("--no-walk", "--ignore-missing", *unknown)
                if missing := unknown - {commit.sha for commit in found}:
                    self.complete.clear()
                    raise NotFetched(f"the mirror does not hold {', '.join(sorted(missing))}")

    async def log(self, *selection: str) -> tuple[Commit, ...]:
        layout = "--format=" + "%x00".join(_LOG_FIELDS)
        result = await self.run("log", "-z", "--date=raw", layout, *selection, "--")
        values = [iter(fields(result.output))] * len(_LOG_FIELDS)
        commits = []
        for sha, tree, parent_list, name, email, when, message in zip(*values, strict=True):
            parents = tuple(parent_list.split())
            remember(self.headers, sha, (tree, parents))
            commits.append(Commit(sha, parents, Identity(name, email, when or None), message))
        return tuple(commits)

    async def tree(self, commit: str) -> str:
        await self.load(commit)
        return self.headers[commit][0]

    async def parents(self, commit: str) -> tuple[str, ...]:
        await self.load(commit)
        return self.headers[commit][1]

    async def commit(self, sha: str) -> Commit:
        await self.load(sha)
        return (await self.log("--no-walk", sha))[0]

    async def commits(self, base: str, head: str) -> tuple[Commit, ...]:
        """The commits of base..head, oldest first."""
        await self.load(base, head)
        return await self.log("--topo-order", "--reverse", f"{base}..{head}")

    async def merge_bases(self, a: str, b: str) -> tuple[str, ...]:
        await self.load(a, b)
        if a == b or a in await self.parents(b):
            return (a,)
        return tuple(
            decode((await self.ask("merge-base", "--all", a, b, ok=(0, 1))).output).split()
        )

    async def merge_base(self, a: str, b: str) -> str | None:
        return next(iter(await self.merge_bases(a, b)), None)

    async def is_ancestor(self, a: str, b: str) -> bool:
        return await self.merge_base(a, b) == a

    async def committed_at(self, commit: str) -> float:
        return float((await self.run("log", "-1", "--format=%ct", commit)).output)

    async def contains(self, tip: str, commit: str) -> bool:
        """Like `is_ancestor`, for a commit that may never have been fetched."""
        try:
            return await self.is_ancestor(commit, tip)
        except NotFetched:  # it would have come with the tip
            return False

    async def changed_files(self, base: str, head: str) -> tuple[str, ...]:
        """What `head` changed since the merge base; all its files if there is none."""
        if start := await self.merge_base(base, head):
            return await self.differing_files(start, head)
        return tuple(fields((await self.ask("ls-tree", "-rz", "--name-only", head)).output))

    async def differing_files(self, a: str, b: str) -> tuple[str, ...]:
        """Compare two commits or trees. A rename shows under both names."""
        options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
        result = await self.ask("diff-tree", *options, object_id(a), object_id(b))
        return tuple(fields(result.output))

    async def read_file(self, commit: str, path: str, limit: int) -> bytes | None:
        """Read at most limit + 1 bytes. A symbolic link reads as the name that it points to."""
        if path.endswith("/") or not path:
            return None
        return (await self._read(commit, path, limit)).get(path)

    async def object_at(self, commit: str, path: str) -> str | None:
        """The id of a file or folder."""
        listing = await self.ask("ls-tree", "--object-only", await self.tree(commit), "--", path)
        return decode(listing.output).strip() or None

    async def read_folder(self, commit: str, folder: str, limit: int) -> dict[str, bytes]:
        """The files directly in a folder, by full path, each cut as in `read_file`."""
        return await self._read(commit, f"{folder.strip('/') or '.'}/", limit)

    async def _read(self, commit: str, path: str, limit: int) -> dict[str, bytes]:
        listing = await self.ask("ls-tree", "-z", "--long", await self.tree(commit), "--", path)
        files, small = {}, {}
        for entry in fields(listing.output):
            details, name = entry.split("\t", 1)
            _mode, kind, blob, size = details.split()
            if kind != "blob":
                continue
            if size.isdigit() and int(size) <= limit:
                small[name] = blob
            else:
                files[name] = (await self.run("cat-file", "blob", blob, max_bytes=limit + 1)).output
        if small:
            request = "".join(f"{blob}\n" for blob in small.values()).encode()
            reply = io.BytesIO((await self.run("cat-file", "--batch", feed=request)).output)
            for name in small:
                length = reply.readline().split()[-1]
                if not length.isdigit():
                    self.discard()
                    raise GitError("the mirror has lost a file, and will be made again")
                files[name] = reply.read(int(length) + 1)[:-1]
        return dict(sorted(files.items()))
