"""Repositories, PRs and times, as people type and paste them."""

import re
from dataclasses import dataclass
from typing import Annotated

import typer

_HOST = r"(?:https?://[^/\s]+/|[\w-]+\.[\w.:-]+/)"
_NAME = r"(?P<name>[\w.-]+/[\w.-]+?)(?:\.git)?"
_NUMBER = r"(?P<number>[1-9]\d{0,8})"
_SPELLINGS = (
    rf"{_NAME}#{_NUMBER}",
    rf"{_HOST}?{_NAME}(?:/pull/{_NUMBER}(?:[/?#]\S*)?|/?)",
)


@dataclass(frozen=True, slots=True)
class Target:
    """A repository, or a PR in it."""

    name: str
    number: int | None = None


@dataclass(frozen=True, slots=True)
class Pull:
    name: str
    number: int


def _read(text: str) -> Target | None:
    for spelling in _SPELLINGS:
        if found := re.fullmatch(spelling, text.strip(), re.ASCII | re.IGNORECASE):
            return Target(found["name"], int(found["number"]) if found["number"] else None)
    return None


def read_target(text: str) -> Target:
    if target := _read(text):
        return target
    raise typer.BadParameter(f"{text!r} is not OWNER/REPO, OWNER/REPO#N, or the URL of either.")


def read_repository(text: str) -> str:
    target = _read(text)
    if target is None or target.number:
        raise typer.BadParameter(f"{text!r} is not OWNER/REPO or a repository's URL.")
    return target.name


def read_pull(text: str) -> Pull:
    target = _read(text)
    if target is None or target.number is None:
        raise typer.BadParameter(f"{text!r} is not OWNER/REPO#N or a pull request's URL.")
    return Pull(target.name, target.number)


def read_branch(text: str) -> str:
    branch = text.strip().removeprefix("refs/heads/")
    if not (branch.isprintable() and re.fullmatch(r"[^\s~^:?*\[\\]+", branch)):
        raise typer.BadParameter(f"{text!r} is not the name of one branch.")
    return branch


def read_end(text: str, now: float) -> float:
    """Read a duration from now, or a date and time, which is local unless it names its zone."""
    from datetime import datetime

    from pydantic import TypeAdapter

    from bot.config.fields import MAX_DURATION, Duration

    try:
        if re.match(r"\s*\d{4}-", text):
            end = datetime.fromisoformat(text.strip().upper().replace(" UTC", "Z")).timestamp()
        else:
            end = now + TypeAdapter(Duration).validate_python(text).total_seconds()
    except (ValueError, OverflowError):
        message = f"{text!r} is not a duration such as 90m, or a time such as '2030-01-31 18:00'."
        raise typer.BadParameter(message, param_hint="--until") from None
    if not now < end <= now + MAX_DURATION.total_seconds():
        raise typer.BadParameter(f"{text!r} is not within the coming year.", param_hint="--until")
    return end


def _complete(incomplete: str) -> list[str]:
    from contextlib import suppress

    from bot.cli.connection import consult
    from bot.errors import UserError

    with suppress(UserError):
        names = consult(None, lambda store: store.names())
        return [name for name in names if name.startswith(incomplete)]
    return []


PullArgument = Annotated[
    Pull,
    typer.Argument(
        parser=read_pull,
        autocompletion=_complete,
        metavar="OWNER/REPO#N",
        help="The pull request, or its URL.",
    ),
]
RepositoryArgument = Annotated[
    str,
    typer.Argument(
        parser=read_repository,
        autocompletion=_complete,
        metavar="OWNER/REPO",
        help="The repository, or its URL.",
    ),
]
AnyRepository = Annotated[
    str | None,
    typer.Argument(
        parser=read_repository,
        autocompletion=_complete,
        metavar="OWNER/REPO",
        help="By default, every repository.",
    ),
]
AnyTarget = Annotated[
    Target | None,
    typer.Argument(
        parser=read_target,
        autocompletion=_complete,
        metavar="OWNER/REPO[#N]",
        help="A repository or a pull request. By default, everything.",
    ),
]
Branch = Annotated[
    str | None,
    typer.Option("--branch", "-b", parser=read_branch, metavar="BRANCH", help="Only this branch."),
]
StackChoice = Annotated[
    bool | None,
    typer.Option("--stack/--no-stack", help="Whether the open PRs that it is based on land too."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Limit = Annotated[int, typer.Option("--limit", "-L", min=1, max=10**7, help="Most rows to list.")]
