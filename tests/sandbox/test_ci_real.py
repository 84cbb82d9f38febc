"""The workflows of ten well-known projects, unedited."""

from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[3] / "shared/real/ci"
PROJECTS = sorted(it.name for it in FOLDER.glob("*+*"))
ON_MASTER = {"aio-libs+aiohttp", "fastapi+fastapi", "rust-lang+rust-clippy", "tokio-rs+tokio"}


@pytest.mark.skipif(not PROJECTS, reason="needs the real projects' workflows")
@pytest.mark.parametrize("project", PROJECTS)
async def test_a_pull_request_and_a_push_pass(github, project):
    async def work(job):
        job.steps  # noqa: B018 (evaluates the conditions of all its steps)
        return "success", ""

    home, trunk = FOLDER / project, "master" if project in ON_MASTER else "main"
    repo = github.add_repo(project.replace("+", "/"))
    files = {
        it.relative_to(home).as_posix(): it.read_bytes()
        for it in home.glob(".github/workflows/*.y*ml")
    }
    repo.commit(trunk, files)
    repo.api("admin", "PATCH", "", {"default_branch": trunk})
    github.ci.enable(work)

    pr = repo.open_pr({"src/a.py": "1", "Cargo.toml": "", "uv.lock": ""})
    await github.drained()
    repo.api("admin", "POST", f"issues/{pr.number}/labels", {"labels": ["bug"]})
    await github.drained()
    pr.merge()
    await github.drained()

    runs = repo.repo.runs.values()
    assert github.ci.problems == []
    assert {run.conclusion for run in runs} <= {"success", "skipped", "cancelled"}
    passed = {run.event for run in runs if run.conclusion == "success"}
    assert {"pull_request", "push"} <= passed
    assert not [job.name for job in github.ci.jobs if "${{" in job.name]
