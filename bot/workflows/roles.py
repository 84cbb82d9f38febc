"""Tells the jobs that judge a pull request from those that may test its code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from bot.workflows.model import Job, Role, Trigger

# With these a job can be handed the proposed code, or another tree to test.
_CODE_EVENTS = {"push", "pull_request", "merge_group"}
_ON_WORDS = {"edited", "labeled", "unlabeled"}


def assign_roles(jobs: Sequence[Job], triggers: Mapping[str, Trigger]) -> None:
    """Set the role of each job of one workflow. In doubt, a job tests code."""
    for job in jobs:
        job.role = _role(job, triggers)
    # If the job that a test waits for failed on a candidate, the test would be skipped.
    awaited: set[Job] = set()
    for job in reversed(jobs):
        if job.role == "code" or job in awaited:
            awaited.update(job.needs)
    for job in jobs:
        judges_pr = job.role == "pr"
        if judges_pr and (job in awaited or any(need.role != "pr" for need in job.needs)):
            job.role = "summary" if _is_summary(job) else "code"
        follows_pr = job.signs.relays and any(need.reads_pr for need in job.needs)
        job.reads_pr = judges_pr or follows_pr or (job.signs.reads_pr and job.role != "summary")


def _role(job: Job, triggers: Mapping[str, Trigger]) -> Role:
    signs = job.signs
    if _is_summary(job):
        return "pr" if all(need.role == "pr" for need in job.needs) else "summary"
    if any(need.role != "pr" for need in job.needs):
        return "code"
    if "pull_request_target" in triggers and _CODE_EVENTS.isdisjoint(triggers):
        return "code" if signs.gets_pr_code or signs.reaches_out else "pr"
    if signs.gets_code or signs.reaches_out:
        return "code"
    if all(event.startswith("pull_request_review") for event in triggers):
        return "pr"
    on_pull = triggers.get("pull_request")
    follows_words = on_pull and not _ON_WORDS.isdisjoint(on_pull.types) and signs.names_words
    return "pr" if follows_words or (signs.reads_words and not signs.runs_unseen) else "code"


def _is_summary(job: Job) -> bool:
    return bool(job.needs) and job.signs.relays and not job.signs.gets_code
