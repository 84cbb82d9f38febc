"""Where the service calls into this package."""

from bot.queue import landed_outside
from bot.step.context import Listener, TaskHandler
from bot.summary.listen import ASKED, hear, refresh_on_request
from bot.summary.refresh import REFRESH, refresh

LISTENERS: tuple[Listener, ...] = (hear, landed_outside.hear_pushes)
TASKS: dict[str, TaskHandler] = {
    REFRESH: refresh,
    ASKED: refresh_on_request,
    landed_outside.READ_PUSH: landed_outside.read_push,
    landed_outside.CLOSE: landed_outside.close_landed,
}
