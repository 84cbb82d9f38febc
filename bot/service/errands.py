"""Every kind of errand, and what carries it out."""

from bot.actions import errands as actions
from bot.actions import try_run
from bot.housekeeping import hooks as housekeeping
from bot.queue import aftercare, check_run, closing, red_trunk
from bot.summary import hooks as summary
from bot.work.context import ErrandHandler

ERRANDS: dict[str, ErrandHandler] = {
    "after landing": aftercare.after_landing,
    "landing in doubt": aftercare.landing_in_doubt,
    "merge labels": aftercare.merge_labels,
    closing.CLOSE_ISSUE: closing.close_issue,
    "retest trunk": aftercare.retest_trunk,
    "cancel ci": aftercare.cancel_ci,
    red_trunk.RERUN: red_trunk.rerun,
    check_run.ERRAND: check_run.bring_up_to_date,
    try_run.ERRAND: try_run.start_try,
    **actions.ERRANDS,
    **housekeeping.ERRANDS,
    **summary.ERRANDS,
}
