"""Finds the tests that only GitHub's own queue would start, as no candidate can."""

from __future__ import annotations

from dataclasses import replace

from bot.config.model import Config
from bot.gate import check_policy
from bot.gate.reasons import OnlyInMergeGroups, Reason
from bot.gate.triggers import CandidateCI, Target
from bot.workflows.forecast import Forecast
from bot.workflows.model import Job, Workflows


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
