"""The commands that ask the server for something: `merge`, `cancel`, `priority` and pauses."""

from typing import Annotated

import typer

from bot.cli.arguments import Branch, Json, PullArgument, RepositoryArgument, StackChoice

MAX_PRIORITY = 999_999  # as in a comment


def merge(
    pull: PullArgument,
    login: Annotated[
        str, typer.Option("--as", metavar="LOGIN", help="The GitHub user whose rights apply.")
    ],
    sha: Annotated[str | None, typer.Option(help="The head commit that you mean.")] = None,
    green: Annotated[
        bool, typer.Option("--green", "-g", help="Land only if every check is green.")
    ] = False,
    stack: StackChoice = None,
    level: Annotated[
        int,
        typer.Option(
            "--priority", "-p", min=-MAX_PRIORITY, max=MAX_PRIORITY, help="Higher goes first."
        ),
    ] = 0,
    wait: Annotated[
        int, typer.Option(min=0, max=3600, metavar="SECONDS", help="How long to await the verdict.")
    ] = 10,
    as_json: Json = False,
) -> None:
    """Queue a PR, through the same gate as that user's `merge` comment.

    Exits with 1 if the gate refuses, and with 8 if no server has answered in time.
    """
    from bot.cli import submit
    from bot.commands.model import Merge

    named = None if sha is None else _commit_id(sha)
    command = Merge(green=green, sha=named, priority=level, stack=stack)
    submit.give(
        pull.name, lambda store: submit.merge(store, pull.number, command, login, wait), as_json
    )


def cancel(pull: PullArgument, as_json: Json = False) -> None:
    """Take a PR out of the queue."""
    from bot.cli import submit

    submit.give(pull.name, lambda store: submit.cancel(store, pull.number), as_json)


def priority(
    pull: PullArgument,
    level: Annotated[
        int,
        typer.Argument(
            min=-MAX_PRIORITY,
            max=MAX_PRIORITY,
            metavar="N",
            help="Higher goes first; 0 is usual.",
        ),
    ],
    as_json: Json = False,
) -> None:
    """Change the priority of a queued PR."""
    from bot.cli import submit

    submit.give(pull.name, lambda store: submit.prioritise(store, pull.number, level), as_json)


def pause(
    repository: RepositoryArgument,
    reason: Annotated[str, typer.Option(help="Shown on each PR that waits.")],
    branch: Branch = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Resume after 90m or 2d, or at '2030-01-31 18:00'."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Stop landing. PRs keep their places, and new ones may join."""
    from bot.cli import submit, terminal

    if not (why := terminal.printable(reason).strip()):
        raise typer.BadParameter("Say why, for the people who wait.", param_hint="--reason")
    submit.give(repository, lambda store: submit.pause(store, branch, why, until), as_json)


def resume(repository: RepositoryArgument, branch: Branch = None, as_json: Json = False) -> None:
    """Lift a pause."""
    from bot.cli import submit

    submit.give(repository, lambda store: submit.resume(store, branch), as_json)


def _commit_id(text: str) -> str:
    from bot.commands.grammar import VERBS

    (shape,) = (o.value for o in VERBS["merge"].options if o.value and o.into == "sha")
    if not shape.accepts(text.strip()):
        raise typer.BadParameter(f"{text!r} is not {shape.expected}.", param_hint="--sha")
    return text.strip().lower()
