"""The `trunkline` command. Subcommands import what they need when run, to keep start-up quick."""

import sys

import typer

from bot.cli.demo import demo
from bot.cli.doctor import doctor
from bot.cli.sandbox import sandbox
from bot.cli.serve import serve
from bot.cli.setup import setup
from bot.errors import UserError

app = typer.Typer(
    help="A self-hosted merge queue for GitHub.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(setup)
app.command()(doctor)
app.command()(serve)
app.command()(sandbox)


def run() -> None:
    try:
        app()
    except UserError as error:
        sys.exit(f"error: {error}")
