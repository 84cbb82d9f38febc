"""Keeps each entry's verdict current, reading its PR only when the verdict could have changed."""

from __future__ import annotations

from collections.abc import Sequence

from bot.facts import Check, PullRequest
from bot.gate.check_events import unidentified
from bot.gate.checks import tally
from bot.gate.reasons import GitHubRefused, Rerunning
from bot.gate.verdict import Verdict, judge_checks
from bot.github.errors import Denied
from bot.lifecycle.entries import (
    ChecksProgressed,
    Judged,
    MergedElsewhere,
    ReadFailed,
    RetargetSeen,
    Unreadable,
    Updating,
)
from bot.queue import red_trunk, reruns, updating
from bot.queue.deadlines import deadline, give_up_if_late
from bot.queue.evaluate import evaluate, read_together
from bot.queue.state import QueueState
from bot.queue.transitions import apply, fail
from bot.queue.trunk import follow_trunk
from bot.step.cache import ANY_AGE
from bot.step.context import StepContext
from bot.step.errors import REPOSITORY_WIDE, TRANSIENT_ERRORS, failure_of
from bot.store.queue_tables import Entry

API_LAG = 3  # seconds by which a webhook may be ahead of the API


async def review_entries(queue: QueueState, changed: dict[str, tuple[Check, ...]]) -> None:
    """Reread the PRs that are due. `changed` has the commits whose checks webhooks have updated."""
    ctx = queue.ctx
    if queue.row.config_digest != queue.loaded.digest:
        queue.row.config_digest = queue.loaded.digest
        for entry in queue.active:
            entry.recheck_at = ctx.now()
    for entry in queue.active:
        if not entry.is_active:  # it landed or stopped with another
            continue
        news = entry.head in changed and await _needs_reading(queue, entry, changed[entry.head])
        if news or _is_due(entry, ctx.now()):
            before = entry.state
            await reread(queue, entry)
            if news and entry.state == before:
                at = entry.recheck_at or deadline(queue, entry)
                entry.recheck_at = min(at, ctx.now() + API_LAG)
            await ctx.db.commit()
        await give_up_if_late(queue, entry)


async def reread(queue: QueueState, entry: Entry) -> None:
    ctx = queue.ctx
    try:
        (pr,) = await read_together(ctx, [entry], ANY_AGE)
        await apply_reading(queue, entry, pr, ANY_AGE)
    except REPOSITORY_WIDE:
        raise
    except Denied as denial:
        await fail(ctx, entry, [GitHubRefused("let me judge the PR", str(denial))])
    except TRANSIENT_ERRORS as error:
        await apply(ctx, entry, ReadFailed(failure_of(error)))


async def apply_reading(queue: QueueState, entry: Entry, pr: PullRequest, since: int) -> None:
    """Turn a fresh reading of the PR into events: what has happened, then the gate's verdict."""
    ctx = queue.ctx
    is_merged = pr.state == "merged" and pr.head == entry.head
    if is_merged or (pr.base == queue.branch and pr.base_tip != queue.row.tip):
        await follow_trunk(queue)  # the bot's own landing may be the cause
    if is_merged:
        await apply(ctx, entry, MergedElsewhere())
    if not entry.is_active:
        return
    await updating.pin_update(queue, entry, pr)
    if pr.base == entry.branch != entry.base:  # the gate still objects if a person did that
        entry.base = pr.base
        await apply(ctx, entry, RetargetSeen())
    entry.title = pr.title
    if entry.state == "queued":  # a check may be rerun long after the command
        entry.checks_since = ctx.now()
    verdict = await evaluate(queue, entry, pr, since)
    if blame := await red_trunk.find_blame(queue, entry, verdict):
        verdict = red_trunk.wait_it_out(queue, entry, verdict, blame)
    before, after = entry.merge_plan, verdict.merge_plan
    if entry.state != "queued" and before and after and before.labels != after.labels:
        for run in queue.runs:  # its candidates so far may have skipped steps for the old labels
            if run.ref and entry.id in run.entries:
                run.valid_on = None
    await apply_verdict(ctx, entry, verdict)


async def apply_verdict(ctx: StepContext, entry: Entry, verdict: Verdict) -> None:
    if not verdict.refusals:
        plan = entry.merge_plan = verdict.merge_plan
        if plan and (plan.candidate.excused or plan.alone):  # or others would take the blame
            entry.alone = True
    await apply(ctx, entry, Judged(verdict))
    for wait in verdict.waits:
        if isinstance(wait, Rerunning) and entry.is_active:
            reruns.request(ctx, entry, wait)


def next_reading(entry: Entry) -> float | None:
    return entry.phase.retry.at if isinstance(entry.phase, Unreadable) else entry.recheck_at


def _is_due(entry: Entry, now: float) -> bool:
    if isinstance(entry.phase, Unreadable):  # or each sweep and webhook would cut the wait short
        return entry.phase.retry.is_due(now)
    return entry.recheck_at is not None and entry.recheck_at <= now


async def _needs_reading(queue: QueueState, entry: Entry, checks: tuple[Check, ...]) -> bool:
    """Take in the checks as webhooks show them. They may prolong a wait, but never end one."""
    ctx = queue.ctx
    if entry.merge_plan is None or isinstance(entry.phase, Unreadable):
        return False
    if isinstance(entry.phase, Updating) and entry.state == "checking":  # its head is about to go
        return False
    results = tally(checks, entry.merge_plan.own)
    if unidentified(checks, entry.merge_plan.own):
        return True
    if entry.state == "queued":
        return not results.complete
    if results.failed and _awaits_end_of_run(results.failed, entry.merge_plan.rerun, checks):
        return False
    verdict = judge_checks(results, queue.config, entry.checks_since, ctx.now())
    if not verdict.waits:
        return True
    await apply(ctx, entry, ChecksProgressed(verdict.waits))
    if entry.recheck_at is None or entry.recheck_at > ctx.now() + API_LAG:
        entry.recheck_at = verdict.recheck_at
    return False


def _awaits_end_of_run(
    failed: Sequence[Check], known: Sequence[Check], checks: Sequence[Check]
) -> bool:
    """Whether no failure is new, and none can be rerun yet."""
    going = {check.id for check in checks if check.kind == "workflow" and not check.finished}
    ids = {check.id for check in known}
    return all(check.id in ids and check.workflow_run_id in going for check in failed)
