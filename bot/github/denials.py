"""Names the permission whose lack made GitHub refuse."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from bot.github.errors import Denied
from bot.github.registration import PERMISSIONS
from bot.github.transport import Reply

TITLES = {permission.key: permission.title for permission in PERMISSIONS}
# GraphQL does not say which permission it missed. These keys of a reply each need some.
READ_WITH = {
    **dict.fromkeys(["pullRequest", "pullRequests"], ("pull_requests",)),
    **dict.fromkeys(["commit", "object", "target", "defaultBranchRef", "refs"], ("contents",)),
    "statusCheckRollup": ("checks", "statuses"),
    "checkSuites": ("checks",),
    "workflowRun": ("actions",),
}


def is_denial(message: str) -> bool:
    return "not accessible by integration" in message.lower()


def request_denial(reply: Reply) -> Denied:
    """Name the missing permission, from a header like `issues=write; pull_requests=write`."""
    header = reply.headers.get("x-accepted-github-permissions", "")
    ways = [[part.strip().partition("=") for part in way.split(",")] for way in header.split(";")]
    if named := [
        _named((key, level) for key, _, level in way if level) for way in ways if way[0][2]
    ]:
        return Denied(f"the App needs the permission {' or '.join(named)}")
    return Denied(reply.message)


def field_denial(path: Sequence[str], granted: Mapping[str, str]) -> Denied:
    lacking = dict.fromkeys(key for step in path for key in READ_WITH.get(step, ()))
    if named := _named((key, "read") for key in lacking if key not in granted):
        return Denied(f"the App needs the permission {named}")
    return Denied(f"GitHub does not let the App use {'.'.join(path)}")


def _named(permissions: Iterable[tuple[str, str]]) -> str:
    return " and ".join(f"{TITLES.get(key, key)}: {level}" for key, level in permissions)
