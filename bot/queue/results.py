"""Turns the checks on each candidate into the state of its run."""

from __future__ import annotations

from msgspec.structs import replace

from bot.facts import Check
from bot.gate.check_policy import with_excuses
from bot.gate.checks import Tally, tally
from bot.gate.hints import unidentified
from bot.gate.reasons import GaveUp, RunHeldUp
from bot.gate.triggers import next_trigger
from bot.gate.verdict import checks_deadline, timed_out
from bot.messages import merging, trying
from bot.messages.reasons import explain
from bot.queue import candidates, outcomes
from bot.queue.entries import API_LAG
from bot.queue.line import Line
from bot.store.queue_tables import Run
from bot.work.excuses import find_excuses
from bot.work.trouble import EXPLAIN_AFTER, PASSING, REPOSITORY_WIDE, next_attempt
from bot.work.watch import identify, keep_checks

# The trunk alone changes no path, so a workflow with a path filter never starts on it.
TRUNK_START_SECONDS = 300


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
    news = hints is not None and _hints_matter(line, run, hints)
    if run.state == "running" and (news or (run.look_at or 0) <= work.now()):
        await judge_run(line, run, await read_checks(line, run))
        if news and run.state == "running":
            run.look_at = min(run.look_at or 0, work.now() + API_LAG)
        await work.db.commit()


async def read_checks(line: Line, run: Run) -> tuple[Check, ...]:
    checks = await identify(line.work, await line.work.github.read.checks(run.commit), run.policy)
    await keep_checks(line.work, run.commit, checks)
    line.just_read.add(run.id)
    return checks


async def judge_run(line: Line, run: Run, checks: tuple[Check, ...]) -> None:
    work, results = line.work, tally(checks, run.policy)
    if excused := await _excused(line, run, results):
        run.policy = with_excuses(run.policy, results.failed, excused)
        results = tally(checks, run.policy)
    _note_progress(line, run, results)
    if results.failed:
        await _finish(line, run, results.failed)
    elif results.green(work.now()):
        await _finish(line, run, ())
    elif work.now() < (due := _next_look(line, run, results)):
        run.state, run.ended_at, run.look_at = "running", None, due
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
    else:
        await candidates.abandon(line, run, timed_out(results, on_candidate=True))


async def _excused(line: Line, run: Run, results: Tally) -> list[Check]:
    """Jobs that are not required, and fail the same way on the trunk under the candidate."""
    failed = results.failed
    if not failed or not run.numbers or run.policy.most_excuses == 0:
        return []
    if any(check in results.required for check in failed):
        return []
    # Where CI does not run on the trunk itself, a run of the trunk alone is the evidence.
    alone = [
        r for r in line.runs if _tests_the_trunk(r) and r.failed and r.trunk_move == run.trunk_move
    ]
    base = alone[-1].commit if alone else run.onto
    found = await find_excuses(line.work, line.config, failed, base=base, on_candidate=True)
    return [excuse.check for excuse in found]


def _hints_matter(line: Line, run: Run, checks: tuple[Check, ...]) -> bool:
    results = tally(checks, run.policy)
    if results.failed or results.green(line.work.now()) or unidentified(checks, run.policy):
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
    if run.escalated and results.seen and not results.missing:
        line.work.repo.learned_trigger = run.trigger


async def _finish(line: Line, run: Run, failed: tuple[Check, ...]) -> None:
    work = line.work
    if run.state == "running" or failed:
        candidates.stop(work, run, "failed" if failed else "passed")
    run.failed = failed
    if _tests_the_trunk(run) and not failed:
        # A job that does not run on the trunk alone is no evidence against the trunk.
        suspected = {check.label for other in line.runs for check in other.failed}
        run.passed = dict.fromkeys(suspected, work.now()) | run.passed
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
    due = checks_deadline(results, line.config, run.started_at)
    if _escalation(line, run, results):
        return min(due, max(run.triggered_at, results.changed_at) + candidates.ESCALATE_AFTER)
    if _tests_the_trunk(run) and not results.pending:
        return min(due, max(run.started_at, results.changed_at) + TRUNK_START_SECONDS)
    return due


def _escalation(line: Line, run: Run, results: Tally) -> str | None:
    """While nothing runs and something is missing: some CI builds only PRs."""
    if results.pending or _tests_the_trunk(run):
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
