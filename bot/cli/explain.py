"""`trunkline explain`."""

from typing import Annotated

import typer

from bot.cli.arguments import Json, PullArgument, StackChoice
from bot.errors import UserError


def explain(
    pull: PullArgument,
    login: Annotated[
        str | None,
        typer.Option(
            "--as", metavar="LOGIN", help="Judge with this person's rights, not an admin's."
        ),
    ] = None,
    green: Annotated[
        bool, typer.Option("--green", "-g", help="Judge as `merge -g` would.")
    ] = False,
    stack: StackChoice = None,
    as_json: Json = False,
) -> None:
    """Show what `merge` would say of a PR now, without merging. Exits with 1 if it would refuse."""
    import logging

    from bot.actions.explain import Explanation, explain_merge
    from bot.cli import terminal
    from bot.cli.connection import Store, consult
    from bot.cli.remote import find_user
    from bot.commands.model import Merge
    from bot.facts import User
    from bot.logs import configure_logs
    from bot.service.dry_run import dry_run
    from bot.step.errors import TRANSIENT_ERRORS

    async def ask(store: Store) -> Explanation:
        repo = await store.repo()
        user = await find_user(store.settings, repo, login) if login else User(0, "an admin")
        try:
            async with dry_run(store.settings, repo) as ctx:
                return await explain_merge(ctx, pull.number, user, Merge(green=green, stack=stack))
        except TRANSIENT_ERRORS as error:
            raise UserError(f"GitHub could not be asked: {error}") from error

    configure_logs(logging.ERROR)
    found = consult(pull.name, ask)
    rows = [
        ("Verdict", "refused" if found.refusals else "waiting" if found.waits else "ready"),
        ("Head", found.head),
        ("Lands on", found.trunk),
        ("Lands with", ", ".join(f"#{number}" for number in found.lands_with)),
        (
            "Lands by",
            found.method and f"{found.method}, {'pushed' if found.land == 'push' else 'merge API'}",
        ),
        ("Merge rule", found.merge_rule),
        ("Requires", ", ".join(found.required)),
        ("Excuses", ", ".join(found.excused)),
        *(("Refuses", terminal.plain(reason, urls=True)) for reason in found.refusals),
        *(("Waits", terminal.plain(reason, urls=True)) for reason in found.waits),
    ]
    table = terminal.Columns(["", "*"], [row for row in rows if row[1]])
    terminal.report(found, [table], as_json=as_json)
    raise typer.Exit(1 if found.refusals else 0)
