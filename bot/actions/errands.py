"""The errands that commands leave behind."""

from bot.work.context import ErrandHandler

ERRANDS: dict[str, ErrandHandler] = {}
