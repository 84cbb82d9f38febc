"""The ways in which a request to GitHub can fail."""

from __future__ import annotations


class Unavailable(Exception):
    """No answer for now. If the request was a write, it may have taken effect."""

    def __init__(self, why: str, retry_at: float | None = None) -> None:
        super().__init__(why)
        self.retry_at = retry_at


class Postponed(Unavailable):
    """GitHub did nothing, but may when it is asked again."""


class Moved(Unavailable):
    """The repository is no longer under the name that the bot knows."""


class NameTaken(Moved):
    """What is sent to the name is not redirected, but reaches a stranger."""

    def __init__(self) -> None:
        super().__init__("another repository has taken this one's name")


class Refused(Exception):
    """GitHub said no, and did nothing."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status}: {message}")
        self.status = status
        self.message = message


class NotFound(Refused):
    pass


class BaseModified(Refused):
    """The base moved during a merge. GitHub can go on saying so for minutes after a landing."""


class DraftsUnsupported(Refused):
    """Not every plan has draft PRs."""


class AlreadyOpen(Refused):
    """The branch has a PR for that base."""


class InvalidReviewer(Refused):
    """One of the names does not exist, or has no access to the repository."""


class Denied(Refused):
    """The App lacks a permission, or the server a feature. Only an admin can change that."""

    def __init__(self, message: str) -> None:
        super().__init__(403, message)

    def __str__(self) -> str:
        return self.message
