"""Plain values that go into and come out of the git layer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Identity:
    """An author or committer. `when` is raw ("1700000000 +0100") or ISO 8601; None is now."""

    name: str
    email: str
    when: str | None = None


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    author: Identity
    message: str


@dataclass(frozen=True)
class RefUpdate:
    """Move a full ref from `expected` to `commit`. None stands for "does not exist"."""

    ref: str
    commit: str | None
    expected: str | None


@dataclass(frozen=True)
class Conflict:
    """A failed merge. `change` is 0 outside a candidate; unrelated histories have no files."""

    change: int
    files: tuple[str, ...]
