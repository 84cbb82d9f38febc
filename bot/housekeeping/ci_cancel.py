"""Cancels the workflow runs of a PR that a person closed unmerged."""

from __future__ import annotations

from bot import lookups
from bot.config.housekeeping import CI_LABEL_PREFIX
from bot.github.issues import PullDetails
from bot.github.workflow_runs import ActionsRun, runs_of_commit
from bot.housekeeping.context import IssueContext
from bot.store.housekeeping_tables import HousekeepingSource


def belongs_to(run: ActionsRun, number: int, pull: PullDetails, *, branch_is_its_own: bool) -> bool:
    """Whether the run is this PR's. Its commit may also be under test for others."""
    if run.event in ("pull_request", "pull_request_target"):
        return (run.source, run.branch) == (pull.head_repository, pull.head_branch)
    is_its_tag = CI_LABEL_PREFIX in run.branch.lower() and run.branch.endswith(f"/{number}")
    is_its_branch = branch_is_its_own and run.branch == pull.head_branch
    return run.event == "push" and (is_its_tag or is_its_branch)


async def cancel_ci(subject: IssueContext) -> None:
    ctx, issue, pull = subject.ctx, subject.issue, subject.issue.pull
    if not (
        pull and subject.settings.config.cancel_on_close and subject.updates.closed_by_a_person
    ):
        return
    if pull.merged or issue.closed_at in (None, subject.memory.ci_cancelled_at):
        return
    running = [run for run in await runs_of_commit(ctx.github, pull.head) if not run.finished]
    if running and (
        pull.from_fork or not await ctx.github.open_pulls(head_branch=pull.head_branch)
    ):
        # Anybody can open a PR from one of the repository's branches, and close it.
        is_own = (
            not pull.from_fork
            and await subject.by_a_writer()
            and not await _is_long_lived(subject, pull.head_branch)
        )
        for run in running:
            if belongs_to(run, issue.number, pull, branch_is_its_own=is_own):
                await ctx.record()
                await ctx.github.cancel_workflow_run(run.id)
    await subject.remember(ci_cancelled_at=issue.closed_at)


async def _is_long_lived(subject: IssueContext, branch: str) -> bool:
    ctx = subject.ctx
    if branch == (await ctx.db.get_one(HousekeepingSource, ctx.repo.id)).branch:
        return True
    return (await lookups.rules(ctx, branch, ctx.cycle.began)).protected
