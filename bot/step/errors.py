"""Sorts the errors that a step can meet."""

from __future__ import annotations

from bot.git.errors import GitError, Unauthorized
from bot.github.errors import Moved, Refused, Unavailable
from bot.lifecycle.retry import Failure

# Anything else that a step raises is a fault of the bot's.
TRANSIENT_ERRORS = (Unavailable, Refused, GitError)
# These concern the whole repository, so no one PR or run is put off for them.
REPOSITORY_WIDE = (Moved, Unauthorized)


def failure_of(error: Exception) -> Failure:
    """Describe an error. Only the bot's own texts are shown, as another could quote anything."""
    if isinstance(error, TRANSIENT_ERRORS):
        return Failure(str(error), retry_time(error))
    return Failure(f"an internal error ({type(error).__name__})")


def retry_time(error: Exception) -> float | None:
    return error.retry_at if isinstance(error, Unavailable) else None


def next_attempt(error: Exception, failing_since: float, now: float) -> float:
    return retry_time(error) or now + min(max(1, now - failing_since), 30)
