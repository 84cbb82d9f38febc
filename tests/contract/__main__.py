"""`python -m tests.contract --scratch OWNER/REPO`. See docs/contract.md."""

import asyncio
import os
import re
import time
from typing import Annotated

import rich
import typer

from bot.errors import UserError
from bot.github.errors import Refused, Unavailable
from bot.logs import configure_logs
from bot.settings import load_settings
from tests.contract.runner import TESTS, has_passed, run, table


def main(
    scratch: Annotated[
        str, typer.Option(metavar="OWNER/REPO", help="A repository whose contents do not matter.")
    ],
    fork_pr: Annotated[
        int | None, typer.Option(min=1, help="An open PR from a fork of it. Put no command on it.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="Run just this test.")] = None,
):
    """Check what the bot assumes of GitHub, with the App in TRUNKLINE_* and CONTRACT_TOKEN."""
    if not re.fullmatch(r"[\w-]+/[\w.-]*\w[\w.-]*", scratch := scratch.strip()):
        raise typer.BadParameter("it must be OWNER/REPO", param_hint="--scratch")
    if unknown := set(only or ()) - {test.__name__ for test in TESTS}:
        raise typer.BadParameter(f"there is no test {min(unknown)}", param_hint="--only")
    try:
        if not (token := os.environ.get("CONTRACT_TOKEN", "").strip()):
            raise UserError(f"Set CONTRACT_TOKEN to the token of an admin of {scratch}.")
        configure_logs(secrets=[token])
        options = {"clock": time.time, "pause": asyncio.sleep, "fork_pr": fork_pr, "only": only}
        results = asyncio.run(run(load_settings(), scratch, token, **options))
    except (UserError, Refused, Unavailable) as error:
        typer.echo(error, err=True)
        raise typer.Exit(2) from None
    rich.print(table(results))
    raise typer.Exit(0 if has_passed(results) else 1)


typer.run(main)
