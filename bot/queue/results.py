"""Turns the checks on each candidate into the state of its run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from bot.facts import Check
from bot.gate.candidate_checks import tally_candidate
from bot.gate.check_policy import with_excuses
from bot.gate.checks import Tally, is_named
from bot.gate.hints import unidentified
from bot.gate.reasons import GaveUp, InPlace, RunHeldUp
from bot.gate.triggers import next_trigger
from bot.gate.verdict import checks_deadline, timed_out
from bot.messages import merging, trying
from bot.messages.reasons import explain
from bot.queue import candidates, in_place, outcomes, probes
from bot.queue.entries import API_LAG
from bot.queue.line import Line, terms_of
from bot.store.queue_tables import Entry, Run
from bot.store.tables import Repo
from bot.work.excuses import find_excuses
from bot.work.trouble import EXPLAIN_AFTER, PASSING, REPOSITORY_WIDE, next_attempt
from bot.work.watch import identify, keep_checks, stored_checks

# The trunk alone changes no path, so CI with a path filter never starts on it.
TRUNK_START_SECONDS = 300
LABEL_SECONDS = 30


async def observe_runs(line: Line, hinted: dict[str, tuple[Check, ...]]) -> None:
    await candidates.drop_unpushed(line)
    for run in line.running:
        if run.trouble_since and line.work.now() < (run.look_at or 0):
            continue
        try:
            await _observe(line, run, hinted.get(run.commit))
        except REPOSITORY_WIDE:
            raise
        except PASSING as error:
            await _put_off(line, run, error)
        else:
            run.trouble_since = run.trouble = None


async def _put_off(line: Line, run: Run, error: Exception) -> None:
    """Trouble with one run keeps no other from landing. A queue's run has its PRs' deadlines."""
    now = line.work.now()
    since = run.trouble_since = run.trouble_since or now
    run.look_at = next_attempt(error, since, now)
    run.trouble = str(error) if now - since >= EXPLAIN_AFTER else None
    if run.tell and now - since >= line.config.checks.start_timeout.total_seconds():
        await candidates.abandon(line, run, GaveUp(now - since, explain(RunHeldUp(str(error)), "")))


async def _observe(line: Line, run: Run, hints: tuple[Check, ...] | None) -> None:
    work = line.work
    await candidates.open_pull(line, run)
    if run.closed and run.state == "running":
        workflows = (await candidates.ci_of(line, run)).workflows
        run.closed = False
        if await in_place.after_closing(line, run, workflows):
            candidates.stop(work, run, "cancelled")
    if run.state != "running":
        return
    news = hints is not None and await _hints_matter(line, run, hints)
    if news or (run.look_at or 0) <= work.now():
        await judge_run(line, run, await read_checks(line, run))
        if news and run.state == "running":
            run.look_at = min(run.look_at or 0, work.now() + API_LAG)
        await work.db.commit()


async def read_checks(line: Line, run: Run) -> tuple[Check, ...]:
    checks = await line.work.github.read.checks(run.commit)
    checks = await identify(line.work, run.commit, checks, run.policy)
    await keep_checks(line.work, run.commit, checks)
    line.just_read.add(run.id)
    return checks


async def tally_run(line: Line, run: Run, checks: tuple[Check, ...]) -> Tally:
    ci = await candidates.ci_of(line, run)
    return tally_candidate(checks, run.policy, ci, run.trigger, run.triggered_at)


async def judge_run(line: Line, run: Run, checks: tuple[Check, ...]) -> None:
    work, results = line.work, await tally_run(line, run, checks)
    if excused := await _excused(line, run, results):
        run.policy = with_excuses(run.policy, results.failed, excused)
        results = await tally_run(line, run, checks)
    _note_progress(line, run, results)
    if results.failed:
        await _finish(line, run, results.failed)
    elif results.green(work.now()):
        await _finish(line, run, ())
    elif work.now() < (due := _next_look(line, run, results)):
        run.state, run.ended_at, run.look_at = "running", None, due
    elif results.skipped:
        await _after_skips(line, run, results.skipped)
    elif trigger := _escalation(line, run, results):
        await candidates.escalate(line, run, trigger)
    elif results.pending:
        await _finish(line, run, tuple(replace(c, conclusion="timed out") for c in results.pending))
    elif _tests_the_trunk(run) and run.tell:
        candidates.stop(work, run, "cancelled")
        await outcomes.tell(work, run, merging.trunk_not_retested(line.branch, results.missing))
    elif _tests_the_trunk(run):
        await _finish(line, run, ())
    elif _others_cover(line, run):
        candidates.stop(work, run, "cancelled")
    elif not (results.seen and await _test_in_place(line, run, "silent", results.missing)):
        await candidates.abandon(line, run, timed_out(results, on_candidate=True))


async def _after_skips(line: Line, run: Run, skipped: tuple[Check, ...]) -> None:
    """Jobs that tested a PR did not run. A candidate of its own, with its labels, may do better."""
    jobs, entries = [check.label for check in skipped], line.unlanded(run)
    concerned = await _tested_by(line, entries, jobs)
    carried = set(run.pull.labels.all if run.pull else ())
    if concerned and (len(entries) > 1 or carried != set(terms_of(entries[0]).labels)):
        candidates.stop(line.work, run, "cancelled")
        for entry in concerned if len(entries) > 1 else ():
            entry.alone = True
    elif not await _test_in_place(line, run, "skips", jobs):
        await _finish(line, run, skipped)


async def _tested_by(line: Line, entries: Sequence[Entry], jobs: Sequence[str]) -> list[Entry]:
    """Those on whose heads one of these jobs or workflows has passed."""
    patterns, found = [*jobs, *(f"{job} (*" for job in jobs)], []
    for entry in entries:
        own = await stored_checks(line.work, entry.head)
        if any(check.state == "success" and is_named(check, patterns) for check in own):
            found.append(entry)
    return found


async def _test_in_place(
    line: Line, run: Run, cause: Literal["skips", "silent"], jobs: Sequence[str]
) -> bool:
    """Give the run up for those of its PRs on which these jobs did run. False if there is none."""
    entries = await _tested_by(line, in_place.testable(line.unlanded(run)), jobs)
    if entries:
        candidates.stop(line.work, run, "cancelled")
        run.set_aside = True
        await in_place.send(line, entries, InPlace(cause, tuple(jobs)))
    return bool(entries)


async def _excused(line: Line, run: Run, results: Tally) -> list[Check]:
    """Jobs that are not required, and fail the same way on the trunk under the candidate."""
    failed = results.failed
    if not failed or not run.numbers or run.policy.most_excuses == 0:
        return []
    if any(check in results.required for check in failed):
        return []
    # Where CI does not run on the trunk itself, a run of the trunk alone is the evidence.
    alone = [
        r for r in line.probes if r.failed and not r.set_aside and r.trunk_move == run.trunk_move
    ]
    base = alone[-1].commit if alone else run.onto
    found = await find_excuses(line.work, line.config, failed, base=base, on_candidate=True)
    return [excuse.check for excuse in found]


async def _hints_matter(line: Line, run: Run, checks: tuple[Check, ...]) -> bool:
    results = await tally_run(line, run, checks)
    if (
        results.failed
        or results.skipped
        or results.green(line.work.now())
        or unidentified(checks, run.policy)
    ):
        return True
    _note_progress(line, run, results)
    if (run.look_at or 0) > line.work.now() + API_LAG:
        run.look_at = _next_look(line, run, results)
    return False


def _note_progress(line: Line, run: Run, results: Tally) -> None:
    now = line.work.now()
    unsettled = {check.label for check in (*results.pending, *results.failed)}
    labels = (check.label for check in results.passed if check.label not in unsettled)
    run.passed = {label: run.passed.get(label, now) for label in labels}
    if results.seen and not results.missing:
        _learn_trigger(line.work.repo, run, now)


def _learn_trigger(repo: Repo, run: Run, now: float) -> None:
    """CI may only have been slow, so drafts are given up only if it happens twice running."""
    before = repo.ready_needed_at
    if not run.escalated:
        if run.trigger == "draft" and repo.learned_trigger != "ready":
            repo.ready_needed_at = None
    elif run.trigger != "ready":
        repo.learned_trigger = run.trigger
    elif before is None or before < run.started_at:
        repo.learned_trigger, repo.ready_needed_at = "ready" if before else "draft", now


async def _finish(line: Line, run: Run, failed: tuple[Check, ...]) -> None:
    work, ci = line.work, await candidates.ci_of(line, run)
    if _tests_the_trunk(run) and not run.tell:
        return await probes.finish(line, run, failed, ci)
    run.doubted = bool(failed) and await in_place.is_doubtful(line, run, failed, ci)
    if run.state == "running" or failed:
        candidates.stop(work, run, "failed" if failed else "passed")
    run.failed = failed
    if run.tried:
        url = work.url(f"commit/{run.commit}")
        await outcomes.tell(
            work, run, trying.result(run.tried, line.branch, run.commit, url, failed)
        )
    elif run.tell:
        jobs = [check.label for check in failed]
        await outcomes.tell(work, run, merging.trunk_retested(line.branch, jobs))


def _next_look(line: Line, run: Run, results: Tally) -> float:
    if results.complete:
        return results.settles_at
    if results.skipped:  # a label that came after the PR was opened may yet start it
        return run.triggered_at + (LABEL_SECONDS if run.pull and run.pull.labels.late else 0)
    due = checks_deadline(results, line.config, run.started_at)
    if _escalation(line, run, results):
        return min(due, max(run.triggered_at, results.changed_at) + candidates.ESCALATE_AFTER)
    if _tests_the_trunk(run) and not results.pending:
        return min(due, max(run.started_at, results.changed_at) + TRUNK_START_SECONDS)
    return due


def _escalation(line: Line, run: Run, results: Tally) -> str | None:
    """While nothing runs and something is missing: some CI builds only PRs."""
    if results.pending or results.unstarted or _tests_the_trunk(run):
        return None
    trigger = next_trigger(line.config.queue.trigger, run.trigger)
    # A ready PR calls on code owners, which a mere misspelt name should not cause.
    return None if trigger == "ready" and results.required else trigger


def _tests_the_trunk(run: Run) -> bool:
    return not run.numbers


def _others_cover(line: Line, run: Run) -> bool:
    """Whether a later run, still going, may yet land all that this one holds."""
    return bool(run.entries) and any(
        other.id > run.id and set(other.entries) >= set(run.entries) for other in line.running
    )
