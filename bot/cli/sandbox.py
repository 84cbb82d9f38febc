"""`trunkline sandbox`."""

from pathlib import Path
from typing import Annotated

import typer


def sandbox(
    folder: Annotated[
        Path,
        typer.Option("--dir", file_okay=False, help="Where to keep repositories and sandbox.json."),
    ],
    ci: Annotated[
        bool, typer.Option("--ci", help="Add a workflow, and let every job of any workflow pass.")
    ] = False,
) -> None:
    """Run a local stand-in for GitHub on loopback, until it is stopped."""
    import asyncio

    from bot.sandbox.standalone import serve

    try:
        asyncio.run(serve(folder, typer.echo, ci=ci))
    except OSError as error:
        raise typer.BadParameter(str(error), param_hint="--dir") from None
