"""The commands that only read: `queue`, `show`, `history`, `audit` and `stats`."""

from typing import Annotated

import typer

from bot.cli.arguments import AnyRepository, AnyTarget, Json, Limit, PullArgument

STILL_WAITING = 8  # the exit code of `gh pr checks` for the same thing


def queue(
    repository: AnyRepository = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Follow it until Ctrl-C.")] = False,
    as_json: Json = False,
) -> None:
    """List what is queued, and whatever holds it up."""
    from bot.cli import queue_screen
    from bot.cli.connection import consult

    draw = queue_screen.follow if watch else queue_screen.print_once
    consult(repository, lambda store: draw(store, as_json=as_json))


def show(
    pull: PullArgument,
    exit_status: Annotated[
        bool,
        typer.Option("--exit-status", help="Exit with 0 if it landed, 8 if it waits, or else 1."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Say why a PR has not merged yet, and what has happened to it."""
    from bot.cli import layout, terminal
    from bot.cli.connection import Store, consult
    from bot.store import timeline

    async def report(store: Store) -> int:
        view = await timeline.pull(store.db, store.scope, pull.number, store.now)
        terminal.report(view, layout.pull(view, store.now), as_json=as_json)
        return 0 if view.state == "landed" else STILL_WAITING if view.waiting else 1

    status = consult(pull.name, report)
    raise typer.Exit(status if exit_status else 0)


def history(repository: AnyRepository = None, limit: Limit = 30, as_json: Json = False) -> None:
    """List the merges that have ended, newest first."""
    from bot.cli import layout, terminal
    from bot.cli.connection import consult
    from bot.store import timeline

    entries = consult(repository, lambda store: timeline.history(store.db, store.scope, limit))
    terminal.report(entries, layout.history(entries), as_json=as_json)


def audit(target: AnyTarget = None, limit: Limit = 30, as_json: Json = False) -> None:
    """List who did what, to which commit and why, newest first."""
    from bot.cli import layout, terminal
    from bot.cli.connection import consult
    from bot.store import timeline

    name, number = (target.name, target.number) if target else (None, None)
    events = consult(name, lambda store: timeline.audit(store.db, store.scope, limit, number))
    terminal.report(events, layout.audit(events), as_json=as_json)


def stats(
    repository: AnyRepository = None,
    days: Annotated[int, typer.Option(min=1, max=3650, help="How far to look back.")] = 7,
    as_json: Json = False,
) -> None:
    """Sum up waits, throughput, CI per PR and the flakiest jobs."""
    from bot.cli import layout, terminal
    from bot.cli.connection import consult
    from bot.store.stats import stats as measure

    found = consult(repository, lambda store: measure(store.db, store.scope, store.now, days))
    terminal.report(found, layout.stats(found), as_json=as_json)
