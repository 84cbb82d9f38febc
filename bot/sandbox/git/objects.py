"""The objects of a repository and its forks. All are kept loose, so reading needs no process."""

import hashlib
import os
import subprocess
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

ZERO = "0" * 40
FOLDER, FILE, SUBMODULE = "40000", "100644", "160000"
Entry = tuple[str, str]  # mode, object id


@dataclass(frozen=True)
class Signature:
    name: str
    email: str
    time: int

    def __str__(self) -> str:
        return f"{self.name} <{self.email}> {self.time} +0000"

    @classmethod
    def parse(cls, line: str) -> "Signature":
        name, _, rest = line.partition("<")
        email, _, when = rest.partition(">")
        return cls(name.strip(), email, int(when.split()[0]))


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: tuple[str, ...]
    author: Signature
    committer: Signature
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


def readable(path: str) -> str:
    """A path as JSON can carry it. Git takes any bytes."""
    return os.fsencode(path).decode(errors="replace")


def git_env(**more: str) -> dict[str, str]:
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        **more,
    }


def init_bare(folder: Path) -> None:
    (folder / "refs").mkdir(parents=True, exist_ok=True)
    (folder / "objects").mkdir(exist_ok=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    (folder / "config").write_text(
        "[core]\nbare = true\nfsync = none\n[pack]\nthreads = 1\n"
        "[uploadpack]\nallowReachableSHA1InWant = true\nallowFilter = true\n"
    )


class Objects:
    def __init__(self, folder: Path) -> None:
        init_bare(folder)
        self.folder = folder
        self.signed: set[str] = set()
        self._commits: dict[str, Commit] = {}
        self._trees: dict[str, dict[str, Entry]] = {}

    def git(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        env = git_env(GIT_DIR=str(self.folder))
        return subprocess.run(["git", *args], input=stdin, capture_output=True, env=env)

    def _path(self, sha: str) -> Path:
        return self.folder.joinpath("objects", sha[:2], sha[2:])

    def expand(self, prefix: str) -> str | None:
        """The one object whose id starts with these hexadecimal digits."""
        if prefix in self._commits:
            return prefix
        if not 4 <= len(prefix) <= len(ZERO) or prefix.strip("0123456789abcdef"):
            return None
        matches = list(self.folder.joinpath("objects", prefix[:2]).glob(prefix[2:] + "*"))
        return prefix[:2] + matches[0].name if len(matches) == 1 else None

    def kind(self, sha: str) -> str | None:
        if sha in self._commits:
            return "commit"
        return self.read(sha)[0] if self.expand(sha) == sha else None

    def read(self, sha: str) -> tuple[str, bytes]:
        header, _, data = zlib.decompress(self._path(sha).read_bytes()).partition(b"\0")
        return header.split()[0].decode(), data

    def write(self, kind: str, data: bytes) -> str:
        raw = b"%s %d\0%s" % (kind.encode(), len(data), data)
        sha = hashlib.sha1(raw).hexdigest()
        path = self._path(sha)
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(zlib.compress(raw, 1))
        return sha

    def commit(self, sha: str) -> Commit:
        if sha not in self._commits:
            head, _, message = self.read(sha)[1].decode(errors="replace").partition("\n\n")
            lines = [line.partition(" ")[::2] for line in head.split("\n")]
            fields = dict(lines)
            self._commits[sha] = Commit(
                sha,
                fields["tree"],
                tuple(value for key, value in lines if key == "parent"),
                Signature.parse(fields["author"]),
                Signature.parse(fields["committer"]),
                message.rstrip("\n"),
            )
        return self._commits[sha]

    def write_commit(
        self, tree: str, parents: Iterable[str], author: Signature, committer: Signature, text: str
    ) -> str:
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        lines += [f"author {author}", f"committer {committer}", "", text.rstrip("\n"), ""]
        return self.write("commit", "\n".join(lines).encode(errors="surrogateescape"))

    def tree(self, sha: str | None) -> dict[str, Entry]:
        if sha is None:
            return {}
        if sha not in self._trees:
            data, entries, at = self.read(sha)[1], {}, 0
            while at < len(data):
                end = data.index(b"\0", at)
                mode, _, name = os.fsdecode(data[at:end]).partition(" ")
                at = end + 21
                entries[name] = mode.lstrip("0"), data[end + 1 : at].hex()
            self._trees[sha] = entries
        return self._trees[sha]

    def entry(self, commit: str, path: str) -> Entry | None:
        entry: Entry | None = FOLDER, self.commit(commit).tree
        for name in filter(None, path.split("/")):
            entry = self.tree(entry[1]).get(name) if entry and entry[0] == FOLDER else None
        return entry

    def text(self, commit: str, path: str) -> str | None:
        entry = self.entry(commit, path)
        if entry is None or entry[0] in (FOLDER, SUBMODULE):
            return None
        return self.read(entry[1])[1].decode(errors="replace")

    def edit_tree(self, tree: str | None, edits: Mapping[str, Entry | None]) -> str:
        """The tree with these paths set, or removed where the entry is None."""
        entries = dict(self.tree(tree))
        below: dict[str, dict[str, Entry | None]] = {}
        for path, entry in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                below.setdefault(name, {})[rest] = entry
            elif entry:
                entries[name] = entry
            else:
                entries.pop(name, None)
        for name, inner in below.items():
            mode, old = entries.pop(name, (FILE, ZERO))
            new = self.edit_tree(old if mode == FOLDER else None, inner)
            if self.tree(new):
                entries[name] = FOLDER, new
        order = sorted(entries, key=lambda n: os.fsencode(n + "/" * (entries[n][0] == FOLDER)))
        rows = (os.fsencode(f"{entries[n][0]} {n}\0") + bytes.fromhex(entries[n][1]) for n in order)
        return self.write("tree", b"".join(rows))
