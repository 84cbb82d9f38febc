"""Where a pull request is tested: on a candidate, or in place, on its own updated head."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import Struct, structs

from bot.config.model import Config
from bot.facts import Check, PullRequest
from bot.gate import check_policy
from bot.gate.candidate_checks import code_jobs, is_filtered_out, unrun_jobs
from bot.gate.checks import CheckPolicy, Names, Tally, Wanted, is_named, tally
from bot.gate.reasons import InPlace, OnlyInMergeGroups, Reason
from bot.gate.triggers import CandidateCI, Target, counts, stands_for
from bot.patterns import matches_name
from bot.workflows.forecast import Forecast
from bot.workflows.model import Job, Workflows

OUTSIDE_PROOF_LASTS = 7 * 86400  # seconds; no file shows when a check outside Actions changes
_READS_WORDS = re.compile(r"\.(?:title|body)\b", re.IGNORECASE)


class Proof(Struct, frozen=True):
    """A record that a job treats candidates unlike the PRs that they stand for."""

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
    needs_a_person: bool = False  # the bot's update would not start the jobs either
    own_run_may_suffice: bool = False  # it has, or will have, all the jobs of a candidate


def valid_proofs(proofs: Mapping[str, Proof], workflows: Workflows, now: float) -> dict[str, Proof]:
    return {
        job: proof
        for job, proof in proofs.items()
        if proof.digest == workflows.digest_of(proof.workflow)
        and (proof.digest or now < proof.at + OUTSIDE_PROOF_LASTS)
    }


def own_policy(policy: CheckPolicy, ci: PullCI, pr: PullRequest) -> CheckPolicy:
    """Adapt the policy for a PR's own checks. Jobs that judge only the PR test no code."""
    workflows = ci.alone.workflows
    if ci.in_place and ci.in_place.outside:
        again = (Wanted(name) for name in ci.in_place.outside)
        policy = structs.replace(policy, wanted=(*policy.wanted, *again))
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
    return is_filtered_out(ci, policy, pr)


def own_results(results: Tally, ci: PullCI, pr: PullRequest, asked: CheckPolicy) -> Tally:
    """Amend the results of a PR tested in place: what ran before its update must run again."""
    if not ci.in_place or not ci.in_place.ran or not results.complete:
        return results
    workflows, updated = ci.alone.workflows, ci.alone.of_pull(pr, updated=True)
    before = code_jobs(structs.replace(asked, ran=ci.in_place.ran), workflows)
    skipped = unrun_jobs(results.seen, [job for job in before if updated.may_run(job)], workflows)
    started = {check.workflow for check in pr.checks}
    missing = tuple(dict.fromkeys(c.workflow for c in skipped if c.workflow not in started))
    return replace(results, missing=missing, skipped=() if missing else skipped)


def choose_testing(
    ci: PullCI, config: Config, pr: PullRequest, asked: CheckPolicy, results: Tally, *, direct: bool
) -> Testing:
    """Decide where a PR is tested, from its own `results`. `direct`: its base is the trunk."""
    alone, workflows = ci.alone, ci.alone.workflows
    candidate = check_policy.for_candidate(config, asked, results, workflows)
    candidate, stranded = _waive_unreachable(alone, pr, candidate)
    why = _why_in_place(ci, config, candidate, pr, results.passed, stranded)
    in_place = why and _with_what_ran(why, pr, candidate, results)
    needs_a_person = bool(in_place and stranded)
    fresh = check_policy.results_on_its_base(pr, asked if in_place else candidate)
    if in_place and in_place.head != pr.head and not pr.proposed_elsewhere:
        fresh = tally(pr.checks, asked)  # the bot updates a PR only once the trunk is its base
    if not (direct and fresh and (fresh.complete or (fresh.pending and not in_place))):
        return Testing(candidate, False, in_place, needs_a_person)
    updated = alone.of_pull(pr, updated=True)
    done = {job for check in fresh.passed for job in workflows.jobs_of(check)}
    done.update(filter(updated.may_run, workflows.jobs))
    left = [job for job in workflows.jobs if job not in done and alone.fullest.may_run(job)]
    has_more = any(job.role == "code" and counts(job, candidate) for job in left)
    if not in_place:
        suffice = not candidate.quiet and all(map(Names(fresh.passed).find, candidate.wanted))
        suffice &= fresh.complete and not has_more
        may_suffice = suffice or not (fresh.complete or has_more)
        return Testing(candidate, suffice, None, own_run_may_suffice=may_suffice)
    # A candidate is left only with what the PR has not run.
    seen = Names(fresh.seen)
    rest = CheckPolicy(
        wanted=tuple(one for one in candidate.wanted if not seen.find(one)),
        ignored=(*candidate.ignored, *(c.label for c in fresh.seen if not c.workflow)),
        done=frozenset(job.id for job in done),
    )
    return Testing(rest, not (rest.wanted or has_more), in_place, needs_a_person)


def is_exempt(why: InPlace, config: Config) -> bool:
    """Whether `checks.pr_only` lifts the need to test in place. Not if a job closes PRs."""
    return why.cause not in ("closes", "unsigned") and all(
        any(
            matches_name(p, name)
            for p in config.checks.pr_only
            for name in (job, job.partition(" / ")[2])
        )
        for job in why.jobs
    )


def words_steer(ci: CandidateCI, pr: PullRequest) -> bool:
    """Whether its title or text turns a step on or off, as it would for all in its candidate."""
    steps = (step for job in ci.workflows.jobs if job.role != "pr" for step in job.step_conditions)
    reading = [step for step in steps if _READS_WORDS.search(step.source)]
    pull = ci.target.event("pull_request")
    plain, own = (replace(pull, words=words) for words in (("", ""), (pr.title, pr.body)))
    return any(step.holds(plain.context) != step.holds(own.context) for step in reading)


def _waive_unreachable(
    ci: CandidateCI, pr: PullRequest, policy: CheckPolicy
) -> tuple[CheckPolicy, list[Job]]:
    """Waive the jobs that nothing the bot does can start. Also gives those that cannot be waived:
    a required one that gets the code, or all of them if no other job would test the tree.
    """
    if not policy.ran:
        return policy, []
    own, updated = ci.of_pull(pr), ci.of_pull(pr, updated=True)
    tested = code_jobs(policy, ci.workflows)
    unreached = [job for job in tested if not (ci.fullest.may_run(job) or updated.may_run(job))]
    stranded = [job for job in unreached if own.may_run(job)]  # the trunk has retired the others
    outside = any(one.must_succeed and not one.workflow for one in policy.wanted)
    if outside or len(unreached) < len(tested):
        required = [one for one in policy.wanted if not one.must_succeed]
        stranded = [
            job
            for job in stranded
            if job.signs.gets_code and _is_required(job, required, ci.workflows)
        ]
    waived = {job.id for job in unreached if job not in stranded}
    return structs.replace(policy, ran=policy.ran - waived), stranded


def _is_required(job: Job, required: list[Wanted], workflows: Workflows) -> bool:
    """Whether it is required, or a required summary needs it."""
    summaries = (it for it in workflows.jobs if it.role == "summary" and job in it.needs)
    return any(stands_for(one, it) for it in (job, *summaries) for one in required)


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


def _with_what_ran(
    why: InPlace, pr: PullRequest, candidate: CheckPolicy, results: Tally
) -> InPlace:
    """Record what has tested the PR, unless that was recorded before its update."""
    if why.ran is not None:
        return why
    wanted = {one.name for one in candidate.wanted}.union(why.jobs)
    outside = (c.name for c in results.passed if not c.workflow and c.name in wanted)
    return structs.replace(
        why, head=pr.head, ran=candidate.ran, outside=tuple(dict.fromkeys(outside))
    )


def _why_in_place(
    ci: PullCI,
    config: Config,
    candidate: CheckPolicy,
    pr: PullRequest,
    passed: tuple[Check, ...],
    stranded: list[Job],
) -> InPlace | None:
    if config.queue.verify == "pr":
        return None
    if stranded:
        return InPlace("skips", tuple(job.label for job in stranded))
    if ci.in_place and not is_exempt(ci.in_place, config):
        return ci.in_place
    for job, proof in ci.proofs.items():
        known = InPlace(proof.cause, (job,))
        if (
            proof.always
            and not is_exempt(known, config)
            and any(is_named(c, [job]) for c in passed)
        ):
            return known
    tested = code_jobs(candidate, ci.alone.workflows)
    skipped = (
        [job for job in skipped_on_candidates(ci.alone, pr) if job in tested] if tested else []
    )
    return InPlace("skips", tuple(job.label for job in skipped)) if skipped else None


def lost_jobs(workflows: Workflows, target: Target, config: Config) -> list[Job]:
    """Jobs that would test code in GitHub's own queue, and that no candidate can start."""
    if not any("merge_group" in workflow.triggers for workflow in workflows.readable):
        return []
    queued = replace(target.event("merge_group"), branch=f"gh-readonly-queue/{target.trunk}/pr-1")
    in_group, ci = Forecast(workflows, [queued], None), CandidateCI(workflows, target, None)
    waived = *config.checks.optional, *check_policy.pr_only(config)
    on_a_pull = ci.of_pull(None)  # where candidates are skipped, the PR is tested in place
    return [
        job
        for job in workflows.jobs
        if job.role == "code" and in_group.may_run(job) and not job.is_named(waived)
        if job.signs.gets_code or not job.signs.relays  # some only stand in for a required check
        if not ci.fullest.may_run(job) and not on_a_pull.may_run(job)
    ]


def judge_merge_groups(workflows: Workflows, target: Target, config: Config) -> list[Reason]:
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
                    has_push="push" in workflow.triggers,
                    has_condition=any(
                        "merge_group" in condition.source or "event_name" in condition.source
                        for job in jobs
                        for condition in job.conditions
                    ),
                )
            )
    return reasons
