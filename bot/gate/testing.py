"""Where a pull request is tested: on a candidate, or in place, on its own updated head."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import Struct, structs

from bot.config.model import Config
from bot.facts import Check, PullRequest
from bot.gate import check_policy
from bot.gate.checks import CheckPolicy, Names, Tally, is_named
from bot.gate.reasons import InPlace, OnlyInMergeGroups, Reason
from bot.gate.triggers import CandidateCI, Target, counts
from bot.patterns import matches_name
from bot.workflows.forecast import Forecast
from bot.workflows.model import Job, Workflows

OUTSIDE_PROOF_LASTS = 7 * 86400  # seconds; no file shows when a check outside Actions changes


class Proof(Struct, frozen=True):
    """That a job treats candidates unlike the PRs that they stand for."""

    cause: Literal["fails", "closes", "silent"]
    workflow: str
    digest: str
    at: float
    always: bool  # so no candidate is worth trying


@dataclass(frozen=True, slots=True)
class PullCI:
    """What is known of the CI that one pull request meets."""

    alone: CandidateCI  # for a candidate that holds this PR and no other
    proofs: Mapping[str, Proof]
    in_place: InPlace | None  # as its candidates have shown
    silent_since: float | None  # set if no CI can start on the PR


@dataclass(frozen=True, slots=True)
class Testing:
    candidate: CheckPolicy
    own_checks_suffice: bool
    in_place: InPlace | None


def standing(proofs: Mapping[str, Proof], workflows: Workflows, now: float) -> dict[str, Proof]:
    return {
        job: proof
        for job, proof in proofs.items()
        if proof.digest == workflows.digest_of(proof.workflow)
        and (proof.digest or now < proof.at + OUTSIDE_PROOF_LASTS)
    }


def own_policy(policy: CheckPolicy, ci: PullCI, pr: PullRequest) -> CheckPolicy:
    """A job that judges the PR is no sign that its code was tested."""
    workflows = ci.alone.workflows
    judging = {check for check in pr.checks if workflows.role_of(check) == "pr"}
    names = Names(pr.checks)
    tests_code = any(
        not found or not judging.issuperset(found) for found in map(names.find, policy.wanted)
    )
    quiet = policy.quiet or not tests_code
    if not quiet:
        return policy
    not_ci = (*policy.not_ci, *sorted(check.label for check in judging if check.kind == "run"))
    return structs.replace(policy, quiet=True, not_ci=not_ci, silent_since=ci.silent_since)


def starts_nothing(ci: CandidateCI, pr: PullRequest, config: Config) -> bool:
    """Whether the repository has workflows that test code, and none can start on this PR."""
    policy = CheckPolicy(ignored=(*config.checks.optional, *check_policy.pr_only(config)))
    jobs = [job for job in ci.workflows.jobs if counts(job, policy)]
    if ci.workflows.unreadable or not any(map(ci.unfiltered.may_run, jobs)):
        return False
    return not any(map(ci.of_pull(pr).may_report, jobs))


def choose_testing(
    ci: PullCI, config: Config, pr: PullRequest, asked: CheckPolicy, results: Tally, *, direct: bool
) -> Testing:
    """`results` are the PR's own. It is `direct` if its base is the trunk."""
    alone = ci.alone
    candidate = check_policy.for_candidate(config, asked, results, alone.workflows)
    in_place = _in_place(ci, config, candidate, pr, results.passed)
    own = alone.of_pull(pr)
    counted = [job for job in alone.workflows.jobs if counts(job, candidate)]
    only_queued = any(alone.fullest.may_run(job) and not own.may_run(job) for job in counted)
    fresh = check_policy.results_on_its_base(pr, asked if in_place else candidate)
    if not (direct and fresh and fresh.complete):
        return Testing(candidate, False, in_place)
    passed = Names(fresh.passed)
    if not in_place:
        suffice = not candidate.quiet and all(map(passed.find, candidate.wanted))
        return Testing(candidate, suffice and not only_queued, None)
    # A candidate is left only with what the PR cannot run.
    seen = Names(fresh.seen)
    rest = CheckPolicy(
        wanted=tuple(one for one in candidate.wanted if not seen.find(one)),
        ignored=(*candidate.ignored, *(c.label for c in fresh.seen if not c.workflow)),
        done=frozenset(job.id for job in alone.workflows.jobs if own.may_run(job)),
    )
    return Testing(rest, not (rest.wanted or only_queued), in_place)


def lost_jobs(workflows: Workflows, target: Target, config: Config) -> list[Job]:
    """Jobs that would test code in GitHub's own queue, and that no candidate can start."""
    if not any("merge_group" in workflow.triggers for workflow in workflows.readable):
        return []
    queued = replace(target.event("merge_group"), branch=f"gh-readonly-queue/{target.trunk}/pr-1")
    in_group, ci = Forecast(workflows, [queued], None), CandidateCI(workflows, target, None)
    on_a_pull = ci.of_pull(None)  # where candidates are skipped, the PR is tested in place
    return [
        job
        for job in workflows.jobs
        if job.role == "code" and in_group.may_run(job) and not job.is_named(config.checks.optional)
        if not ci.fullest.may_run(job) and not on_a_pull.may_run(job)
    ]


def judge_workflows(workflows: Workflows, target: Target, config: Config) -> list[Reason]:
    if config.queue.verify == "pr" or not (lost := lost_jobs(workflows, target, config)):
        return []
    ci = CandidateCI(workflows, target, None)
    reasons: list[Reason] = []
    for workflow in workflows.readable:
        if jobs := [job for job in workflow.jobs if job in lost]:
            reasons.append(
                OnlyInMergeGroups(
                    workflow.path,
                    tuple(job.label for job in jobs),
                    lacks_trigger=not any(
                        flow is workflow and event.name == "push"
                        for flow, event in ci.fullest.starts
                    ),
                    has_condition=any(
                        "merge_group" in condition.source or "event_name" in condition.source
                        for job in jobs
                        for condition in job.conditions
                    ),
                )
            )
    return reasons


def skipped_on_candidates(ci: CandidateCI, pr: PullRequest | None) -> list[Job]:
    """Jobs that test code when the bot updates a PR, and do less or nothing on a candidate."""
    updated = ci.of_pull(pr, updated=True)
    by_a_person = ci.opened_by(pr.author.login if pr and pr.author else "author")

    def skips_a_step(job: Job) -> bool:
        pairs = zip(by_a_person.steps_run(job), ci.fullest.steps_run(job), strict=True)
        return any(there is not False and here is False for there, here in pairs)

    return [
        job
        for job in ci.workflows.jobs
        if job.role == "code" and updated.may_run(job)
        if not ci.fullest.may_run(job) or skips_a_step(job)
    ]


def _in_place(
    ci: PullCI, config: Config, candidate: CheckPolicy, pr: PullRequest, passed: tuple[Check, ...]
) -> InPlace | None:
    def is_exempt(job: str) -> bool:
        names = job, job.partition(" / ")[2]
        return any(matches_name(p, name) for p in config.checks.pr_only for name in names)

    if config.queue.verify == "pr":
        return None
    if ci.in_place and not (ci.in_place.jobs and all(map(is_exempt, ci.in_place.jobs))):
        return ci.in_place
    for job, proof in ci.proofs.items():
        if proof.always and not is_exempt(job) and any(is_named(c, [job]) for c in passed):
            return InPlace(proof.cause, (job,))
    skipped = tuple(
        job.label
        for job in (skipped_on_candidates(ci.alone, pr) if candidate.ran else ())
        if job.id in candidate.ran and counts(job, candidate)
    )
    return InPlace("skips", skipped) if skipped else None
