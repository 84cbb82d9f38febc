"""Runs the Alembic migrations."""

from __future__ import annotations

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

import bot


def alembic_config(connection: Connection) -> Config:
    package = Path(bot.__file__).parent
    # The wheel carries them inside the package; a checkout has them beside it.
    folder = (
        package / "migrations"
        if (package / "migrations").is_dir()
        else package.parent / "migrations"
    )
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def upgrade(connection: Connection) -> None:
    """Migrate to the newest revision: all or nothing, and one process at a time."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(-1)")
    command.upgrade(alembic_config(connection), "head")
    connection.commit()
