"""Sorts the errors that a step can meet."""

from __future__ import annotations

from bot.git.errors import GitError, Unauthorized
from bot.github.errors import Moved, Refused, Unavailable
from bot.lifecycle.retry import Failure

# Anything else that a step raises is a fault of the bot's.
TRANSIENT_ERRORS = (Unavailable, Refused, GitError)
# These concern the whole repository, so no one PR or run is deferred for them.
REPOSITORY_WIDE = (Moved, Unauthorized)


def failure_of(error: Exception) -> Failure:
    """Describe an error. Only the bot's own texts are shown, as another could quote anything."""
    if isinstance(error, TRANSIENT_ERRORS):
        return Failure(str(error), error.retry_at if isinstance(error, Unavailable) else None)
    return Failure(f"an internal error ({type(error).__name__})")
