"""Writes the next migration, from the difference between the tables and the last one."""

import sys

from alembic import command
from sqlalchemy import create_engine

from bot.store.database import HEAD
from bot.store.migrate import alembic_config

if __name__ == "__main__":
    with create_engine("sqlite://").connect() as connection:
        config = alembic_config(connection)
        command.upgrade(config, "head")
        command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{int(HEAD) + 1:04}")
