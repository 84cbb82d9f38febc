"""Issues and PRs as chores see them: one conditional request, however many checks there are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from bot.facts import User
from bot.github.client import RepositoryClient
from bot.github.errors import NotFound
from bot.github.shapes import Json, epoch, rest_user


@dataclass(frozen=True, slots=True)
class Proposal:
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
class Topic:
    number: int
    title: str
    body: str
    author: User | None
    labels: tuple[str, ...]
    closed_at: float | None
    pull: Proposal | None


async def read_topic(github: RepositoryClient, number: int, *, is_pull: bool) -> Topic | None:
    try:
        found = await github.api.get(_path(github, number, is_pull))
    except NotFound:
        return None
    return Topic(
        number=number,
        title=found["title"],
        body=found["body"] or "",
        author=rest_user(found["user"]),
        labels=tuple(label["name"] for label in found["labels"]),
        closed_at=None if found["state"] == "open" else epoch(found["closed_at"]),
        pull=_proposal(found) if is_pull else None,
    )


async def write_body(github: RepositoryClient, topic: Topic, body: str) -> None:
    path = _path(github, topic.number, topic.pull is not None)
    await github.api.write("PATCH", path, {"body": body}, urgent=False)


async def request_reviews(github: RepositoryClient, number: int, names: Sequence[str]) -> None:
    fields = {
        "reviewers": [name for name in names if not name.startswith("/")],
        "team_reviewers": [name[1:] for name in names if name.startswith("/")],
    }
    path = f"{github.path}/pulls/{number}/requested_reviewers"
    await github.api.write("POST", path, fields, urgent=False)


async def report_check(
    github: RepositoryClient, commit: str, name: str, *, passed: bool, title: str, summary: str
) -> None:
    fields = {
        "name": name,
        "head_sha": commit,
        "conclusion": "success" if passed else "failure",
        "output": {"title": title, "summary": summary},
    }
    await github.api.write("POST", f"{github.path}/check-runs", fields, urgent=False)


async def tagged_commit(github: RepositoryClient, tag: str) -> str | None:
    try:
        found = await github.api.get(f"{github.path}/git/ref/tags/{quote(tag)}")
    except NotFound:
        return None
    return str(found["object"]["sha"])


def _path(github: RepositoryClient, number: int, is_pull: bool) -> str:
    return f"{github.path}/{'pulls' if is_pull else 'issues'}/{number}"


def _proposal(pull: Json) -> Proposal:
    head, source = pull["head"], pull["head"]["repo"]
    people = [user["login"] for user in pull.get("requested_reviewers") or () if user]
    teams = [f"/{team['slug']}" for team in pull.get("requested_teams") or ()]
    return Proposal(
        head=head["sha"],
        head_branch=head["ref"],
        head_repository=source and source["full_name"],
        from_fork=not source or source["id"] != pull["base"]["repo"]["id"],
        base=pull["base"]["ref"],
        draft=pull.get("draft", False),
        merged=pull["merged"],
        requested=(*people, *teams),
    )
