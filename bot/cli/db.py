"""`trunkline db`."""

from pathlib import Path
from typing import Annotated

import typer

db = typer.Typer(help="Upgrade or back up the database.", no_args_is_help=True)


@db.command()
def upgrade() -> None:
    """Create the tables, or bring them up to this release. `serve` does so when it starts."""
    import asyncio

    from bot.settings import load_settings
    from bot.store.database import HEAD, open_database

    async def run() -> None:
        async with open_database(load_settings().database):
            typer.echo(f"The database is up to date, at revision {HEAD}.")

    asyncio.run(run())


@db.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to create.")],
) -> None:
    """Copy the database, even while the server runs. PostgreSQL needs pg_dump."""
    from bot.cli import terminal
    from bot.cli.connection import require_database
    from bot.settings import load_settings
    from bot.store.backup import back_up

    settings = load_settings()
    require_database(settings)
    back_up(settings.database, file)
    terminal.show(f"Wrote {file} ({file.stat().st_size:,} bytes).")
