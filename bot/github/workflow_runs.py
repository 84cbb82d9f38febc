"""Workflow runs and their jobs, for retrying and cancelling them."""

from __future__ import annotations

from dataclasses import dataclass

from bot.github.budget import Priority
from bot.github.client import RepositoryClient
from bot.github.shapes import Json

_FAILED = ("failure", "timed_out", "cancelled")


@dataclass(frozen=True, slots=True)
class ActionsRun:
    id: int
    workflow_id: int
    event: str
    branch: str  # or tag
    source: str | None  # the repository that the branch is in
    attempt: int
    finished: bool


@dataclass(frozen=True, slots=True)
class FailedJob:
    id: int
    conclusion: str
    failed_steps: tuple[str, ...] | None  # None where GitHub does not list the steps


async def runs_of_commit(github: RepositoryClient, commit: str) -> list[ActionsRun]:
    found = await github.api.pages(f"{github.path}/actions/runs", "workflow_runs", head_sha=commit)
    return list(map(_run, found))


async def latest_runs(github: RepositoryClient, branch: str, event: str) -> list[ActionsRun]:
    path = f"{github.path}/actions/runs"
    found = await github.api.get(path, branch=branch, event=event, per_page=100)
    return list(map(_run, found["workflow_runs"]))


async def failed_jobs(github: RepositoryClient, run_id: int) -> list[FailedJob]:
    jobs = await github.api.pages(f"{github.path}/actions/runs/{run_id}/jobs", "jobs")
    return [_failed_job(job) for job in jobs if job["conclusion"] in _FAILED]


async def rerun_job(github: RepositoryClient, job_id: int) -> None:
    await github.api.write(
        "POST", f"{github.path}/actions/jobs/{job_id}/rerun", priority=Priority.ROUTINE
    )


async def rerun_failed_jobs(
    github: RepositoryClient, run_id: int, priority: Priority = Priority.ROUTINE
) -> None:
    path = f"{github.path}/actions/runs/{run_id}/rerun-failed-jobs"
    await github.api.write("POST", path, priority=priority)


def _run(run: Json) -> ActionsRun:
    return ActionsRun(
        id=run["id"],
        workflow_id=run["workflow_id"],
        event=run["event"],
        branch=run["head_branch"] or "",
        source=(run["head_repository"] or {}).get("full_name"),
        attempt=run.get("run_attempt", 1),
        finished=run["status"] == "completed",
    )


def _failed_job(job: Json) -> FailedJob:
    failed = tuple(step["name"] for step in job.get("steps", ()) if step["conclusion"] in _FAILED)
    return FailedJob(job["id"], job["conclusion"], failed if "steps" in job else None)
