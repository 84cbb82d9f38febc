"""The tasks that commands leave behind."""

from bot.actions import cherry_pick, revert_tasks
from bot.step.context import TaskHandler

TASKS: dict[str, TaskHandler] = {
    cherry_pick.AWAIT: cherry_pick.await_landing,
    revert_tasks.AWAIT: revert_tasks.await_revert,
    revert_tasks.AFTER: revert_tasks.after_revert,
}
