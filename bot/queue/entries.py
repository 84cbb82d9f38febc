"""Keeps each entry's verdict current, reading its PR only when the verdict could have changed."""

from __future__ import annotations

from bot.facts import Check, PullRequest
from bot.gate.checks import tally
from bot.gate.hints import unidentified
from bot.gate.reasons import GaveUp, GitHubRefused, Unreadable
from bot.gate.verdict import Verdict, judge_checks
from bot.github.errors import Denied
from bot.queue import outcomes, stacking, updating
from bot.queue.line import Line
from bot.queue.look import look, read_together
from bot.queue.red_trunk import pardoned
from bot.queue.trunk import follow_trunk
from bot.store.queue_tables import ACTIVE, Entry
from bot.work.context import Work
from bot.work.memo import ANY_AGE
from bot.work.trouble import (
    EXPLAIN_AFTER,
    PASSING,
    REPOSITORY_WIDE,
    STEP_ASIDE_AFTER,
    next_attempt,
    retry_time,
)

CHECK_WAITS = ("Checks", "AwaitingApproval", "QuietMinute")
API_LAG = 3  # seconds by which a webhook may be ahead of the API


def deadline(line: Line, entry: Entry) -> float:
    return entry.commanded_at + line.config.queue.timeout.total_seconds()


async def review_entries(line: Line, hinted: dict[str, tuple[Check, ...]]) -> None:
    work = line.work
    if line.queue.config_digest != line.loaded.digest:
        line.queue.config_digest = line.loaded.digest
        for entry in line.active:
            entry.look_at = work.now()
    for entry in line.active:
        if entry.state not in ACTIVE:  # it was found to have landed
            continue
        news = entry.head in hinted and _hints_matter(line, entry, hinted[entry.head])
        if news or (entry.look_at is not None and entry.look_at <= work.now()):
            before = entry.state
            await reread(line, entry)
            if news and entry.state == before and entry.state in ACTIVE:
                entry.look_at = min(entry.look_at or deadline(line, entry), work.now() + API_LAG)
            await work.db.commit()
        await give_up_if_late(line, entry)


async def give_up_if_late(line: Line, entry: Entry) -> None:
    now = line.work.now()
    if entry.state in ACTIVE and now >= deadline(line, entry):
        await outcomes.fail(line.work, entry, [GaveUp(now - entry.commanded_at, entry.reason)])


async def reconsider(line: Line, entry: Entry, pr: PullRequest, since: int) -> None:
    work = line.work
    if pr.base == line.branch and pr.base_tip != line.queue.tip:
        await follow_trunk(line)
    if entry.state not in ACTIVE:
        return
    if pr.state == "merged" and pr.head == entry.head:
        await follow_trunk(line)  # the bot's own landing may be what merged it
        if entry.state in ACTIVE:
            await outcomes.merged_elsewhere(work, entry)
        return
    await updating.follow(line, entry, pr)
    if entry.base != pr.base:
        entry.retry_at = 0
    stacking.follow_retarget(line, entry, pr)
    entry.title = pr.title
    if entry.state == "queued":  # a check may be rerun long after the command
        entry.checks_since = work.now()
    verdict = await pardoned(line, entry, await look(line, entry, pr, since))
    if entry.unread_since:
        entry.unread_since, entry.retry_at, entry.reason_kind = None, 0, ""
    if verdict.refusals:
        await outcomes.fail(work, entry, verdict.refusals)
    else:
        accept(work, entry, verdict)


def accept(work: Work, entry: Entry, verdict: Verdict) -> None:
    """Take up a verdict that refuses nothing."""
    entry.terms, entry.look_at = verdict.terms, verdict.look_at
    waits = verdict.waits
    # Its excused failures would be blamed on others.
    if verdict.terms and (verdict.terms.candidate.excused or verdict.terms.alone):
        entry.alone = True
    if entry.updating_since is not None:
        waits, entry.look_at = (updating.reason(entry),), work.now() + updating.POLL
    if not waits:
        entry.state, entry.ready_at = "queued", entry.ready_at or work.now()
        return
    entry.state = "checking"
    outcomes.wait_for(work, entry, waits)


async def reread(line: Line, entry: Entry) -> None:
    try:
        (pr,) = await read_together(line.work, [entry], ANY_AGE)
        await reconsider(line, entry, pr, ANY_AGE)
    except REPOSITORY_WIDE:
        raise
    except Denied as denial:
        await outcomes.fail(line.work, entry, [GitHubRefused("let me judge the PR", str(denial))])
    except PASSING as error:
        _put_off(line, entry, error)


def _put_off(line: Line, entry: Entry, error: Exception) -> None:
    """A PR that cannot be read keeps its runs through an outage, but then lets the others pass."""
    now = line.work.now()
    since = entry.unread_since = entry.unread_since or now
    retry_at = retry_time(error)
    entry.look_at = entry.retry_at = next_attempt(error, since, now)
    if retry_at or now - since >= EXPLAIN_AFTER:
        outcomes.wait_for(line.work, entry, [Unreadable(str(error), retry_at)])
    if not retry_at and now - since >= STEP_ASIDE_AFTER:
        entry.state, entry.has_turn = "checking", False


def _hints_matter(line: Line, entry: Entry, checks: tuple[Check, ...]) -> bool:
    """Webhooks alone may prolong a wait. Only a reading may end one."""
    if entry.terms is None or entry.updating_since or entry.unread_since:
        return False
    results = tally(checks, entry.terms.own)
    if unidentified(checks, entry.terms.own):
        return True
    if entry.state == "queued":
        return not results.complete
    verdict = judge_checks(results, line.config, entry.checks_since, line.work.now())
    if not verdict.waits:
        return True
    if entry.reason_kind.startswith(CHECK_WAITS):  # other waits come first, and still stand
        outcomes.wait_for(line.work, entry, verdict.waits)
    if entry.look_at is None or entry.look_at > line.work.now() + API_LAG:
        entry.look_at = verdict.look_at
    return False
