"""Made-up workflows, with jobs finished, cancelled and rerun in any order."""

import json
import random
from contextlib import suppress

import pytest

from bot.sandbox import ApiError

CONDITIONS = ["always()", "!cancelled()", "failure()", "false", "1 +"]
VERBS = ["cancel", "force-cancel", "rerun", "rerun-failed-jobs", "rerun-failed-jobs"]


def grouped(dice, *groups):
    group = {"group": dice.choice(groups), "cancel-in-progress": dice.random() < 0.5}
    return {"concurrency": group} if dice.random() < 0.35 else {}


def workflow(dice, level):
    """Each level calls the next and has its own groups, so that none waits in a circle."""
    jobs = {}
    for number in range(dice.randint(1, 4)):
        job = {"needs": [key for key in jobs if dice.random() < 0.5]}
        if dice.random() < 0.4:
            job["if"] = dice.choice(CONDITIONS)
        if dice.random() < 0.4:
            job["strategy"] = {"matrix": {"a": [1, 2, 3]}, "fail-fast": dice.random() < 0.6}
        if level < 2 and dice.random() < 0.4:
            job["uses"] = f"./.github/workflows/{level + 1}.yml"
        jobs[f"job{number}"] = job | grouped(dice, f"a{level}", f"b{level}")
    on = "workflow_call" if level else "push"
    return json.dumps({"on": on, "jobs": jobs} | grouped(dice, f"whole{level}"))


@pytest.mark.parametrize("seed", range(20))
async def test_every_run_ends_and_agrees_with_its_checks(github, repo, seed):
    dice, ci = random.Random(seed), github.ci
    repo.commit("main", {f".github/workflows/{n}.yml": workflow(dice, n) for n in range(3)})
    ci.enable()
    for turn in range(40):
        roll, runs = dice.random(), list(repo.repo.runs)
        if roll < 0.1 or not runs:
            repo.commit(f"branch-{turn}", {"a": str(turn)})
        elif roll < 0.35:
            with suppress(ApiError):
                repo.api("admin", "POST", f"actions/runs/{dice.choice(runs)}/{dice.choice(VERBS)}")
        elif ci.running:
            dice.choice(ci.running).finish(dice.choice(["success", "success", "failure"]))
    while ci.running:
        ci.running[0].finish()

    for run in repo.repo.runs.values():
        shown = {check.name: check.conclusion for check in run.suite.latest}
        assert run.status == "completed"
        assert all(check.conclusion for check in run.suite.checks)
        assert len(shown) == len(run.suite.latest)
        if run.conclusion != "cancelled":
            assert (run.conclusion in ("success", "skipped")) == (
                set(shown.values()) <= {"success", "skipped"}
            )
