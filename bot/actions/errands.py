"""The errands that commands leave behind."""

from bot.actions import cherry_pick, reverted
from bot.work.context import ErrandHandler

ERRANDS: dict[str, ErrandHandler] = {
    cherry_pick.AWAIT: cherry_pick.await_landing,
    reverted.AWAIT: reverted.await_revert,
    reverted.AFTER: reverted.after_revert,
}
