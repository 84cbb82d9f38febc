"""When a PR's own CI may stand for its candidate, and what proves that it tested the same tree."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from bot.facts import ACTIONS, Check, PullRequest
from bot.gate.checks import CheckPolicy, Tally, tally
from bot.gate.route import WORKFLOWS
from bot.gate.triggers import CandidateCI, counts, stands_for
from bot.workflows.model import Job, Workflows

MAX_JOBS = 64  # each costs a request and a download
# `actions/checkout` ends by asking git for the commit. Each line of a log may have a time stamp.
_SHOWS_COMMIT = re.compile(r"\[command\][^\n]{0,200} log -1 --format='?%H'?\r?\n([^\n]*)")
_COMMIT = re.compile(r"(?:\S+Z )?'?([0-9a-f]{40})'?\s*")
_WITHOUT_GIT = "will be downloaded using the GitHub REST API"


class OwnRun(Struct, frozen=True):
    """The CI on a PR's own head, where it has all the jobs that a candidate would."""

    started_at: float
    ended_at: float | None
    is_provable: bool  # its logs can show which tree it tested


def describe(
    ci: CandidateCI, policy: CheckPolicy, pr: PullRequest, results: Tally, now: float
) -> OwnRun:
    jobs = [job for job in ci.workflows.jobs if counts(job, policy)]
    tests = [job for job in jobs if job.role == "code" and ci.fullest.may_run(job)]
    is_provable = (
        bool(tests)
        and all(job.signs.logs_its_commit for job in tests)
        and _runs_in_full(ci, tests, pr, results)
        and all(any(stands_for(one, job) for job in ci.workflows.jobs) for one in policy.wanted)
        and not any(path.startswith(f"{WORKFLOWS}/") for path in ci.files or ())
    )
    suites = {check.suite_id for check in (*results.passed, *results.pending)}
    started_at = min(
        (c.started_at for c in pr.checks if c.suite_id in suites if c.started_at), default=now
    )
    return OwnRun(started_at, results.changed_at if results.complete else None, is_provable)


def witnesses(
    checks: Sequence[Check], candidate: CheckPolicy, workflows: Workflows
) -> list[Check] | None:
    """For each passed job that tests code, the check whose log can show its tree.

    None if some job has none. A job that also runs on a push needs only its run for the PR.
    """
    results, jobs = tally(checks, candidate), defaultdict(list)
    for check in (*results.passed, *results.pending):
        if check.kind != "workflow" and workflows.role_of(check) == "code":
            jobs[check.workflow_id, check.label].append(check)
    found = []
    for twins in jobs.values():
        able = [check for check in twins if _can_show_its_tree(check, workflows)]
        if not able and all(check.finished for check in twins):
            return None
        found += [check for check in able if check.finished]
    return found if len(jobs) <= MAX_JOBS else None


def checked_out(log: str) -> str | None:
    """The commit that a job checked out.

    A PR's code can print such lines too, but cannot take back those of the checkout step. So all
    must agree, and a forged one can only void the proof.
    """
    lines = [_COMMIT.fullmatch(line) for line in _SHOWS_COMMIT.findall(log)]
    commits = {line[1] if line else None for line in lines}
    return commits.pop() if len(commits) == 1 and _WITHOUT_GIT not in log else None


def _runs_in_full(ci: CandidateCI, tests: Sequence[Job], pr: PullRequest, results: Tally) -> bool:
    """Whether the PR's test merge gets each job and step that a candidate would.

    A push tests only the head, and a job may have been skipped while the PR was a draft.
    """
    own = ci.of_pull(pr, with_push=False)
    passed = {job for check in results.passed for job in ci.workflows.jobs_of(check)}
    for job in tests:
        steps = zip(own.steps_run(job), ci.fullest.steps_run(job), strict=True)
        if any(here is False and there is not False for here, there in steps):
            return False
        if any("draft" in step.source.lower() for step in job.step_conditions):
            return False
        is_skipped = results.complete and job not in passed
        if is_skipped and (ci.fullest.runs(job) or _depends_on_the_event(job)):
            return False
    return True


def _depends_on_the_event(job: Job) -> bool:
    """Whether more than the changed files may have decided to skip it."""
    conditions = (condition.source for it in (job, *job.needs) for condition in it.conditions)
    return any("github." in text for text in conditions) or any(
        it.signs.reads_pr for it in job.needs
    )


def _can_show_its_tree(check: Check, workflows: Workflows) -> bool:
    jobs = workflows.jobs_of(check)
    is_of_a_pull = check.app_slug == ACTIONS and check.event == "pull_request"
    return is_of_a_pull and bool(jobs) and all(job.signs.logs_its_commit for job in jobs)
