"""Issues, PRs and their labels through REST: one request, however many checks there are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from bot.facts import User
from bot.github.budget import Priority
from bot.github.client import RepositoryClient
from bot.github.errors import InvalidReviewer, NotFound, Refused
from bot.github.shapes import Json, epoch, rest_user

MAX_LABELS = 100  # on one issue or PR
ISSUES_ARE_OFF = 410


@dataclass(frozen=True, slots=True)
class PullDetails:
    """What a PR has and an issue has not."""

    head: str
    head_branch: str
    head_repository: str | None
    from_fork: bool
    base: str
    draft: bool
    merged: bool
    requested: tuple[str, ...]  # logins, and `/slug` for teams


@dataclass(frozen=True, slots=True)
class IssueOrPull:
    number: int
    title: str
    body: str
    author: User | None
    labels: tuple[str, ...]
    closed_at: float | None
    pull: PullDetails | None


async def read_issue(github: RepositoryClient, number: int, *, is_pull: bool) -> IssueOrPull | None:
    try:
        found = await github.api.get(_path(github, number, is_pull))
    except NotFound:
        return None
    return IssueOrPull(
        number=number,
        title=found["title"],
        body=found["body"] or "",
        author=rest_user(found["user"]),
        labels=tuple(label["name"] for label in found["labels"]),
        closed_at=None if found["state"] == "open" else epoch(found["closed_at"]),
        pull=_pull_details(found) if is_pull else None,
    )


async def write_body(github: RepositoryClient, issue: IssueOrPull, body: str) -> None:
    path = _path(github, issue.number, issue.pull is not None)
    await github.api.write("PATCH", path, {"body": body}, priority=Priority.ROUTINE)


async def request_reviews(github: RepositoryClient, number: int, names: Sequence[str]) -> None:
    fields = {
        "reviewers": [name for name in names if not name.startswith("/")],
        "team_reviewers": [name[1:] for name in names if name.startswith("/")],
    }
    path = f"{github.path}/pulls/{number}/requested_reviewers"
    try:
        await github.api.write("POST", path, fields, Priority.ROUTINE)
    except Refused as refusal:
        if refusal.status in (404, 422):
            raise InvalidReviewer(refusal.status, refusal.message) from refusal
        raise


async def report_check(
    github: RepositoryClient, commit: str, name: str, *, passed: bool, title: str, summary: str
) -> None:
    fields = {
        "name": name,
        "head_sha": commit,
        "conclusion": "success" if passed else "failure",
        "output": {"title": title, "summary": summary},
    }
    await github.api.write("POST", f"{github.path}/check-runs", fields, priority=Priority.ROUTINE)


async def tagged_commit(github: RepositoryClient, tag: str) -> str | None:
    try:
        found = await github.api.get(f"{github.path}/git/ref/tags/{quote(tag)}")
    except NotFound:
        return None
    return str(found["object"]["sha"])


def _path(github: RepositoryClient, number: int, is_pull: bool) -> str:
    return f"{github.path}/{'pulls' if is_pull else 'issues'}/{number}"


def _pull_details(pull: Json) -> PullDetails:
    head, source = pull["head"], pull["head"]["repo"]
    people = [user["login"] for user in pull.get("requested_reviewers") or () if user]
    teams = [f"/{team['slug']}" for team in pull.get("requested_teams") or ()]
    return PullDetails(
        head=head["sha"],
        head_branch=head["ref"],
        head_repository=source and source["full_name"],
        from_fork=not source or source["id"] != pull["base"]["repo"]["id"],
        base=pull["base"]["ref"],
        draft=pull.get("draft", False),
        merged=pull["merged"],
        requested=(*people, *teams),
    )


async def defined_labels(github: RepositoryClient) -> list[str]:
    return [label["name"] for label in await github.api.pages(f"{github.path}/labels")]


async def add_labels(
    github: RepositoryClient, number: int, names: Iterable[str], *, urgent: bool = False
) -> list[str]:
    """Add labels, and return all that are on now, as the repository spells them."""
    path = f"{github.path}/issues/{number}/labels"
    priority = Priority.PROGRESS if urgent else Priority.ROUTINE
    found = await github.api.write("POST", path, {"labels": list(names)}, priority)
    return [label["name"] for label in found]


async def remove_label(github: RepositoryClient, number: int, name: str) -> None:
    path = f"{github.path}/issues/{number}/labels/{quote(name, safe='')}"
    with suppress(NotFound):
        await github.api.write("DELETE", path, priority=Priority.ROUTINE)


@dataclass(frozen=True, slots=True)
class OpenIssue:
    number: int
    title: str
    url: str
    author: User | None


async def open_issues(github: RepositoryClient, labels: Sequence[str]) -> list[OpenIssue]:
    """The open issues with all of the labels, newest first, less the PRs that GitHub lists."""
    try:
        found = await github.api.pages(
            f"{github.path}/issues", None, state="open", labels=",".join(labels)
        )
    except Refused as refusal:
        if refusal.status == ISSUES_ARE_OFF:
            return []
        raise
    wanted = {label.lower() for label in labels}
    return [
        OpenIssue(issue["number"], issue["title"], issue["html_url"], rest_user(issue["user"]))
        for issue in found
        if "pull_request" not in issue
        and wanted <= {label["name"].lower() for label in issue["labels"]}
    ]
