"""The `trunkline` command. Subcommands import what they need when run, to keep start-up quick."""

import sys
from typing import Annotated

import typer

from bot.cli import control_commands, read_commands
from bot.cli.config import config
from bot.cli.db import db
from bot.cli.demo import demo
from bot.cli.doctor import doctor
from bot.cli.explain import explain
from bot.cli.sandbox import sandbox
from bot.cli.serve import serve
from bot.cli.setup import setup
from bot.cli.simulate import simulate
from bot.errors import UserError

app = typer.Typer(
    help="A self-hosted merge queue for GitHub.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

RUN, LOOK, STEER, TRY = "Run the bot", "Look at the queues", "Steer the queues", "Try things out"
for command in setup, doctor, serve:
    app.command(rich_help_panel=RUN)(command)
app.add_typer(config, name="config", rich_help_panel=RUN)
app.add_typer(db, name="db", rich_help_panel=RUN)
for reader in (
    read_commands.queue,
    read_commands.show,
    explain,
    read_commands.history,
    read_commands.audit,
    read_commands.stats,
):
    app.command(rich_help_panel=LOOK)(reader)
for order in (
    control_commands.merge,
    control_commands.cancel,
    control_commands.pause,
    control_commands.resume,
):
    app.command(rich_help_panel=STEER)(order)
# A negative priority would otherwise be taken for an option.
app.command(rich_help_panel=STEER, context_settings={"ignore_unknown_options": True})(
    control_commands.priority
)
for dry_merge in demo, sandbox, simulate:
    app.command(rich_help_panel=TRY)(dry_merge)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"trunkline {version('trunkline')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def run() -> None:
    try:
        app()
    except UserError as error:
        from bot.cli.terminal import printable

        sys.exit(f"error: {printable(error)}")
