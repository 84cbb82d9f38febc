"""Workflow runs and their jobs."""

from bot.sandbox.api import Body, Call, Reply, route
from bot.sandbox.errors import ApiError, found
from bot.sandbox.model import HEADS, CheckRun, Json, WorkflowRun
from bot.sandbox.render import checks as render
from bot.sandbox.rules import PASSING

RUN = "~/actions/runs/{id}"


class Rerun(Body):
    enable_debug_logging: bool = False


class Dispatch(Body):
    ref: str
    inputs: Json | None = None


def _run(call: Call) -> WorkflowRun:
    return found(call.repo.runs.get(call.id))


def _job(call: Call) -> tuple[WorkflowRun, CheckRun]:
    check = found(call.repo.checks.get(call.id))
    return found(check.suite.run), check


@route(
    "GET ~/actions/runs",
    "actions:read",
    query="head_sha branch event status actor check_suite_id exclude_pull_requests",
)
def list_runs(call: Call) -> Json:
    runs = [
        run
        for run in reversed(call.repo.runs.values())
        if call.matches(head_sha=run.suite.sha, branch=run.suite.branch, event=run.event)
        and call.matches(actor=run.actor.login, check_suite_id=run.suite.id)
        and (call.matches(status=run.suite.status) or call.matches(status=run.suite.conclusion))
    ]
    shown = [render.run(call.world, run) for run in call.page(runs[:1000])]
    return {"total_count": len(runs), "workflow_runs": shown}


@route(f"GET {RUN}", "actions:read")
def get_run(call: Call) -> Json:
    return render.run(call.world, _run(call))


@route("POST ~/actions/workflows/{file}/dispatches", "actions:write", status=204)
def dispatch_workflow(call: Call, body: Dispatch) -> None:
    branch, file = body.ref.removeprefix(HEADS), call.args["file"]
    if not call.world.ci.dispatch(call.user, call.repo, branch, file, body.inputs or {}):
        raise ApiError(422, "Workflow does not have 'workflow_dispatch' trigger")


def _cancel(call: Call, force: bool) -> Json:
    run = _run(call)
    if run.status == "completed":
        raise ApiError(409, "Cannot cancel a workflow run that is completed.")
    call.world.ci.cancel(run, force)
    return {}


@route(f"POST {RUN}/cancel", "actions:write", status=202)
def cancel_run(call: Call) -> Json:
    return _cancel(call, force=False)


@route(f"POST {RUN}/force-cancel", "actions:write", status=202)
def force_cancel_run(call: Call) -> Json:
    return _cancel(call, force=True)


@route(f"POST {RUN}/approve", "actions:write", status=201)
def approve_run(call: Call) -> Json:
    run = _run(call)
    if run.conclusion != "action_required":
        raise ApiError(403, "This run is not waiting for approval")
    call.world.ci.start(run)
    return {}


def _rerun(call: Call, run: WorkflowRun, jobs: list[CheckRun]) -> Json:
    if run.suite.status != "completed":
        raise ApiError(403, "This workflow is already running")
    # A run that was cancelled while it waited has no jobs yet.
    if not (jobs or run.conclusion == "cancelled") or run.attempt > 50:
        raise ApiError(403, "This workflow run cannot be retried")
    call.world.ci.rerun(run, jobs, call.user)
    return {}


@route(f"POST {RUN}/rerun", "actions:write", status=201)
def rerun_all(call: Call, body: Rerun) -> Json:
    run = _run(call)
    return _rerun(call, run, run.suite.latest)


@route(f"POST {RUN}/rerun-failed-jobs", "actions:write", status=201)
def rerun_failed(call: Call, body: Rerun) -> Json:
    run = _run(call)
    return _rerun(call, run, [job for job in run.suite.latest if job.conclusion not in PASSING])


@route("POST ~/actions/jobs/{id}/rerun", "actions:write", status=201)
def rerun_job(call: Call, body: Rerun) -> Json:
    run, job = _job(call)
    return _rerun(call, run, [] if job.superseded else [job])


@route(f"GET {RUN}/jobs", "actions:read", query="filter")
def list_jobs(call: Call) -> Json:
    run = _run(call)
    jobs = run.suite.latest if call.matches(filter="latest") else run.suite.checks
    return {
        "total_count": len(jobs),
        "jobs": [render.job(call.world, run, it) for it in call.page(jobs)],
    }


@route("GET ~/actions/jobs/{id}", "actions:read")
def get_job(call: Call) -> Json:
    return render.job(call.world, *_job(call))


@route("GET ~/actions/jobs/{id}/logs", "actions:read")
def get_job_log(call: Call) -> Reply:
    return Reply(302, headers={"Location": call.world.offer_download(_job(call)[1].log)})
