"""The life cycle of an entry. `on_entry` decides every change of phase, and does no I/O."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from bot.gate import reasons as why
from bot.gate.reasons import Reason
from bot.gate.verdict import Verdict
from bot.lifecycle.retry import STEP_ASIDE_AFTER, Failure, Retry, after_failure, delay

SHOWS_WITHIN = 10  # seconds for which reads may lag behind a write
UPDATE_TIMEOUT = 60  # seconds after which an update that has not shown is asked for again
MAX_UPDATES = 3
# A landing is given up after this many attempts, spread over at least this many seconds.
MAX_REFUSALS = 5, 15  # GitHub can refuse for a moment what it has just come to allow
MAX_BASE_MODIFIED = 9, 180
MAX_UNANSWERED = 10, 1200
UPDATE = "update the PR from the trunk"
CHECK_WAITS = (
    why.ChecksPending,
    why.ChecksMissing,
    why.AwaitingApproval,
    why.QuietMinute,
    why.Rerunning,
)


class _Phase(Struct, frozen=True, tag_field="phase", tag=str.lower):
    """Phases are stored as JSON, so their names and fields change only with a migration."""


class Checking(_Phase, frozen=True):
    """The gate waits for something, usually the PR's own checks."""

    waits: tuple[str, ...] = ()  # the kinds of its reasons
    for_checks_only: bool = False


class Queued(_Phase, frozen=True):
    """The gate is content. The planner tests it, and says when it lands."""


class Updating(_Phase, frozen=True):
    """GitHub was asked to merge the trunk into the PR."""

    retry: Retry
    stage: Literal["sent", "refused", "due"] = "sent"  # due: it is to be asked again
    answers: int = 0
    is_failing: bool = False  # the last request got no answer


class Retargeting(_Phase, frozen=True):
    """GitHub was asked to change the base of a stacked PR to the trunk."""

    retry: Retry


class Landing(_Phase, frozen=True):
    """Its turn to land has come. It is in doubt while an attempt is unanswered."""

    retry: Retry | None = None
    refusals: int = 0
    unanswered: int = 0


class Unreadable(_Phase, frozen=True):
    """The PR cannot be read. It goes on where it was once it can."""

    retry: Retry
    was: Checking | Queued | Updating | Retargeting | Landing
    stands_aside: bool = False


class Ended(_Phase, frozen=True):
    how: Literal["landed", "failed", "cancelled"]


Readable = Checking | Queued | Updating | Retargeting | Landing
EntryPhase = Readable | Unreadable | Ended


def state_of(phase: EntryPhase) -> str:
    """The coarse state that users see and queries select: checking, queued, or how it ended."""
    match phase:
        case Ended(how):
            return how
        case Unreadable(was=was, stands_aside=False):
            return state_of(was)
        case Queued() | Retargeting() | Landing() | Updating(stage="due"):
            return "queued"
    return "checking"


def is_running_its_checks(phase: EntryPhase) -> bool:
    """Whether it waits only for checks that have started, none of which has failed."""
    running = {why.ChecksPending.__name__, why.QuietMinute.__name__}
    return isinstance(phase, Checking) and bool(phase.waits) and running.issuperset(phase.waits)


def is_settling(phase: EntryPhase) -> bool:
    """Whether its checks have passed, and it waits only to see that no more start."""
    return isinstance(phase, Checking) and phase.waits == (why.QuietMinute.__name__,)


def readable(phase: EntryPhase) -> Readable | Ended:
    """The phase, or the one that it goes back to once the PR can be read."""
    return phase.was if isinstance(phase, Unreadable) else phase


# Events


@dataclass(frozen=True, slots=True)
class Judged:
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class ChecksProgressed:
    """Webhooks show that the PR's checks have moved on, and are still not done."""

    waits: tuple[Reason, ...]


@dataclass(frozen=True, slots=True)
class ReadFailed:
    failure: Failure


class Doubted:
    """The queue has learnt something that the gate must judge it by."""


@dataclass(frozen=True, slots=True)
class UpdateAsked:
    reason: Reason


@dataclass(frozen=True, slots=True)
class UpdateAnswered:
    refusals: tuple[Reason, ...] = ()


@dataclass(frozen=True, slots=True)
class UpdateFailed:
    failure: Failure


class UpdateSeen:
    pass


@dataclass(frozen=True, slots=True)
class RetargetAsked:
    failure: Failure


class RetargetSeen:
    pass


class LandingBegun:
    pass


@dataclass(frozen=True, slots=True)
class LandingFailed:
    failure: Failure
    how: Literal["refused", "base modified", "unanswered", "postponed", "not sent"]
    what: str = "land the PR"
    is_alone: bool = True  # no other PR was to land with it, so the fault is its own


class TrunkMoved:
    pass


@dataclass(frozen=True, slots=True)
class Blamed:
    """A run that held it can give no result."""

    reason: Reason
    is_alone: bool


@dataclass(frozen=True, slots=True)
class Rejected:
    reasons: tuple[Reason, ...]


@dataclass(frozen=True, slots=True)
class Cancelled:
    by: str


class MergedElsewhere:
    pass


@dataclass(frozen=True, slots=True)
class ReachedTrunk:
    onto: str
    commit: str
    move: int


Ending = Rejected | Cancelled | MergedElsewhere | ReachedTrunk
UpdateEvent = UpdateAsked | UpdateAnswered | UpdateFailed | UpdateSeen
QueueEvent = RetargetAsked | RetargetSeen | LandingBegun | LandingFailed | TrunkMoved | Blamed
EntryEvent = Judged | ChecksProgressed | ReadFailed | Doubted | UpdateEvent | QueueEvent | Ending


# Effects


@dataclass(frozen=True, slots=True)
class Explain:
    reasons: tuple[Reason, ...]


@dataclass(frozen=True, slots=True)
class RecheckAt:
    """Read the PR again then; with None, only when something changes."""

    at: float | None


class GiveUpTurn:
    pass


class Isolate:
    """It shares no run or landing from now on, so that the next fault has an owner."""


@dataclass(frozen=True, slots=True)
class Report:
    ending: Ending


Effect = Explain | RecheckAt | GiveUpTurn | Isolate | Report
Transition = tuple[EntryPhase, list[Effect]]


def on_entry(phase: EntryPhase, event: EntryEvent, now: float) -> Transition:
    """Give the next phase, and what must be done about it. Stray events are ignored."""
    match phase, event:
        # A write that GitHub left unanswered can take effect after the merge was stopped.
        case _, ReachedTrunk() if phase != Ended("landed"):
            return Ended("landed"), [Report(event)]
        case Ended(), _:
            return phase, []
        case _, Rejected(reasons):
            return _fail(*reasons)
        case _, Cancelled() | MergedElsewhere():
            return Ended("cancelled"), [Report(event)]
        case _, Judged(Verdict(refusals=refusals)) if refusals:
            return _fail(*refusals)
    assert not isinstance(phase, Ended)
    current = phase.was if isinstance(phase, Unreadable) else phase
    match event:
        case Judged(verdict):
            return _judged(current, verdict, now)
        case ReadFailed(failure):
            earlier = phase if isinstance(phase, Unreadable) else None
            return _unreadable(earlier, current, failure, now)
    after, effects = _on_readable(current, event, now)
    if isinstance(phase, Unreadable) and isinstance(after, Readable):
        return replace(phase, was=after), effects
    return after, effects


def _on_readable(phase: Readable, event: EntryEvent, now: float) -> Transition:
    is_queued = state_of(phase) == "queued"
    match phase, event:
        case Checking(for_checks_only=True), ChecksProgressed(waits):
            return _checking(waits), [Explain(waits)]
        case _, Doubted() if is_queued:
            return Checking(), [RecheckAt(now)]
        case _, UpdateAsked(reason) if is_queued:
            return _update_asked(phase if isinstance(phase, Updating) else None, reason, now)
        case Updating() as updating, UpdateAnswered(refusals):
            return _update_answered(updating, refusals, now)
        case Updating(retry) as updating, UpdateFailed(failure):
            retry = replace(retry, failure=failure, at=max(retry.at, failure.not_before or 0))
            aside: list[Effect] = [GiveUpTurn()] * (retry.duration >= STEP_ASIDE_AFTER)
            return replace(updating, retry=retry, is_failing=True), aside
        case Updating(), UpdateSeen():
            return Checking(), []
        case _, RetargetAsked(failure) if is_queued:
            retry = after_failure(
                phase.retry if isinstance(phase, Retargeting) else None, failure, now, SHOWS_WITHIN
            )
            return Retargeting(retry), [RecheckAt(now)]
        case (Retargeting(), RetargetSeen()) | (Landing(), TrunkMoved()):
            return Queued(), []
        case _, LandingBegun() if is_queued:
            return _landing(phase), []
        case _, LandingFailed() as failed if is_queued:
            return _landing_failed(_landing(phase), failed, now)
        case _, Blamed(reason, is_alone=True):
            return _fail(reason)
        case _, Blamed():
            return Queued() if isinstance(phase, Landing) else phase, [Isolate()]
    return phase, []


def _fail(*reasons: Reason) -> Transition:
    return Ended("failed"), [Report(Rejected(reasons))]


def _checking(waits: tuple[Reason, ...]) -> Checking:
    kinds = tuple(type(wait).__name__ for wait in waits)
    return Checking(kinds, all(isinstance(wait, CHECK_WAITS) for wait in waits))


def _judged(phase: Readable, verdict: Verdict, now: float) -> Transition:
    if isinstance(phase, Updating) and not phase.retry.is_due(now):
        poll = now + max(SHOWS_WITHIN, delay(now - phase.retry.since))  # its webhook may be lost
        return phase, [RecheckAt(min(poll, phase.retry.at))]
    recheck = RecheckAt(verdict.recheck_at)
    if verdict.waits:
        return _checking(verdict.waits), [Explain(verdict.waits), recheck]
    if isinstance(phase, Updating):
        is_needless = verdict.merge_plan and not verdict.merge_plan.updates_first
        return Queued() if is_needless else replace(phase, stage="due"), [recheck]
    return Queued() if isinstance(phase, Checking) else phase, [recheck]


def _unreadable(
    earlier: Unreadable | None, was: Readable, failure: Failure, now: float
) -> Transition:
    """It keeps its runs through an outage, but then lets the others pass."""
    retry = after_failure(earlier.retry if earlier else None, failure, now)
    is_overdue = not failure.not_before and retry.duration >= STEP_ASIDE_AFTER
    stands_aside = is_overdue or bool(earlier and earlier.stands_aside)
    effects: list[Effect] = [RecheckAt(retry.at), *[GiveUpTurn()] * stands_aside]
    return Unreadable(retry, was, stands_aside), effects


def _update_asked(earlier: Updating | None, reason: Reason, now: float) -> Transition:
    answers, unshown = earlier.answers if earlier else 0, "it accepted, and did nothing"
    if answers >= MAX_UPDATES:
        return _fail(why.GitHubRefused(UPDATE, unshown))
    retry = after_failure(earlier.retry if earlier else None, Failure(unshown), now, UPDATE_TIMEOUT)
    return Updating(retry, answers=answers), [Explain((reason,)), RecheckAt(now + SHOWS_WITHIN)]


def _update_answered(phase: Updating, refusals: tuple[Reason, ...], now: float) -> Transition:
    phase = replace(phase, answers=phase.answers + 1)
    if not refusals:
        return phase, []
    if phase.answers >= MAX_UPDATES:
        return _fail(*refusals)
    # A push or a conflict may be the cause, and the next reading says that better.
    retry = replace(phase.retry, at=now + delay(phase.retry.duration))
    return replace(phase, retry=retry, stage="refused"), [RecheckAt(retry.at)]


def _landing(phase: Readable) -> Landing:
    return phase if isinstance(phase, Landing) else Landing()


def _landing_failed(phase: Landing, event: LandingFailed, now: float) -> Transition:
    retry = after_failure(phase.retry, event.failure, now)
    if event.how == "not sent" or event.failure.not_before:  # that is no fault of this PR's
        return replace(phase, retry=retry), []
    if event.how == "refused":  # few more attempts follow, and the whole queue waits for them
        retry = replace(retry, at=min(retry.at, now + delay(MAX_REFUSALS[1])))
    if event.how in ("unanswered", "postponed"):
        phase = Landing(retry, phase.refusals, phase.unanswered + 1)
        count, (attempts, seconds) = phase.unanswered, MAX_UNANSWERED
    else:
        phase = Landing(retry, phase.refusals + 1)
        count = phase.refusals
        attempts, seconds = MAX_REFUSALS if event.how == "refused" else MAX_BASE_MODIFIED
    if count < attempts or retry.duration < seconds:
        return phase, []
    cause = event.failure.cause
    if event.how == "unanswered":
        cause = f"it keeps failing with a server error ({cause})"
    reason = why.GitHubRefused(event.what, cause)
    return _on_readable(phase, Blamed(reason, event.is_alone), now)
