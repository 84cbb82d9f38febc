"""Where the service calls into this package."""

from bot.work.context import ErrandHandler, Listener

LISTENERS: tuple[Listener, ...] = ()
ERRANDS: dict[str, ErrandHandler] = {}
