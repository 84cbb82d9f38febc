"""Where the service calls into this package."""

from bot.work import landed_outside
from bot.work.context import ErrandHandler, Listener

LISTENERS: tuple[Listener, ...] = (landed_outside.hear_pushes,)
ERRANDS: dict[str, ErrandHandler] = {
    landed_outside.READ_PUSH: landed_outside.read_push,
    landed_outside.CLOSE: landed_outside.close_landed,
}
