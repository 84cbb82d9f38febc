"""Runs one candidate of the unchanged trunk, reports what CI made of it, and removes it."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence

from bot import lookups
from bot.facts import CANDIDATE_PREFIX, Check
from bot.gate.checks import CheckPolicy, Tally, current
from bot.gate.triggers import next_trigger
from bot.gate.verdict import checks_deadline
from bot.git.mirror import Mirror
from bot.github.client import RepositoryClient
from bot.install.findings import Finding
from bot.messages.copies import Text
from bot.messages.reasons import names
from bot.queue import candidates
from bot.queue.likeness import Likeness
from bot.queue.reconcile import current_queue
from bot.queue.results import read_checks, tally_run
from bot.queue.state import QueueState
from bot.service.dry_run import dry_run
from bot.settings import Settings
from bot.store.queue_tables import Run
from bot.store.tables import Repo
from bot.workflows.model import Workflows

LONGEST_POLL = 15  # seconds
WAYS = {"push": "a pushed branch", "draft": "a draft PR", "ready": "a PR that is ready for review"}


async def rehearse(
    settings: Settings, repo: Repo, branch: str, policy: CheckPolicy
) -> list[Finding]:
    async with dry_run(settings, repo) as ctx:
        queue = await current_queue(ctx, branch)
        tip = await ctx.mirror.commit(queue.row.tip)
        likeness = Likeness([Text(tip.message.partition("\n")[0] + " (rehearsal)", "")], [tip])
        tree = await ctx.mirror.tree(tip.sha)
        run = await candidates.prepare(
            queue, [], policy, tree, likeness, prefix=ctx.app.rehearsal_prefix(ctx.now())
        )
        ref, commit, mirror = run.ref or "", run.commit, ctx.mirror
        checks: Sequence[Check] = ()
        try:
            await candidates.publish(queue, run)
            if not (followed := await _follow(queue, run)):
                fix = f"Let the App create branches under {CANDIDATE_PREFIX}, and open PRs."
                return [Finding("fault", "rehearsal", "GitHub refused the candidate.", fix)]
            checks, results = followed
        finally:  # on Ctrl-C too
            await _remove(ctx.github, mirror, ref, commit)
        workflows = await lookups.workflows(ctx, tip.sha)
        on_trunk = current(await lookups.checks(ctx, tip.sha))
        return list(_report(run.trigger, results, current(checks), on_trunk, workflows))


async def _follow(queue: QueueState, run: Run) -> tuple[tuple[Check, ...], Tally] | None:
    """Wait for all of CI, past its first failure. None if the candidate was given up."""
    ctx = queue.ctx
    while run.state == "running":
        await candidates.open_pull(queue, run)
        checks = await read_checks(queue, run)
        results, now = await tally_run(queue, run, checks), ctx.now()
        busy = any(check.state == "pending" for check in checks)
        unmet = results.missing or results.lacks_a_success
        if not busy and (results.failed or (not unmet and now >= results.settles_at)):
            return checks, results
        if now >= checks_deadline(results, queue.config, run.started_at):
            return checks, results
        if (
            not busy
            and now >= max(run.triggered_at, results.changed_at) + candidates.ESCALATE_AFTER
        ):
            if not (trigger := next_trigger(queue.config.queue.trigger, run.trigger)):
                return checks, results
            await candidates.escalate(queue, run, trigger)
        await asyncio.sleep(min(LONGEST_POLL, 0.2 + (now - run.started_at) / 4))
    return None


async def _remove(github: RepositoryClient, mirror: Mirror, ref: str, commit: str) -> None:
    """Delete the branch and cancel its CI. It needs no database, which may be unusable by now."""
    await mirror.delete_branches([ref])
    for check in await github.read.checks(commit):
        if check.kind == "workflow" and not check.finished:
            await github.cancel_workflow_run(check.id)


def _report(
    trigger: str,
    results: Tally,
    checks: Sequence[Check],
    on_trunk: Sequence[Check],
    workflows: Workflows,
) -> Iterator[Finding]:
    text = f"The unchanged trunk ran as {WAYS[trigger]}, which is now removed."
    if results.passed:
        text += f" Passed: {names((check.label for check in results.passed), 50)}."
    yield Finding("ok" if results.passed else "warning", "rehearsal", text)
    red = {check.label for check in on_trunk if check.state == "failure"}
    if failed := [check.label for check in results.failed if check.label in red]:
        text = f"{names(failed)} failed, as on the trunk's own commit."
        yield Finding("fault", "rehearsal", text, "Mend the trunk, or the queue will hold.")
    if failed := [check.label for check in results.failed if check.label not in red]:
        text = f"{names(failed)} failed. A PR whose candidates fail so is tested in place."
        fix = "If it tests no code, list it under `checks.pr_only`."
        yield Finding("warning", "rehearsal", text, fix)
    if unmet := [*results.missing, *(check.label for check in results.pending)]:
        fix = "Check the required names. CI with a path filter ignores a run that changes nothing."
        yield Finding("warning", "rehearsal", f"No result came from {names(unmet)}.", fix)
    jobs = [check for check in checks if check.kind == "run"]
    if skipped := [check.label for check in jobs if check.conclusion == "skipped"]:
        yield Finding("ok", "rehearsal", f"Skipped: {names(skipped, 50)}.")
    judging = [c.label for c in jobs if c.state == "failure" and workflows.role_of(c) == "pr"]
    if judging:
        text = f"{names(judging)} failed, which does not count: it is judged on the PR."
        yield Finding("ok", "rehearsal", text)
