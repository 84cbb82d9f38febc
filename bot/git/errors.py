"""How git operations fail."""


class GitError(Exception):
    """A transient failure. The outcome is unknown, so try again later."""


class NotFetched(GitError):
    """The commit is not in the mirror, or the remote does not show it yet."""


class Unauthorized(GitError):
    """The remote refused the token."""


class LeaseLost(Exception):
    """The branch was not at the expected commit, so nothing was pushed."""


class PushRefused(Exception):
    """The remote will not take this push. `reason` is its own text."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
