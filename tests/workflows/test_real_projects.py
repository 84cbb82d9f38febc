"""Ten projects' own workflows, unedited. They are not part of this project."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.harness import failure
from tests.workflows.project import Project, assert_landed, is_by_a_bot, needs_failed, pull_of

FOLDER = Path(__file__).parents[3] / "shared/real/ci"
pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not FOLDER.is_dir(), reason="the projects' workflows are not here"),
    pytest.mark.timeout(600),
]


@dataclass
class Real:
    trunk: str
    required: list[str]
    tests: str  # the key of a job that runs the tests
    source: str = "src/{}.py"
    pull: dict = field(default_factory=dict)


PROJECTS = {
    "pallets/flask": Real("main", ["main", "typing"], "tests"),
    "psf/requests": Real("main", ["lint"], "build"),
    "tokio-rs/tokio": Real(
        "master", ["basic checks"], "loom-sync", "tokio/src/sync/{}.rs", {"labels": ["R-loom-sync"]}
    ),
    "pydantic/pydantic": Real("main", ["check"], "test"),
    "astral-sh/ruff": Real(
        "main", ["all required checks passed"], "cargo-test-linux", "crates/{}.rs"
    ),
    "vitejs/vite": Real(
        "main",
        ["Build & Test Passed or Skipped", "Semantic Pull Request"],
        "test",
        "packages/{}.ts",
        {"title": "fix: it"},
    ),
    "instructlab/instructlab": Real("main", [], "test"),
    "fastapi/fastapi": Real(
        "master", ["test-alls-green", "docs-all-green", "pre-commit-alls-green"], "test"
    ),
    "aio-libs/aiohttp": Real(
        "master", ["check", "Backport label added"], "test", pull={"labels": ["backport:skip"]}
    ),
    "rust-lang/rust-clippy": Real(
        "master",
        ["conclusion", "conclusion_dev", "conclusion_changelog"],
        "base",
        "clippy_lints/{}.rs",
        {"body": "changelog: none"},
    ),
}


class RealProject(Project):
    """Restates what the steps of these projects' jobs do."""

    async def work(self, job):
        pull, steps, paths = pull_of(job), str(job.steps), job.files.keys()
        job.outputs.update({"should_skip": "false"} if job.key == "changed" else {})
        job.outputs.update({"release-requested": "false"} if job.key == "pre-setup" else {})
        if job.key == "plan":
            plan = '{"ci": {"github": {"pr_run_mode": "plan"}}, "announcement_is_prerelease": true}'
            job.outputs.update(publishing="false", val=plan)
        faults = {
            "tests": job.key == self.real.tests and len([p for p in paths if "clash" in p]) == 2,
            "needs": ("tojson(needs)" in steps.lower() or "exit 1" in steps) and needs_failed(job),
            "title": "semantic-pull-request" in steps and not re.match(r"\w+: ", pull["title"]),
            "changelog": "Check Changelog" in steps and "changelog: " not in (pull["body"] or ""),
            "backport": job.key == "backport" and not self._has_backport_label(pull),
            "fragment": "Verify CHANGES" in steps and self._has_stray_fragment(job, pull),
            "author": job.key == "check-author" and self._closes_a_stranger(job, pull),
        }
        found = [name for name, is_there in faults.items() if is_there]
        return ("failure", f"Error: bad_{found[0]}") if found else ("success", "")

    def _has_backport_label(self, pull):
        return any(
            it.name.startswith("backport") for it in self.repo.pr(pull["number"]).pull.labels
        )

    def _has_stray_fragment(self, job, pull):
        added = job.files.keys() - self.repo.files(pull["base"]["sha"]).keys()
        numbers = (
            path.removeprefix("CHANGES/").split(".")[0] for path in added if "CHANGES/" in path
        )
        return any(
            n != str(pull["number"]) and f"#{n}" not in (pull["body"] or "") for n in numbers
        )

    def _closes_a_stranger(self, job, pull):
        if is_by_a_bot(job):
            self.repo.api("ci", "PATCH", f"pulls/{pull['number']}", {"state": "closed"})
        return is_by_a_bot(job)


@pytest.mark.parametrize("name", PROJECTS)
async def test_three_prs_that_are_behind_land_and_a_clashing_one_is_refused(
    github, bot, name, record_property
):
    real, repo = PROJECTS[name], github.add_repo(name)
    for installation in github.world.installations.values():
        if installation.app is github.world.ci_app:  # it stands in for a job's own token
            installation.permissions["pull_requests"] = "write"
    github.world.tokens[github.tokens["ci"]].permissions["pull_requests"] = "write"
    if real.trunk != "main":
        repo.push(real.trunk, repo.sha())
        repo.api("admin", "PATCH", "", {"default_branch": real.trunk})
    project, home = RealProject(github, repo, bot), FOLDER / name.replace("/", "+")
    project.real = real
    found = (path for path in (home / ".github").rglob("*") if path.is_file())
    project.push({str(path.relative_to(home)): path.read_bytes() for path in found})
    project.protect(*real.required)
    await bot.settle()
    prs = []
    for number, stem in enumerate(["clash_1", "b", "c", "clash_2"], 1):
        extra = {
            "aio-libs/aiohttp": [f"CHANGES/{number}.bugfix.rst"],
            "fastapi/fastapi": ["uv.lock"] * (stem == "b"),
        }
        prs.append(
            await project.propose(real.source.format(stem), *extra.get(name, []), **real.pull)
        )
    *good, clashing = prs
    if name == "rust-lang/rust-clippy":
        await follow_the_advice(project, good[0])

    await project.land(*good, minutes=0)
    await bot.wait(6 * 61, steps=6)
    assert_landed(*good)
    opened = len(project.candidate_pulls)
    assert opened <= 2 * len(good)
    assert all("success" in project.ran(real.tests, pr.pull.merge_commit) for pr in good)
    await project.land(clashing, behind=False)

    failed = {
        job.name
        for job in github.ci.jobs
        if job.key == real.tests and job.check.conclusion == "failure"
    }
    assert any(job in failure(clashing) for job in failed), failure(clashing)
    assert github.ci.problems == []
    record_property("candidate PRs", opened)
    record_property("tested in place", sum(map(project.was_updated, good)))


async def follow_the_advice(project, pr):
    await project.merge(pr)
    assert not pr.replies("Merge started")
    path, line = re.search(r"In `(\S+)`, add `(push: .*?)` under `on:`", failure(pr)).groups()
    project.push({path: project.repo.files()[path].replace("\non:\n", f"\non:\n  {line}\n")})
