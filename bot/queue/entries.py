"""Keeps each entry's verdict current, reading its PR only when the verdict could have changed."""

from __future__ import annotations

from bot.facts import Check, PullRequest
from bot.gate.check_events import unidentified
from bot.gate.checks import tally
from bot.gate.reasons import GaveUp, GitHubRefused, Unreadable
from bot.gate.verdict import Verdict, judge_checks
from bot.github.errors import Denied
from bot.lifecycle.retry import EXPLAIN_AFTER, STEP_ASIDE_AFTER
from bot.queue import outcomes, stacking, updating
from bot.queue.evaluate import evaluate, read_together
from bot.queue.red_trunk import pardoned
from bot.queue.state import QueueState
from bot.queue.trunk import follow_trunk
from bot.step.cache import ANY_AGE
from bot.step.context import StepContext
from bot.step.errors import REPOSITORY_WIDE, TRANSIENT_ERRORS, next_attempt, retry_time
from bot.store.queue_tables import ACTIVE, Entry

CHECK_WAITS = ("Checks", "AwaitingApproval", "QuietMinute")
API_LAG = 3  # seconds by which a webhook may be ahead of the API


def deadline(queue: QueueState, entry: Entry) -> float:
    return entry.commanded_at + queue.config.queue.timeout.total_seconds()


async def review_entries(queue: QueueState, changed: dict[str, tuple[Check, ...]]) -> None:
    ctx = queue.ctx
    if queue.row.config_digest != queue.loaded.digest:
        queue.row.config_digest = queue.loaded.digest
        for entry in queue.active:
            entry.recheck_at = ctx.now()
    for entry in queue.active:
        if entry.state not in ACTIVE:  # it was found to have landed
            continue
        news = entry.head in changed and _hints_matter(queue, entry, changed[entry.head])
        if news or (entry.recheck_at is not None and entry.recheck_at <= ctx.now()):
            before = entry.state
            await reread(queue, entry)
            if news and entry.state == before and entry.state in ACTIVE:
                entry.recheck_at = min(
                    entry.recheck_at or deadline(queue, entry), ctx.now() + API_LAG
                )
            await ctx.db.commit()
        await give_up_if_late(queue, entry)


async def give_up_if_late(queue: QueueState, entry: Entry) -> None:
    now = queue.ctx.now()
    if entry.state in ACTIVE and now >= deadline(queue, entry):
        await outcomes.fail(queue.ctx, entry, [GaveUp(now - entry.commanded_at, entry.reason)])


async def reconsider(queue: QueueState, entry: Entry, pr: PullRequest, since: int) -> None:
    ctx = queue.ctx
    if pr.base == queue.branch and pr.base_tip != queue.row.tip:
        await follow_trunk(queue)
    if entry.state not in ACTIVE:
        return
    if pr.state == "merged" and pr.head == entry.head:
        await follow_trunk(queue)  # the bot's own landing may be what merged it
        if entry.state in ACTIVE:
            await outcomes.merged_elsewhere(ctx, entry)
        return
    await updating.follow(queue, entry, pr)
    if entry.base != pr.base:
        entry.retry_at = 0
    stacking.follow_retarget(queue, entry, pr)
    entry.title = pr.title
    if entry.state == "queued":  # a check may be rerun long after the command
        entry.checks_since = ctx.now()
    verdict = await pardoned(queue, entry, await evaluate(queue, entry, pr, since))
    if entry.unread_since:
        entry.unread_since, entry.retry_at, entry.reason_kind = None, 0, ""
    if verdict.refusals:
        await outcomes.fail(ctx, entry, verdict.refusals)
    else:
        accept(ctx, entry, verdict)


def accept(ctx: StepContext, entry: Entry, verdict: Verdict) -> None:
    """Take up a verdict that refuses nothing."""
    entry.merge_plan, entry.recheck_at = verdict.merge_plan, verdict.recheck_at
    waits = verdict.waits
    # Its excused failures would be blamed on others.
    if verdict.merge_plan and (verdict.merge_plan.candidate.excused or verdict.merge_plan.alone):
        entry.alone = True
    if entry.updating_since is not None:
        waits, entry.recheck_at = (updating.reason(entry),), ctx.now() + updating.POLL
    if not waits:
        entry.state, entry.ready_at = "queued", entry.ready_at or ctx.now()
        return
    entry.state = "checking"
    outcomes.wait_for(ctx, entry, waits)


async def reread(queue: QueueState, entry: Entry) -> None:
    try:
        (pr,) = await read_together(queue.ctx, [entry], ANY_AGE)
        await reconsider(queue, entry, pr, ANY_AGE)
    except REPOSITORY_WIDE:
        raise
    except Denied as denial:
        await outcomes.fail(queue.ctx, entry, [GitHubRefused("let me judge the PR", str(denial))])
    except TRANSIENT_ERRORS as error:
        _defer(queue, entry, error)


def _defer(queue: QueueState, entry: Entry, error: Exception) -> None:
    """A PR that cannot be read keeps its runs through an outage, but then lets the others pass."""
    now = queue.ctx.now()
    since = entry.unread_since = entry.unread_since or now
    retry_at = retry_time(error)
    entry.recheck_at = entry.retry_at = next_attempt(error, since, now)
    if retry_at or now - since >= EXPLAIN_AFTER:
        outcomes.wait_for(queue.ctx, entry, [Unreadable(str(error), retry_at)])
    if not retry_at and now - since >= STEP_ASIDE_AFTER:
        entry.state, entry.has_turn = "checking", False


def _hints_matter(queue: QueueState, entry: Entry, checks: tuple[Check, ...]) -> bool:
    """Webhooks alone may prolong a wait. Only a reading may end one."""
    if entry.merge_plan is None or entry.updating_since or entry.unread_since:
        return False
    results = tally(checks, entry.merge_plan.own)
    if unidentified(checks, entry.merge_plan.own):
        return True
    if entry.state == "queued":
        return not results.complete
    verdict = judge_checks(results, queue.config, entry.checks_since, queue.ctx.now())
    if not verdict.waits:
        return True
    if entry.reason_kind.startswith(CHECK_WAITS):  # other waits come first, and still stand
        outcomes.wait_for(queue.ctx, entry, verdict.waits)
    if entry.recheck_at is None or entry.recheck_at > queue.ctx.now() + API_LAG:
        entry.recheck_at = verdict.recheck_at
    return False
