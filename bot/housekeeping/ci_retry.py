"""Retries a listed workflow's infrastructure failures, once."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from bot.facts import CANDIDATE_PREFIX
from bot.github import workflow_runs
from bot.github.errors import Refused
from bot.github.events import Event
from bot.github.job_logs import LogOutOfReach, read_log
from bot.github.workflow_runs import ActionsRun, FailedJob
from bot.housekeeping.settings import load_settings
from bot.patterns import matches_name
from bot.step.context import StepContext
from bot.store.tables import Task

MAX_FAILED_JOBS = 5  # more is a real fault or an outage, and a retry helps with neither
_INFRASTRUCTURE_STEP = re.compile(
    r"(?:post )?(?:run [\w.-]+/)?(?:set[ -]?up|check ?out|initiali[sz]e|install|download|upload"
    r"|cache|restore|pull|log ?in|tear ?down|clean ?up|stop containers|complete job)\b",
    re.IGNORECASE,
)
_INFRASTRUCTURE_ERROR = re.compile(
    r"runner has received a shutdown signal|lost communication with the server"
    r"|no space left on device|could not resolve host|temporary failure in name resolution"
    r"|connection reset by peer|tls handshake timeout|toomanyrequests"
    r"|50[234]:? (?:bad gateway|service unavailable|gateway time-?out)",
    re.IGNORECASE,
)
_LOG_WINDOW = 3_000  # characters


def failed_first_attempt(event: Event) -> dict[str, Any] | None:
    """The details of a retry's task. Candidates are retried by their queue."""
    run = event.workflow_run
    if not run or event.action != "completed" or run.conclusion != "failure":
        return None
    if run.run_attempt > 1 or not run.head_branch or run.head_branch.startswith(CANDIDATE_PREFIX):
        return None
    name = event.workflow.name if event.workflow else run.name or ""
    return {"run": run.id, "workflow": name, "branch": run.head_branch, "event": run.event}


def is_worth_retrying(run_id: int, latest: Sequence[ActionsRun]) -> bool:
    """Whether it is a finished first attempt with no successor, which a rerun could cancel."""
    run = next((each for each in latest if each.id == run_id), None)
    if run is None or run.attempt > 1 or not run.finished:
        return False
    line = run.workflow_id, run.source
    return not any(each.id > run.id and (each.workflow_id, each.source) == line for each in latest)


def failed_outside_its_work(job: FailedJob) -> bool:
    """Whether only set-up steps failed, or none did, which means that the runner was lost."""
    steps = job.failed_steps
    return steps is not None and all(map(_INFRASTRUCTURE_STEP.match, steps))


def blames_infrastructure(log: str) -> bool:
    """Whether the lines that lead up to the first error show an infrastructure failure."""
    end = log.find("##[error]")
    end = len(log) if end < 0 else end + _LOG_WINDOW // 10
    return _INFRASTRUCTURE_ERROR.search(log, max(0, end - _LOG_WINDOW), end) is not None


async def _is_infrastructure(ctx: StepContext, job: FailedJob) -> bool:
    if job.conclusion != "failure":
        return False
    if failed_outside_its_work(job):
        return True
    try:
        return blames_infrastructure(await read_log(ctx.github, job.id) or "")
    except LogOutOfReach:
        return False


async def retry_workflow(ctx: StepContext, task: Task) -> None:
    details, github = task.details, ctx.github
    listed = (await load_settings(ctx)).config.retry_workflows
    if not any(matches_name(pattern, details["workflow"]) for pattern in listed):
        return
    latest = await workflow_runs.latest_runs(github, details["branch"], details["event"])
    if not is_worth_retrying(details["run"], latest):
        return
    failed = await workflow_runs.failed_jobs(github, details["run"])
    if sum(job.conclusion != "cancelled" for job in failed) > MAX_FAILED_JOBS:
        return
    if not (unlucky := [job for job in failed if await _is_infrastructure(ctx, job)]):
        return
    await ctx.record()
    try:
        # GitHub reruns one job or all that failed, and nothing more until that has ended.
        if len(unlucky) == 1 and not any(job.conclusion == "cancelled" for job in failed):
            await workflow_runs.rerun_job(github, unlucky[0].id)
        else:
            await workflow_runs.rerun_failed_jobs(github, details["run"])
    except Refused as refusal:
        ctx.audit(ctx.handle, "workflow retry refused", None, None, str(refusal))
    else:
        ctx.audit(ctx.handle, "workflow retried", None, None, details["workflow"])
