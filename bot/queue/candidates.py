"""Puts a candidate in front of CI, and takes it away again."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from bot import lookups
from bot.gate.candidate_checks import is_filtered_out
from bot.gate.candidate_labels import Labels
from bot.gate.check_policy import combined
from bot.gate.checks import QUIET_SECONDS, CheckPolicy
from bot.gate.reasons import GaveUp, GitHubRefused, Reason, RunHeldUp
from bot.gate.triggers import CandidateCI, learned_trigger, trigger_for
from bot.git.build import commit_tree
from bot.git.errors import LeaseLost, NotFetched, PushRefused
from bot.github.errors import DraftsUnsupported, Refused
from bot.github.issues import add_labels
from bot.lifecycle.entries import Blamed
from bot.lifecycle.retry import MAX_DELAY
from bot.lifecycle.runs import (
    CallFailed,
    Opening,
    PullOpened,
    PullRefused,
    Pushing,
    Triggered,
    retry_of,
    was_pushed,
)
from bot.lookups.cached_checks import cache_checks
from bot.lookups.ci import candidate_ci, target
from bot.messages import merging
from bot.messages.copies import PLACEHOLDER, candidate_commit, candidate_pull
from bot.messages.reasons import explain
from bot.queue.likeness import Likeness, likeness_of
from bot.queue.state import QueueState, merge_plan_of
from bot.queue.transitions import apply, apply_to_run, finish
from bot.step.context import StepContext
from bot.step.errors import REPOSITORY_WIDE, TRANSIENT_ERRORS, failure_of
from bot.step.outbox import say
from bot.store.queue_tables import CandidatePull, Entry, Run

ESCALATE_AFTER = 120  # seconds without any check before the next trigger is tried


def new_run(
    queue: QueueState, entries: Sequence[Entry], policy: CheckPolicy, commit: str, tree: str
) -> Run:
    now = queue.ctx.now()
    run = Run(
        repo_id=queue.row.repo_id,
        branch=queue.branch,
        entries=tuple(entry.id for entry in entries),
        numbers=tuple(entry.number for entry in entries),
        policy=policy,
        commit=commit,
        tree=tree,
        onto=queue.row.tip,
        trunk_move=queue.row.moves,
        valid_on=queue.row.tip,
        phase=Pushing(),
        trigger="push",
        triggered_at=now,
        started_at=now,
    )
    queue.ctx.db.add(run)
    queue.runs.append(run)
    return run


async def start(
    queue: QueueState, entries: Sequence[Entry], tree: str, purpose: str = "queue"
) -> Run:
    """Put a candidate of these entries in front of CI."""
    policy = combined(merge_plan_of(entry).candidate for entry in entries)
    run = await prepare(queue, entries, policy, tree, await likeness_of(queue, entries))
    run.purpose = purpose
    await publish(queue, run)
    return run


async def prepare(
    queue: QueueState,
    entries: Sequence[Entry],
    policy: CheckPolicy,
    tree: str,
    likeness: Likeness,
    numbers: Sequence[int] = (),
    prefix: str = "",
) -> Run:
    """Make a candidate: one commit on the trunk, so that path filters see just the change."""
    ctx, tip = queue.ctx, queue.row.tip
    ref = (prefix or ctx.app.candidate_prefix) + secrets.token_hex(6)
    numbers = tuple(numbers or (entry.number for entry in entries))
    message = candidate_commit([commit.message for commit in likeness.commits], numbers, ref)
    # A sign-off counts only if it is the author's.
    author = likeness.commits[-1].author if likeness.commits else ctx.committer
    author = replace(author, when=ctx.committer.when)
    commit = await commit_tree(ctx.mirror, tree, [tip], message, author, ctx.committer)
    workflows, files = await asyncio.gather(
        lookups.workflows(ctx, commit), ctx.mirror.differing_files(tip, commit)
    )
    ci = candidate_ci(ctx, queue.branch, workflows, files, likeness.labels)
    learned = learned_trigger(ctx.repo.learned_trigger, ctx.repo.ready_needed_at, ctx.now())
    trigger = trigger_for(queue.config.queue.trigger, ci, policy, learned)
    placeholder = None
    if ci.labels.early and trigger != "push":
        unchanged, bot = await ctx.mirror.tree(tip), ctx.committer
        placeholder = await commit_tree(
            ctx.mirror, unchanged, [tip], f"{PLACEHOLDER}\n{ref}", bot, bot
        )
    run = new_run(queue, entries, policy, commit, tree)
    run.ref, run.trigger, run.numbers = ref, trigger, numbers
    run.pull = CandidatePull(*candidate_pull(likeness.texts, numbers), ci.labels, placeholder)
    run.recheck_at = ctx.now() + (QUIET_SECONDS if is_filtered_out(ci, policy) else ESCALATE_AFTER)
    await cache_checks(ctx, commit, ())
    return run


async def ci_of(queue: QueueState, run: Run) -> CandidateCI:
    """What the candidate's own workflows make of it."""
    ctx = queue.ctx

    async def ask() -> CandidateCI:
        workflows = await lookups.workflows(ctx, run.commit)
        await ctx.mirror.ensure(run.onto, run.commit)
        # A retest is meant to run everything, so a path filter excuses nothing there.
        is_retest = run.purpose == "retest"
        files = None if is_retest else await ctx.mirror.differing_files(run.onto, run.commit)
        return CandidateCI(workflows, target(ctx, queue.branch), files, _pull_of(run).labels)

    return await ctx.services.cache.get_or_load(("candidate", run.commit), ask)


async def publish(queue: QueueState, run: Run) -> None:
    """Push the candidate's branch, and open its PR if it needs one."""
    ctx = queue.ctx
    assert run.ref
    await ctx.record()
    try:
        await ctx.mirror.push(run.ref, _pull_of(run).placeholder or run.commit, expected=None)
    except (PushRefused, LeaseLost) as refusal:
        await abandon(queue, run, GitHubRefused(f"create the branch {run.ref}", str(refusal)))
        return
    apply_to_run(ctx, run, Triggered(needs_pull=run.trigger != "push"))
    await ctx.db.commit()
    async with retried(queue, run):
        await open_pull(queue, run)


@asynccontextmanager
async def retried(queue: QueueState, run: Run) -> AsyncIterator[None]:
    """Give a failing call to the run's retry, so that it keeps no other run from landing."""
    try:
        yield
    except REPOSITORY_WIDE:
        raise
    except TRANSIENT_ERRORS as error:
        apply_to_run(queue.ctx, run, CallFailed(failure_of(error)))
        retry, timeout = retry_of(run.phase), queue.config.checks.start_timeout.total_seconds()
        if retry is None:
            raise
        if run.tell and retry.duration >= timeout:  # a queue's run has its PRs' deadlines
            held_up = explain(RunHeldUp(retry.failure.cause), "")
            await abandon(queue, run, GaveUp(retry.duration, held_up))


async def drop_unpushed(queue: QueueState) -> None:
    """Cancel the runs that were cut short before their push: the commit may be lost.

    While pushes keep failing only the last such run is kept. Sweeps delete what the others left.
    """
    unpushed = [
        run for run in queue.runs if run.ref and not was_pushed(run.phase) and not run.retired
    ]
    for run in unpushed:
        finish(queue.ctx, run, "cancelled")
    for run in unpushed[:-1]:
        queue.runs.remove(run)
        await queue.ctx.db.delete(run)


async def open_pull(queue: QueueState, run: Run) -> None:
    """Open the candidate as a PR, if its trigger asks for one and it has none."""
    ctx = queue.ctx
    if not isinstance(run.phase, Opening) or not run.ref:
        return
    ctx.github.check_write_budget()
    found = await ctx.github.open_pulls(head_branch=run.ref) if run.pull_attempts else []
    pull = _pull_of(run)
    try:
        via_draft = run.trigger == "ready" and (await ci_of(queue, run)).waits_for_ready
    except NotFetched:  # it was lost with the mirror while the branch held its placeholder
        return finish(ctx, run, "cancelled")
    run.pull_attempts += 1
    await ctx.record()
    draft = run.trigger == "draft" or via_draft
    try:
        number = (
            found[0].number
            if found
            else await ctx.github.open_pull(
                run.ref, queue.branch, pull.title, pull.body, draft=draft
            )
        )
        await _add_labels_and_commit(ctx, run, number)
        if via_draft:
            await ctx.github.mark_ready(number)
    except (PushRefused, LeaseLost) as refusal:
        await abandon(queue, run, GitHubRefused(f"push to the branch {run.ref}", str(refusal)))
    except Refused as refusal:
        if isinstance(refusal, DraftsUnsupported) and run.trigger == "draft":
            run.trigger = ctx.repo.learned_trigger = "ready"
            ctx.repo.ready_needed_at = ctx.now()
            apply_to_run(ctx, run, CallFailed(failure_of(refusal)))
        else:
            apply_to_run(ctx, run, PullRefused(failure_of(refusal)))
            if run.state != "running":
                await abandon(queue, run, GitHubRefused("open a candidate PR", refusal.message))
    else:
        apply_to_run(ctx, run, PullOpened())
        run.pull_number, run.triggered_at = number, ctx.now()
        run.recheck_at = ctx.now() + ESCALATE_AFTER
        if not run.escalated:  # CI's time starts now, however long GitHub took to open the PR
            run.started_at = ctx.now()
    await ctx.db.commit()


async def _add_labels_and_commit(ctx: StepContext, run: Run, number: int) -> None:
    """Put the labels on, and the commit in its placeholder's place. It is safe to repeat."""
    pull = _pull_of(run)

    async def label(names: Sequence[str]) -> None:
        if names:
            await ctx.record()
            with suppress(Refused):  # a job that is skipped for want of one is noticed
                await add_labels(ctx.github, number, names, urgent=True)

    await label(pull.labels.early)
    if pull.placeholder and run.ref:
        await ctx.record()
        await ctx.mirror.push(run.ref, run.commit, expected=pull.placeholder)
    await label(pull.labels.late)


def _pull_of(run: Run) -> CandidatePull:
    return run.pull or CandidatePull(*candidate_pull((), run.numbers), Labels())


async def escalate(queue: QueueState, run: Run, trigger: str) -> None:
    """Open the candidate as another kind of PR, since CI has not started on it."""
    await _close_pull(queue.ctx, run)
    run.trigger, run.escalated, run.triggered_at = trigger, True, queue.ctx.now()
    run.pull_number, run.pull_attempts = None, 0
    apply_to_run(queue.ctx, run, Triggered(needs_pull=True))
    await open_pull(queue, run)


async def abandon(queue: QueueState, run: Run, reason: Reason) -> None:
    """End a run that can give no result. If the fault has no owner, each PR goes alone."""
    ctx = queue.ctx
    finish(ctx, run, "cancelled")
    if run.tell:
        verb = "Try" if run.tried else "Test run"
        await tell(ctx, run, merging.failed([reason], f"@{ctx.handle} try", verb))
    elif run.purpose == "queue":
        entries = [entry for entry in queue.unlanded(run) if entry.is_active]
        for entry in entries:
            await apply(ctx, entry, Blamed(reason, is_alone=len(entries) == 1))


async def tell(ctx: StepContext, run: Run, body: str) -> None:
    """Report on a run that was started for one PR's sake, and lands nothing."""
    assert run.tell
    await say(ctx, run.tell, f"run {run.ref}", body)


async def retire_spent_runs(queue: QueueState) -> None:
    ctx = queue.ctx
    spent = [run for run in queue.runs if not run.retired and _is_spent(queue, run)]
    if refs := [run.ref for run in spent if run.ref]:
        await ctx.record()
        try:
            await ctx.mirror.delete_branches(refs)  # which closes their PRs, and costs no write
        except PushRefused:  # by a rule, or for want of a permission
            for run in spent:
                await _close_pull(ctx, run)
            ctx.add_task("delete candidates", 0, delay=MAX_DELAY, refs=refs)
    for run in spent:
        run.retired, run.pull = True, None
        if run.ref and run.state != "passed":
            ctx.add_task("cancel ci", 0, lane="housekeeping", commit=run.commit)


def _is_spent(queue: QueueState, run: Run) -> bool:
    could_land = run.state == "passed" and queue.unlanded(run) and queue.is_valid(run)
    return run.state != "running" and not could_land


async def _close_pull(ctx: StepContext, run: Run) -> None:
    numbers = [run.pull_number] if run.pull_number else []
    if run.ref and run.pull_attempts and not numbers:
        numbers = [pull.number for pull in await ctx.github.open_pulls(head_branch=run.ref)]
    for number in numbers:
        await ctx.record()
        with suppress(Refused):  # deleting its branch closes it too
            await ctx.github.edit_pull(number, state="closed")
