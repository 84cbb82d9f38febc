"""Keeps a PR in the queue when it fails in place just as the trunk did alone."""

from __future__ import annotations

from contextlib import suppress

from bot import lookups
from bot.gate.reasons import ChecksFailed, RedTrunk
from bot.gate.verdict import Verdict
from bot.github.errors import Refused
from bot.github.workflow_runs import rerun_failed_jobs
from bot.lookups.excuses import fail_alike
from bot.queue.state import QueueState
from bot.step.context import StepContext
from bot.store.queue_tables import Entry
from bot.store.tables import Task

RERUN = "rerun failed jobs"
FIRST_RERUN = 900  # seconds


async def pardoned(queue: QueueState, entry: Entry, verdict: Verdict) -> Verdict:
    """A real PR and a probe that fail with the same errors show that the trunk is red.

    The PR waits, and is updated again once the trunk has moved. It cannot land before that.
    """
    ctx = queue.ctx
    match verdict.refusals:
        case [ChecksFailed(failed)] if (
            entry.in_place and verdict.merge_plan and verdict.merge_plan.in_place
        ):
            held = await ctx.mirror.merge_base(queue.row.tip, entry.head)
        case _:
            return verdict
    probes = [run for run in queue.probes if run.failed and run.onto == held]
    workflows = await lookups.workflows(ctx, entry.head)
    causes = [check for check in failed if workflows.role_of(check) != "summary"] or list(failed)
    if not probes or not await fail_alike(ctx, causes, probes[-1].commit):
        return verdict
    if held != queue.row.tip:
        return Verdict((), verdict.waits, verdict.recheck_at, verdict.merge_plan)
    probes[-1].set_aside, entry.has_turn = False, False
    # An outage ends without a push, so the PR's jobs are rerun, ever less often.
    failed_at = max(check.changed_at for check in failed)
    recheck_at = failed_at + max(FIRST_RERUN, 3 * (failed_at - probes[0].started_at))
    if recheck_at <= ctx.now():
        runs = {check.workflow_run_id for check in failed if check.workflow_run_id}
        ctx.add_task(RERUN, entry.number, runs=sorted(runs))
        recheck_at = ctx.now() + 3 * (ctx.now() - probes[0].started_at)
    return Verdict((), (RedTrunk(queue.branch, causes[0].label),), recheck_at, verdict.merge_plan)


async def rerun(ctx: StepContext, task: Task) -> None:
    for run_id in task.details["runs"]:
        await ctx.record()
        with suppress(Refused):  # it is running again already
            await rerun_failed_jobs(ctx.github, run_id)
