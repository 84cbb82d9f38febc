"""Ancestry, differences and merges. Git itself does every merge that is no fast-forward."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bot.sandbox.git.objects import FOLDER, Commit, Entry, Objects

OURS, THEIRS = 1, 2


@dataclass(frozen=True)
class Change:
    path: str
    old: Entry | None
    new: Entry | None


class History(Objects):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._depths: dict[str, int] = {}
        self._merges: dict[tuple[str, str], str | None] = {}

    def _depth(self, sha: str) -> int:
        stack = [] if sha in self._depths else [sha]
        while stack:
            parents = self.commit(stack[-1]).parents
            if unknown := [parent for parent in parents if parent not in self._depths]:
                stack += unknown
            else:
                self._depths[stack.pop()] = 1 + max(
                    map(self._depths.__getitem__, parents), default=0
                )
        return self._depths[sha]

    def _walk(self, ours: str, theirs: Iterable[str]) -> Iterator[tuple[str, int]]:
        """Commits, children first, with the sides that reach them, while any is ours alone."""
        sides = dict.fromkeys(theirs, THEIRS)
        sides[ours] = sides.get(ours, 0) | OURS
        heap = sorted((-self._depth(sha), sha) for sha in sides)
        ours_alone = int(sides[ours] == OURS)
        while ours_alone:
            sha = heapq.heappop(heap)[1]
            ours_alone -= sides[sha] == OURS
            yield sha, sides[sha]
            for parent in self.commit(sha).parents:
                before = sides.get(parent, 0)
                if not before:
                    heapq.heappush(heap, (-self._depth(parent), parent))
                sides[parent] = before | sides[sha]
                ours_alone += (sides[parent] == OURS) - (before == OURS)
        yield from ((sha, sides[sha]) for _, sha in sorted(heap))

    def commits(self, head: str, excluding: Iterable[str] = ()) -> list[Commit]:
        """What `head` reaches and the others do not, oldest first."""
        return [self.commit(sha) for sha, side in self._walk(head, excluding) if side == OURS][::-1]

    def contains(self, tip: str, sha: str) -> bool:
        return next(self._only(sha, tip), None) is None

    def _only(self, head: str, other: str) -> Iterator[str]:
        return (sha for sha, side in self._walk(head, [other]) if side == OURS)

    def merge_base(self, one: str, other: str) -> str | None:
        if self.contains(other, one):
            return one
        own = set(self._only(one, other))
        edge = {parent for sha in own for parent in self.commit(sha).parents} - own
        return max(sorted(edge), key=self._depth, default=None)

    def diff(self, old: str | None, new: str) -> list[Change]:
        """The files that differ between two commits."""
        changes = self._diff(old and self.commit(old).tree, self.commit(new).tree, "")
        return sorted(changes, key=lambda change: change.path)

    def files(self, commit: str) -> dict[str, str]:
        return {it.path: self.text(commit, it.path) or "" for it in self.diff(None, commit)}

    def proposed(self, base: str, head: str) -> list[Change]:
        return self.diff(self.merge_base(head, base), head)

    def _diff(self, old: str | None, new: str | None, prefix: str) -> Iterator[Change]:
        before, after = self.tree(old), self.tree(new)
        for name in {name for name, _ in before.items() ^ after.items()}:
            pair = before.get(name), after.get(name)
            files = [entry if entry and entry[0] != FOLDER else None for entry in pair]
            folders = [entry[1] if entry and entry[0] == FOLDER else None for entry in pair]
            if any(files):
                yield Change(prefix + name, files[0], files[1])
            if any(folders):
                yield from self._diff(folders[0], folders[1], f"{prefix}{name}/")

    def merged_tree(self, base: str, head: str) -> str | None:
        """The tree of the merge, or None if the two conflict."""
        if self.contains(head, base):
            return self.commit(head).tree
        if (base, head) not in self._merges:
            done = self.git("merge-tree", "--write-tree", "--no-messages", base, head)
            self._merges[base, head] = None if done.returncode else done.stdout.decode().strip()
        return self._merges[base, head]

    def picked_tree(self, onto: str, commit: Commit) -> str | None:
        """The tree of a cherry-pick: a merge whose base is made to be the commit's parent."""
        tree = self.commit(onto).tree
        if tree == self.commit(commit.parents[0]).tree:
            return commit.tree
        side = self.write_commit(tree, commit.parents[:1], commit.author, commit.author, "pick")
        return self.merged_tree(side, commit.sha)
