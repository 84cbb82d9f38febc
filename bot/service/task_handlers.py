"""Every kind of task, and what carries it out."""

from bot.actions import tasks as actions
from bot.actions import try_run
from bot.housekeeping import hooks as housekeeping
from bot.queue import check_run, closing, red_trunk, tasks
from bot.step.context import TaskHandler
from bot.summary import hooks as summary

TASKS: dict[str, TaskHandler] = {
    "after landing": tasks.after_landing,
    "landing in doubt": tasks.landing_in_doubt,
    "merge labels": tasks.merge_labels,
    closing.CLOSE_ISSUE: closing.close_issue,
    "retest trunk": tasks.retest_trunk,
    "cancel ci": tasks.cancel_ci,
    red_trunk.RERUN: red_trunk.rerun,
    check_run.TASK: check_run.bring_up_to_date,
    try_run.TASK: try_run.start_try,
    **actions.TASKS,
    **housekeeping.TASKS,
    **summary.TASKS,
}
