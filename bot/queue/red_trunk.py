"""Keeps a PR in the queue when it fails in place just as the trunk did alone."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from bot import lookups
from bot.facts import Check
from bot.gate.reasons import ChecksFailed, RedTrunk
from bot.gate.verdict import Verdict
from bot.github.errors import Refused
from bot.github.workflow_runs import rerun_failed_jobs
from bot.lookups.excuses import fail_alike
from bot.queue.state import QueueState
from bot.step.context import StepContext
from bot.store.queue_tables import Entry, Run
from bot.store.tables import Task

RERUN = "rerun failed jobs"
FIRST_RERUN = 900  # seconds


@dataclass(frozen=True, slots=True)
class Blame:
    """A PR and the trunk that it was updated from fail with the same errors."""

    job: str
    failed: tuple[Check, ...]  # on the PR
    probes: list[Run]  # the failed runs of that trunk alone, oldest first


async def find_blame(queue: QueueState, entry: Entry, verdict: Verdict) -> Blame | None:
    """Find out whether the trunk is why the gate refuses a PR that is tested in place."""
    ctx, plan = queue.ctx, verdict.merge_plan
    match verdict.refusals:
        case [ChecksFailed(failed)] if entry.in_place and plan and plan.in_place:
            base = await ctx.mirror.merge_base(queue.row.tip, entry.head)
        case _:
            return None
    probes = [run for run in queue.probes if run.failed and run.onto == base]
    workflows = await lookups.workflows(ctx, entry.head)
    causes = [check for check in failed if workflows.role_of(check) != "summary"] or list(failed)
    if not probes or not await fail_alike(ctx, causes, probes[-1].commit):
        return None
    return Blame(causes[0].label, failed, probes)


def wait_it_out(queue: QueueState, entry: Entry, verdict: Verdict, blame: Blame) -> Verdict:
    """Turn the refusal into a wait. The PR is updated again once the trunk has moved."""
    ctx, first, last = queue.ctx, blame.probes[0], blame.probes[-1]
    if last.onto != queue.row.tip:
        return replace(verdict, refusals=())
    last.set_aside, entry.has_turn = False, False
    # An outage ends without a push, so the PR's jobs are rerun, ever less often.
    failed_at = max(check.changed_at for check in blame.failed)
    recheck_at = failed_at + max(FIRST_RERUN, 3 * (failed_at - first.started_at))
    if recheck_at <= ctx.now():
        runs = {check.workflow_run_id for check in blame.failed if check.workflow_run_id}
        ctx.add_task(RERUN, entry.number, runs=sorted(runs))
        recheck_at = ctx.now() + 3 * (ctx.now() - first.started_at)
    return Verdict((), (RedTrunk(queue.branch, blame.job),), recheck_at, verdict.merge_plan)


async def rerun(ctx: StepContext, task: Task) -> None:
    for run_id in task.details["runs"]:
        await ctx.record()
        with suppress(Refused):  # it is running again already
            await rerun_failed_jobs(ctx.github, run_id)
