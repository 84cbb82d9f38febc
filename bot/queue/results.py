"""Turns the checks on each candidate into the state of its run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from bot.facts import Check
from bot.gate.candidate_checks import tally_candidate
from bot.gate.check_events import unidentified
from bot.gate.check_policy import with_excuses
from bot.gate.checks import Tally, is_named
from bot.gate.reasons import InPlace
from bot.gate.triggers import next_trigger
from bot.gate.verdict import checks_deadline, timed_out
from bot.lifecycle.runs import StillRunning, Testing, retry_of
from bot.lookups.cached_checks import cache_checks, cached_checks, fill_app_ids
from bot.lookups.excuses import find_excuses
from bot.messages import merging, trying
from bot.queue import candidates, in_place, probes, silence
from bot.queue.entries import API_LAG
from bot.queue.limits import next_runner_check
from bot.queue.state import QueueState, merge_plan_of
from bot.queue.transitions import apply_to_run, finish
from bot.store.queue_tables import Entry, Run
from bot.store.tables import Repo

# The trunk alone changes no path, so CI with a path filter never starts on it.
TRUNK_START_SECONDS = 300
LABEL_SECONDS = 30


async def observe_runs(queue: QueueState, changed: dict[str, tuple[Check, ...]]) -> None:
    await candidates.drop_unpushed(queue)
    for run in queue.running:
        retry = retry_of(run.phase)
        if run.ref and run.state == "running" and (not retry or retry.is_due(queue.ctx.now())):
            async with candidates.retried(queue, run):
                await _observe(queue, run, changed.get(run.commit))


def next_observation(run: Run) -> float | None:
    retry = retry_of(run.phase)
    return retry.at if retry else run.recheck_at


async def _observe(queue: QueueState, run: Run, cached: tuple[Check, ...] | None) -> None:
    ctx = queue.ctx
    await candidates.open_pull(queue, run)
    if run.closed and run.state == "running":
        workflows = (await candidates.ci_of(queue, run)).workflows
        run.closed = False
        if await in_place.after_closing(queue, run, workflows):
            finish(ctx, run, "cancelled")
    if not isinstance(run.phase, Testing):
        return
    news = cached is not None and await _needs_reading(queue, run, cached)
    due = min(run.recheck_at or 0, await next_runner_check(queue, run) or math.inf)
    if news or run.phase.retry or due <= ctx.now():
        await judge_run(queue, run, await read_checks(queue, run))
        if news and run.state == "running":
            run.recheck_at = min(run.recheck_at or 0, ctx.now() + API_LAG)
        await ctx.db.commit()
    if run.state == "running":
        ctx.wake_at(await next_runner_check(queue, run))


async def read_checks(queue: QueueState, run: Run) -> tuple[Check, ...]:
    checks = await queue.ctx.github.read.checks(run.commit)
    checks = await fill_app_ids(queue.ctx, run.commit, checks, run.policy)
    await cache_checks(queue.ctx, run.commit, checks)
    queue.just_read.add(run.id)
    return checks


async def tally_run(queue: QueueState, run: Run, checks: tuple[Check, ...]) -> Tally:
    ci = await candidates.ci_of(queue, run)
    return tally_candidate(checks, run.policy, ci, run.trigger, run.triggered_at)


async def judge_run(queue: QueueState, run: Run, checks: tuple[Check, ...]) -> None:
    """Move the run on, by the checks that GitHub shows for its candidate."""
    ctx, results = queue.ctx, await tally_run(queue, run, checks)
    if excused := await _excused(queue, run, results):
        run.policy = with_excuses(run.policy, results.failed, excused)
        results = await tally_run(queue, run, checks)
    _note_progress(queue, run, results)
    if run.state == "passed" and not results.green(ctx.now()):  # a rerun, or a new rule
        apply_to_run(ctx, run, StillRunning())
    if run.purpose == "canary" and run.has_checks:  # that is all it was to show
        finish(ctx, run, "cancelled")
    elif results.failed:
        await _conclude(queue, run, results.failed)
    elif results.green(ctx.now()):
        await _conclude(queue, run, ())
    elif run.retired:  # its branch is gone, so what it lacks can never start
        finish(ctx, run, "cancelled")
    elif ctx.now() < (due := _next_recheck(queue, run, results)):
        apply_to_run(ctx, run, StillRunning())
        run.recheck_at = due
    elif not _escalation(queue, run, results) and _holds_early_entry(queue, run):
        run.set_aside = True  # its own checks will show what it needs
        finish(ctx, run, "cancelled")
    elif results.skipped:
        await _after_skips(queue, run, results.skipped)
    elif trigger := _escalation(queue, run, results):
        await candidates.escalate(queue, run, trigger)
    elif results.pending:
        await _conclude(
            queue, run, tuple(replace(c, conclusion="timed out") for c in results.pending)
        )
    elif _tests_the_trunk(run) and run.tell:
        finish(ctx, run, "cancelled")
        await candidates.tell(ctx, run, merging.trunk_not_retested(queue.branch, results.missing))
    elif _tests_the_trunk(run):
        await _conclude(queue, run, ())
    elif run.entries and queue.row.pauses_counted_to > run.started_at:
        finish(ctx, run, "cancelled")  # the pause may have been for CI's sake, so nobody is blamed
    elif await silence.give_up(queue, run, timed_out(results, on_candidate=True)):
        pass
    elif run.purpose == "canary" or _others_cover(queue, run):
        finish(ctx, run, "cancelled")
    elif not (results.seen and await _test_in_place(queue, run, "silent", results.missing)):
        await candidates.abandon(queue, run, timed_out(results, on_candidate=True))


async def _after_skips(queue: QueueState, run: Run, skipped: tuple[Check, ...]) -> None:
    """Handle jobs that tested a PR and skipped its candidate. One of its own may do better."""
    jobs, entries = [check.label for check in skipped], queue.unlanded(run)
    concerned = await _tested_by(queue, entries, jobs)
    carried = set(run.pull.labels.all if run.pull else ())
    if concerned and (len(entries) > 1 or carried != set(merge_plan_of(entries[0]).labels)):
        finish(queue.ctx, run, "cancelled")
        for entry in concerned if len(entries) > 1 else ():
            entry.alone = True
    elif not await _test_in_place(queue, run, "skips", jobs):
        await _conclude(queue, run, skipped)


async def _tested_by(
    queue: QueueState, entries: Sequence[Entry], jobs: Sequence[str]
) -> list[Entry]:
    """Those on whose heads one of these jobs or workflows has passed."""
    patterns, found = [*jobs, *(f"{job} (*" for job in jobs)], []
    for entry in entries:
        own = await cached_checks(queue.ctx, entry.head)
        if any(check.state == "success" and is_named(check, patterns) for check in own):
            found.append(entry)
    return found


async def _test_in_place(
    queue: QueueState, run: Run, cause: Literal["skips", "silent"], jobs: Sequence[str]
) -> bool:
    """Give the run up for those of its PRs on which these jobs did run. False if there is none."""
    entries = await _tested_by(queue, in_place.testable(queue.unlanded(run)), jobs)
    if entries:
        finish(queue.ctx, run, "cancelled")
        run.set_aside = True
        await in_place.send(queue, entries, InPlace(cause, tuple(jobs)))
    return bool(entries)


async def _excused(queue: QueueState, run: Run, results: Tally) -> list[Check]:
    """Jobs that are not required, and fail the same way on the trunk under the candidate."""
    failed = results.failed
    if not failed or not run.numbers or run.policy.most_excuses == 0:
        return []
    if any(check in results.required for check in failed):
        return []
    # Where CI does not run on the trunk itself, a run of the trunk alone is the evidence.
    alone = [
        r for r in queue.probes if r.failed and not r.set_aside and r.trunk_move == run.trunk_move
    ]
    base = alone[-1].commit if alone else run.onto
    found = await find_excuses(queue.ctx, queue.config, failed, base=base, on_candidate=True)
    return [excuse.check for excuse in found]


async def _needs_reading(queue: QueueState, run: Run, checks: tuple[Check, ...]) -> bool:
    results = await tally_run(queue, run, checks)
    if (
        results.failed
        or results.skipped
        or results.green(queue.ctx.now())
        or unidentified(checks, run.policy)
    ):
        return True
    _note_progress(queue, run, results)
    if (run.recheck_at or 0) > queue.ctx.now() + API_LAG:
        run.recheck_at = _next_recheck(queue, run, results)
    return False


def _note_progress(queue: QueueState, run: Run, results: Tally) -> None:
    now = queue.ctx.now()
    run.has_checks = run.has_checks or bool(results.seen)
    unsettled = {check.label for check in (*results.pending, *results.failed)}
    labels = (check.label for check in results.passed if check.label not in unsettled)
    run.passed = {label: run.passed.get(label, now) for label in labels}
    if results.seen and not results.missing:
        _learn_trigger(queue.ctx.repo, run, now)


def _learn_trigger(repo: Repo, run: Run, now: float) -> None:
    """Remember what started CI. It may have been slow, so drafts go only on the second time."""
    before = repo.ready_needed_at
    if not run.escalated:
        if run.trigger == "draft" and repo.learned_trigger != "ready":
            repo.ready_needed_at = None
    elif run.trigger != "ready":
        repo.learned_trigger = run.trigger
    elif before is None or before < run.started_at:
        repo.learned_trigger, repo.ready_needed_at = "ready" if before else "draft", now


async def _conclude(queue: QueueState, run: Run, failed: tuple[Check, ...]) -> None:
    ctx, ci = queue.ctx, await candidates.ci_of(queue, run)
    if _tests_the_trunk(run) and not run.tell:
        return await probes.end(queue, run, failed, ci)
    run.doubted = bool(failed) and await in_place.is_doubtful(queue, run, failed, ci)
    finish(ctx, run, "failed" if failed else "passed")
    run.failed = failed
    if run.tried:
        url = ctx.url(f"commit/{run.commit}")
        await candidates.tell(
            ctx, run, trying.result(run.tried, queue.branch, run.commit, url, failed)
        )
    elif run.tell:
        jobs = [check.label for check in failed]
        await candidates.tell(ctx, run, merging.trunk_retested(queue.branch, jobs))


def _next_recheck(queue: QueueState, run: Run, results: Tally) -> float:
    if results.complete:
        return results.settles_at
    if results.skipped:  # a label that came after the PR was opened may yet start it
        return run.triggered_at + (LABEL_SECONDS if run.pull and run.pull.labels.late else 0)
    due = checks_deadline(results, queue.config, run.started_at)
    if _escalation(queue, run, results):
        return min(due, max(run.triggered_at, results.changed_at) + candidates.ESCALATE_AFTER)
    if _tests_the_trunk(run) and not results.pending:
        return min(due, max(run.started_at, results.changed_at) + TRUNK_START_SECONDS)
    return due


def _escalation(queue: QueueState, run: Run, results: Tally) -> str | None:
    """The next trigger, while nothing runs and something is missing: some CI builds only PRs."""
    if results.pending or results.unstarted or _tests_the_trunk(run):
        return None
    trigger = next_trigger(queue.config.queue.trigger, run.trigger)
    # A ready PR calls on code owners, which a mere misspelt name should not cause.
    return None if trigger == "ready" and results.required else trigger


def _holds_early_entry(queue: QueueState, run: Run) -> bool:
    return any(entry.is_testable and entry.state != "queued" for entry in queue.unlanded(run))


def _tests_the_trunk(run: Run) -> bool:
    return not run.numbers


def _others_cover(queue: QueueState, run: Run) -> bool:
    """Whether a later run, still going, may yet land all that this one holds."""
    return bool(run.entries) and any(
        other.id > run.id and set(other.entries) >= set(run.entries) for other in queue.running
    )
