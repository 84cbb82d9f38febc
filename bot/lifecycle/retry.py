"""The one retry policy: wait half as long as the call has been failing, within limits.

A call that keeps failing is made about 33 times in its first hour, and 20 times an hour after that.
The wait follows from time and not from a count, so extra attempts, such as a webhook may cause,
do not lengthen it.
"""

from __future__ import annotations

from msgspec import Struct

MIN_DELAY, MAX_DELAY = 1, 180  # seconds
EXPLAIN_AFTER = 30  # seconds of failing, after which people are told
STEP_ASIDE_AFTER = 600  # seconds of failing, after which a PR lets the others pass


class Failure(Struct, frozen=True):
    """One failed attempt."""

    cause: str  # safe to show to anyone
    not_before: float | None = None  # the end of a rate limit


class Retry(Struct, frozen=True):
    """An unbroken series of failed attempts."""

    since: float
    last: float
    at: float  # the next attempt
    attempts: int
    failure: Failure  # the latest

    def is_due(self, now: float) -> bool:
        """It is also due if the clock has gone back, which would otherwise lengthen the wait."""
        return not self.last <= now < self.at

    @property
    def duration(self) -> float:
        return self.last - self.since

    @property
    def is_worth_telling(self) -> bool:
        return self.duration >= EXPLAIN_AFTER or self.at - self.last >= EXPLAIN_AFTER


def delay(failing_for: float) -> float:
    return min(max(MIN_DELAY, failing_for / 2), MAX_DELAY)


def after_failure(retry: Retry | None, failure: Failure, now: float, at_least: float = 0) -> Retry:
    """Add a failure to the series, or begin one."""
    since, attempts = (min(retry.since, now), retry.attempts) if retry else (now, 0)
    at = failure.not_before or now + max(at_least, delay(now - since))
    return Retry(since, now, at, attempts + 1, failure)
