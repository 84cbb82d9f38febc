"""Which of a PR's failed jobs get a second run before it is refused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from bot.facts import ACTIONS, Check
from bot.gate.checks import current
from bot.workflows.model import Workflows


def runs_to_repeat(
    failed: Sequence[Check], checks: Sequence[Check], workflows: Workflows, steady: Collection[str]
) -> frozenset[int] | None:
    """The workflow runs in which these jobs failed. None unless every failure may be a flake.

    `steady` names the jobs that have often run and never flaked. GitHub reruns all the failed jobs
    of a run, with those that need them, so each of those must be safe to repeat.
    """
    run_ids = frozenset(check.workflow_run_id or 0 for check in failed)
    if 0 in run_ids or any(c.kind != "run" or c.app_slug != ACTIONS for c in failed):
        return None
    causes = [
        c for c in failed if c.conclusion != "cancelled" and workflows.role_of(c) != "summary"
    ]
    counts = Counter(
        c.label for c in checks if c.state == "failure" and c.conclusion != "cancelled"
    )
    if {check.workflow_run_id for check in causes} != run_ids or any(
        check.label in steady or workflows.role_of(check) == "pr" or counts[check.label] > 1
        for check in causes
    ):
        return None
    own = [c for c in current(checks) if c.kind == "run" and c.workflow_run_id in run_ids]
    origins = [workflows.jobs_of(check) for check in own if check.state == "failure"]
    if not all(origins) or any(
        check.conclusion == "waiting" or check.state == "held" for check in own
    ):
        return None
    again = {job for jobs in origins for job in jobs}
    for job in workflows.jobs:  # each comes after those that it needs
        if again.intersection(job.needs):
            again.add(job)
    may_deploy = any("deploys" in job.signs.effects or job.signs.calls_unseen for job in again)
    return None if may_deploy else run_ids
