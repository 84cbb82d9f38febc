"""Check runs, suites, statuses, workflow runs and jobs."""

from bot.sandbox.model import CheckRun, Json, Repo, Status, Suite, WorkflowRun
from bot.sandbox.render import commits
from bot.sandbox.render.accounts import app, ids, times, user
from bot.sandbox.render.repos import api, repository, web
from bot.sandbox.world import World, iso


def _pulls(w: World, it: Suite) -> list[Json]:
    repo = it.repo
    home = {"id": repo.id, "name": repo.name, "url": api(w, repo)}
    return [
        {
            "id": pull.id,
            "number": pull.number,
            "url": f"{api(w, repo)}/pulls/{pull.number}",
            "head": {"ref": pull.branch, "sha": pull.head, "repo": home},
            "base": {"ref": pull.base, "sha": pull.base_sha, "repo": home},
        }
        for pull in repo.open_pulls
        if pull.head == it.sha and pull.head_repo is repo
    ]


def _progress(w: World, it: Suite) -> Json:
    return {
        "head_sha": it.sha,
        "head_branch": it.branch,
        "head_commit": commits.simple(it.repo.git.commit(it.sha)),
        "status": it.status,
        "conclusion": it.conclusion,
        "pull_requests": _pulls(w, it),
        **times(it.created_at, it.updated_at),
    }


def suite(w: World, it: Suite) -> Json:
    url = f"{api(w, it.repo)}/check-suites/{it.id}"
    from_fork = it.run and it.run.head_repo is not it.repo
    return {
        **ids(it),
        **_progress(w, it),
        "head_branch": None if from_fork else it.branch,
        "app": app(w, it.app),
        "before": None,
        "after": it.sha,
        "url": url,
        "check_runs_url": url + "/check-runs",
        "latest_check_runs_count": len(it.latest),
    }


def run_page(w: World, it: WorkflowRun) -> str:
    return f"{web(w, it.suite.repo)}/actions/runs/{it.id}"


def check_page(w: World, it: CheckRun) -> str:
    if it.suite.run:
        return f"{run_page(w, it.suite.run)}/job/{it.id}"
    return f"{web(w, it.suite.repo)}/runs/{it.id}"


def _result(w: World, it: CheckRun) -> Json:
    return {
        **ids(it),
        "name": it.name,
        "head_sha": it.suite.sha,
        "status": it.status,
        "conclusion": it.conclusion,
        "started_at": iso(it.started_at),
        "completed_at": iso(it.completed_at),
        "html_url": check_page(w, it),
    }


def check(w: World, it: CheckRun) -> Json:
    url = f"{api(w, it.suite.repo)}/check-runs/{it.id}"
    return _result(w, it) | {
        "url": url,
        "details_url": it.details_url or check_page(w, it),
        "external_id": it.external_id,
        "check_suite": {"id": it.suite.id},
        "app": app(w, it.suite.app),
        "pull_requests": _pulls(w, it.suite),
        "output": {
            **{name: it.output.get(name) for name in ("title", "summary", "text")},
            "annotations_count": len(it.annotations),
            "annotations_url": url + "/annotations",
        },
    }


def status(w: World, repo: Repo, sha: str, it: Status) -> Json:
    return {
        **ids(it),
        "context": it.context,
        "state": it.state,
        "description": it.description,
        "target_url": it.target_url,
        "creator": user(w, it.creator),
        "avatar_url": None,
        "url": f"{api(w, repo)}/statuses/{sha}",
        **times(it.created_at),
    }


def workflow(w: World, it: WorkflowRun) -> Json:
    repo = it.suite.repo
    return {
        "id": it.workflow_id,
        "node_id": f"Workflow_{it.workflow_id}",
        "name": it.name,
        "path": it.path,
        "state": "active",
        "url": f"{api(w, repo)}/actions/workflows/{it.workflow_id}",
        "html_url": f"{web(w, repo)}/blob/{repo.default_branch}/{it.path}",
        "badge_url": f"{web(w, repo)}/workflows/{it.workflow_id}/badge.svg",
        **times(repo.created_at),
    }


def run(w: World, it: WorkflowRun) -> Json:
    repo, home = it.suite.repo, api(w, it.suite.repo)
    url = f"{home}/actions/runs/{it.id}"
    return {
        **ids(it),
        **_progress(w, it.suite),
        "name": it.name,
        "path": it.path,
        "event": it.event,
        "display_title": repo.git.commit(it.suite.sha).subject,
        "run_number": it.number,
        "run_attempt": it.attempt,
        "run_started_at": iso(it.suite.created_at),
        "workflow_id": it.workflow_id,
        "check_suite_id": it.suite.id,
        "check_suite_node_id": it.suite.node_id,
        "actor": user(w, it.actor),
        "triggering_actor": user(w, it.triggering_actor),
        "repository": repository(w, repo),
        "head_repository": repository(w, it.head_repo),
        "url": url,
        "html_url": run_page(w, it),
        "previous_attempt_url": f"{url}/attempts/{it.attempt - 1}" if it.attempt > 1 else None,
        "check_suite_url": f"{home}/check-suites/{it.suite.id}",
        "workflow_url": f"{home}/actions/workflows/{it.workflow_id}",
        **{
            f"{name}_url": f"{url}/{name}"
            for name in ("jobs", "logs", "cancel", "rerun", "artifacts")
        },
    }


def job(w: World, of: WorkflowRun, it: CheckRun) -> Json:
    home = api(w, it.suite.repo)
    return _result(w, it) | {
        "run_id": of.id,
        "run_attempt": it.attempt,
        "workflow_name": of.name,
        "head_branch": it.suite.branch,
        "created_at": iso(it.started_at),
        "url": f"{home}/actions/jobs/{it.id}",
        "run_url": f"{home}/actions/runs/{of.id}",
        "check_run_url": f"{home}/check-runs/{it.id}",
        "labels": [],
        **dict.fromkeys(["runner_id", "runner_name", "runner_group_id", "runner_group_name"]),
    }
