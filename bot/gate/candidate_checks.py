"""What a candidate must pass, going by its own workflows, and whether it has."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from bot.facts import Check, PullRequest
from bot.gate.checks import (
    QUIET_SECONDS,
    CheckPolicy,
    Tally,
    Wanted,
    current,
    is_named,
    tally,
    without_cancelled_twins,
)
from bot.gate.triggers import CandidateCI, counts, stands_for
from bot.workflows.model import Job, Workflow, Workflows


def tally_candidate(
    checks: Sequence[Check], policy: CheckPolicy, ci: CandidateCI, trigger: str, since: float
) -> Tally:
    """Tally a candidate's checks under its PRs' `policy`. Its CI was triggered at `since`."""
    latest, workflows = without_cancelled_twins(current(checks)), ci.workflows
    due, likely = _expected(ci, policy, trigger)
    starting = {workflow for workflow, _ in due}
    wanted = tuple(_adjusted(one, ci, starting) for one in policy.wanted)
    is_firm = bool(due) or not all(one.may_be_absent for one in wanted)
    needs_none = bool(policy.done) or (not is_firm and is_filtered_out(ci, policy))
    fitted = replace(
        policy,
        wanted=wanted,
        quiet=not is_firm or (policy.quiet and not needs_none),
        silent_since=since if needs_none else None,
    )
    results = tally(latest, fitted, _left_out(latest, workflows, policy))
    started = {(check.workflow, check.event) for check in checks}
    unstarted = tuple(dict.fromkeys(workflow for workflow, _ in sorted(due - started)))
    if likely - started:  # nothing shows that it is enabled, so it gets only a moment
        results = dataclasses.replace(
            results, settles_at=max(results.settles_at, since + QUIET_SECONDS)
        )
    causes = tuple(check for check in results.failed if workflows.role_of(check) != "summary")
    over = not (results.pending or results.failed or results.missing or unstarted)
    return dataclasses.replace(
        results,
        failed=causes or results.failed,
        skipped=results.skipped
        or (unrun_jobs(latest, _jobs_to_repeat(policy, ci, trigger), workflows) if over else ()),
        missing=(*results.missing, *unstarted),
        unstarted=unstarted,
    )


def is_filtered_out(ci: CandidateCI, policy: CheckPolicy, pr: PullRequest | None = None) -> bool:
    """Whether there is CI that counts, and none of it starts for the candidate, or for `pr`."""
    jobs = [job for job in ci.workflows.jobs if counts(job, policy)]
    if ci.workflows.unreadable or not any(map(ci.unfiltered.may_run, jobs)):
        return False
    return not any(map(ci.of_pull(pr).may_report if pr else ci.fullest.may_run, jobs))


def code_jobs(policy: CheckPolicy, workflows: Workflows) -> list[Job]:
    """The jobs that tested the PRs' code, and so must run on the tree that lands."""
    ran = (job for job in workflows.jobs if job.id in policy.ran)
    return [job for job in ran if job.role == "code" and counts(job, policy)]


def unrun_jobs(
    checks: Sequence[Check], jobs: Sequence[Job], workflows: Workflows
) -> tuple[Check, ...]:
    """A skipped check for each of these jobs that none of the checks shows to have run."""
    runs = (check for check in checks if check.kind == "run" and check.conclusion != "skipped")
    ran = {job for check in runs for job in workflows.jobs_of(check)}
    return tuple(
        Check("run", job.name, "skipped", 0, conclusion="skipped", workflow=job.workflow)
        for job in jobs
        if job not in ran
    )


def may_misjudge(check: Check, workflows: Workflows) -> bool:
    """Whether the job reads something in which a candidate differs from its PR."""
    return any(job.reads_pr for job in workflows.jobs_of(check))


def _expected(
    ci: CandidateCI, policy: CheckPolicy, trigger: str
) -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
    """The (workflow, event) pairs that must start, and those that may be disabled."""
    forecast, on_any_pull = ci.forecast(trigger), dataclasses.replace(ci, files=None).of_pull(None)
    due, likely = set(), set()

    def is_for_the_queue(workflow: Workflow) -> bool:
        return not any(map(on_any_pull.may_report, workflow.jobs))

    for (workflow, event), sure in forecast.starts.items():
        if sure and any(forecast.may_run(job) and counts(job, policy) for job in workflow.jobs):
            ran = any(job.id in policy.ran for job in workflow.jobs)
            if ran or (event.name == "push" and is_for_the_queue(workflow)):
                due.add((workflow.name, event.name))
            elif policy.ran or policy.done:
                likely.add((workflow.name, event.name))
    return due, likely


def _adjusted(wanted: Wanted, ci: CandidateCI, starting: set[str]) -> Wanted:
    """Relax a wanted check where the candidate's workflows show that it need not report."""
    if wanted.must_succeed and not wanted.workflow:
        return wanted
    jobs = [job for job in ci.workflows.jobs if stands_for(wanted, job)]
    jobs = jobs if wanted.glob else [job for job in jobs if "*" not in job.name] or jobs

    def is_elsewhere(job: Job) -> bool:
        return job.role == "pr" or (
            ci.unfiltered.may_report(job) and not ci.fullest.may_report(job)
        )

    if jobs and all(map(is_elsewhere, jobs)):
        return replace(wanted, may_be_absent=True)
    if not wanted.workflow or ci.workflows.unreadable:
        return wanted
    could_start = any(workflow.name == wanted.workflow for workflow, _ in ci.fullest.starts)
    return replace(
        wanted,
        may_be_absent=wanted.may_be_absent or wanted.workflow in starting or not could_start,
        must_succeed=wanted.must_succeed and not jobs,  # `unrun_jobs` sees to those
    )


def _left_out(latest: Sequence[Check], workflows: Workflows, policy: CheckPolicy) -> set[Check]:
    """Checks that are judged on the PR, and summaries that failed only through those."""
    left_out, suites = set(), defaultdict(list)
    for check in latest:
        jobs = workflows.jobs_of(check)
        is_pr_only = check.kind == "run" and is_named(check, policy.not_ci)
        if is_pr_only or (jobs and all(it.role == "pr" or it.id in policy.done for it in jobs)):
            left_out.add(check)
        if check.kind == "run" and check.state == "failure":
            suites[check.suite_id].append(check)
    for check in latest:
        if workflows.role_of(check) == "summary" and check.state in ("failure", "skipped"):
            causes = [c for c in suites[check.suite_id] if workflows.role_of(c) != "summary"]
            if causes and left_out.issuperset(causes):
                left_out.add(check)
    return left_out


def _jobs_to_repeat(policy: CheckPolicy, ci: CandidateCI, trigger: str) -> list[Job]:
    """The jobs that tested its PRs' code, less any that its trigger is known not to start."""
    started = ci.forecast(trigger)
    return [
        job
        for job in code_jobs(policy, ci.workflows)
        if started.may_report(job) or not ci.fullest.may_report(job)
    ]
