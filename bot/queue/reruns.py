"""Reruns a PR's failed jobs once. GitHub's own count of attempts shows whether that was done."""

from __future__ import annotations

from collections.abc import Sequence

from bot.facts import Check, PullRequest
from bot.gate.reasons import Rerunning
from bot.gate.reruns import runs_to_repeat
from bot.github.budget import Priority
from bot.github.errors import Refused
from bot.github.workflow_runs import rerun_failed_jobs, runs_of_commit
from bot.lookups.pulls import observations, observe
from bot.queue.state import QueueState
from bot.queue.transitions import recheck
from bot.step.context import StepContext
from bot.store.queries import latest_entry
from bot.store.queue_tables import Entry
from bot.store.tables import Task
from bot.workflows.model import Workflows

TASK = "rerun once"
REFUSED = "rerun refused"  # an observation, by the workflow run's id


async def find_rerun(
    queue: QueueState, pr: PullRequest, failed: Sequence[Check], workflows: Workflows
) -> Rerunning | None:
    """Find out whether each of these failures has a rerun still to come, or under way."""
    ctx = queue.ctx
    run_ids = runs_to_repeat(failed, pr.checks, workflows, queue.row.history.steady_jobs)
    if not run_ids or not queue.config.checks.rerun:
        return None
    refused = await observations(ctx, pr.number, REFUSED)
    may_write = (await ctx.github.permissions()).get("actions") == "write"
    if not may_write or any(str(run_id) in refused for run_id in run_ids):
        return None
    runs = [run for run in await runs_of_commit(ctx.github, pr.head) if run.id in run_ids]
    if len(runs) < len(run_ids) or any(run.attempt > 1 and run.finished for run in runs):
        return None
    # A run that has ended since the PR was read may have more failed jobs than were judged.
    going = {check.id for check in pr.checks if check.kind == "workflow" and not check.finished}
    due = tuple(run.id for run in runs if run.finished and run.id not in going)
    return Rerunning(tuple(failed), due)


def request(ctx: StepContext, entry: Entry, rerun: Rerunning) -> None:
    if rerun.due:
        ctx.add_task(TASK, entry.number, commit=entry.head, runs=rerun.due)


async def rerun_once(ctx: StepContext, task: Task) -> None:
    entry = await latest_entry(ctx.db, ctx.repo.id, task.number)
    if not entry or not entry.is_active or entry.head != task.details["commit"]:
        return
    for run in await runs_of_commit(ctx.github, entry.head):
        if run.id in task.details["runs"] and run.attempt == 1 and run.finished:
            await ctx.record()
            try:
                await rerun_failed_jobs(ctx.github, run.id, Priority.PROGRESS)
            except Refused:
                await observe(ctx, entry.number, REFUSED, str(run.id), ctx.now())
                recheck(ctx, entry, ctx.now())
            else:
                ctx.audit(
                    ctx.handle, "failed jobs rerun", entry.number, entry.head, f"run {run.id}"
                )
