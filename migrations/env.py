"""Alembic's entry point. `bot.store.migrate` supplies the connection."""

import importlib
import pkgutil
from typing import Any, Literal

from alembic import context
from sqlalchemy import TypeDecorator

import bot.store
from bot.store.base import Table

for module in pkgutil.iter_modules(bot.store.__path__):
    if module.name.endswith("tables"):
        importlib.import_module(f"bot.store.{module.name}")


def render_item(kind: str, item: Any, _: object) -> str | Literal[False]:
    """Migrations name only SQLAlchemy's own types, so that they outlive changes to the bot's."""
    return "sa.Text()" if kind == "type" and isinstance(item, TypeDecorator) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Table.metadata,
    render_as_batch=True,
    render_item=render_item,
)
with context.begin_transaction():
    context.run_migrations()
