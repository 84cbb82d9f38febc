"""Trouble with GitHub that may pass: which errors those are, and when to try again or speak up."""

from __future__ import annotations

from bot.git.errors import GitError, Unauthorized
from bot.github.errors import Moved, Refused, Unavailable

# Anything else that a step raises is a fault of the bot's.
TRANSIENT_ERRORS = (Unavailable, Refused, GitError)
# These concern the whole repository, so no one PR or run is put off for them.
REPOSITORY_WIDE = (Moved, Unauthorized)
EXPLAIN_AFTER, STEP_ASIDE_AFTER = 30, 600  # seconds for which something has kept failing


def retry_time(error: Exception) -> float | None:
    return error.retry_at if isinstance(error, Unavailable) else None


def next_attempt(error: Exception, failing_since: float, now: float) -> float:
    return retry_time(error) or now + min(max(1, now - failing_since), 30)
