"""The tasks that commands leave behind."""

from bot.actions import cherry_pick, reverted
from bot.step.context import TaskHandler

TASKS: dict[str, TaskHandler] = {
    cherry_pick.AWAIT: cherry_pick.await_landing,
    reverted.AWAIT: reverted.await_revert,
    reverted.AFTER: reverted.after_revert,
}
