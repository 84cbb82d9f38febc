"""What the planner is shown, and what it may answer. Times are minutes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

RunState = Literal["running", "passed", "failed", "cancelled"]


@dataclass(frozen=True, slots=True)
class Change:
    """A PR that may be tested. A PR that is queued again has a new id."""

    id: int
    since: float
    priority: int = 0
    after: frozenset[int] = frozenset()  # waiting changes that must land before it, or with it
    conflicts: frozenset[int] = frozenset()  # waiting changes that git cannot merge with it
    is_ready: bool = True  # its own checks have passed; until then it gets no verdict


@dataclass(frozen=True, slots=True)
class Run:
    """One CI run, on the trunk as it stood plus `changes`. With none, it tests the trunk."""

    id: int  # grows with the time of starting
    changes: tuple[int, ...]
    started: float
    trunk: int  # how many moves the trunk had made when the run started
    holds: bool  # landing it now would leave the trunk with exactly the tree that it tested
    state: RunState = "running"
    ended: float | None = None
    passed: tuple[tuple[str, float], ...] = ()  # each job that passed so far, and when
    failed: tuple[str, ...] = ()  # a run ends, and frees its slot, at its first failures


@dataclass(frozen=True, slots=True)
class Limits:
    slots: int
    batch: int | None = None  # most changes in one landing
    may_test_trunk: bool = True


@dataclass(frozen=True, slots=True)
class Queue:
    """A queue at one moment. `runs` are those going, recent, or containing a waiting change."""

    now: float
    limits: Limits
    waiting: tuple[Change, ...]  # oldest first
    runs: tuple[Run, ...]  # oldest first
    trunk: int  # how many moves the trunk has made: landings and outside pushes
    landed_at: dict[int, int]  # for changes in `runs` that landed: `trunk` just after
    outside_push: int = 0  # `trunk` just after the last move to a tree that no run had passed


@dataclass(frozen=True, slots=True)
class Start:
    changes: tuple[int, ...]  # in the order in which they are to be merged


@dataclass(frozen=True, slots=True)
class Cancel:
    run: int


@dataclass(frozen=True, slots=True)
class Land:
    run: int


@dataclass(frozen=True, slots=True)
class Eject:
    change: int
    job: str
    evidence: tuple[int, ...]  # the failed runs that prove it


Step = Start | Cancel | Land | Eject


@dataclass(frozen=True, slots=True)
class Plan:
    """The steps to take now. The caller asks again if there were any, or at `wake_at`."""

    steps: tuple[Step, ...] = ()
    wake_at: float | None = None
    red_trunk: str | None = None  # the job that fails on the trunk itself
