"""The life cycle of a run. `on_run` decides every change of phase, and does no I/O."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from bot.lifecycle.retry import Failure, Retry, after_failure
from bot.planner.model import RunState

MAX_REFUSALS = 3  # of its PR; a new branch can be unknown for a moment
Result = Literal["passed", "failed", "cancelled"]


class _Phase(Struct, frozen=True, tag_field="phase", tag=str.lower):
    """Phases are stored as JSON, so their names and fields change only with a migration."""


class Pushing(_Phase, frozen=True):
    """The candidate is built, and its branch is not known to exist."""


class Opening(_Phase, frozen=True):
    """Its trigger asks for a PR, which is not open yet."""

    retry: Retry | None = None
    refusals: int = 0


class Testing(_Phase, frozen=True):
    """CI has it."""

    retry: Retry | None = None  # while its checks cannot be read


class Finished(_Phase, frozen=True):
    result: Result
    was_pushed: bool = True


RunPhase = Pushing | Opening | Testing | Finished


def state_of(phase: RunPhase) -> RunState:
    """The coarse state that the planner and users see, and queries select."""
    return phase.result if isinstance(phase, Finished) else "running"


def retry_of(phase: RunPhase) -> Retry | None:
    return phase.retry if isinstance(phase, Opening | Testing) else None


def was_pushed(phase: RunPhase) -> bool:
    return phase.was_pushed if isinstance(phase, Finished) else not isinstance(phase, Pushing)


@dataclass(frozen=True, slots=True)
class Triggered:
    """Its branch was pushed, or its trigger was changed for the next one."""

    needs_pull: bool


class PullOpened:
    pass


@dataclass(frozen=True, slots=True)
class PullRefused:
    failure: Failure


@dataclass(frozen=True, slots=True)
class CallFailed:
    failure: Failure


class StillRunning:
    """A reading shows unfinished checks. They may have been rerun since it passed."""


@dataclass(frozen=True, slots=True)
class Finish:
    result: Result


RunEvent = Triggered | PullOpened | PullRefused | CallFailed | StillRunning | Finish


def on_run(phase: RunPhase, event: RunEvent, now: float) -> RunPhase:
    """Give the next phase. An event that does not fit is ignored."""
    match phase, event:
        case Pushing() | Testing(), Triggered(needs_pull):
            return Opening() if needs_pull else Testing()
        case Opening(), PullOpened():
            return Testing()
        case Opening(retry, refusals), PullRefused(failure):
            if refusals + 1 >= MAX_REFUSALS:
                return Finished("cancelled")
            return Opening(after_failure(retry, failure, now), refusals + 1)
        case Opening(retry, refusals), CallFailed(failure):
            return Opening(after_failure(retry, failure, now), refusals)
        case Testing(retry), CallFailed(failure):
            return Testing(after_failure(retry, failure, now))
        case Testing() | Finished("passed"), StillRunning():
            return Testing()
        case Pushing() | Opening() | Testing() | Finished("passed"), Finish(result):
            return Finished(result, was_pushed(phase))
    return phase
