"""Keeps a PR in the queue when it fails in place just as the trunk did alone."""

from __future__ import annotations

from contextlib import suppress

from bot.gate.reasons import ChecksFailed, RedTrunk
from bot.gate.verdict import Verdict
from bot.github.errors import Refused
from bot.github.workflow_runs import rerun_failed_jobs
from bot.queue.line import Line
from bot.store.queue_tables import Entry
from bot.store.tables import Errand
from bot.work import lookups
from bot.work.context import Work
from bot.work.excuses import fail_alike

RERUN = "rerun failed jobs"
FIRST_RERUN = 900  # seconds


async def pardoned(line: Line, entry: Entry, verdict: Verdict) -> Verdict:
    """A real PR and a probe that fail with the same errors show that the trunk is red.

    The PR waits, and is updated again once the trunk has moved. It cannot land before that.
    """
    work = line.work
    match verdict.refusals:
        case [ChecksFailed(failed)] if entry.in_place and verdict.terms and verdict.terms.in_place:
            held = await work.mirror.merge_base(line.queue.tip, entry.head)
        case _:
            return verdict
    probes = [run for run in line.probes if run.failed and run.onto == held]
    workflows = await lookups.workflows(work, entry.head)
    causes = [check for check in failed if workflows.role_of(check) != "summary"] or list(failed)
    if not probes or not await fail_alike(work, causes, probes[-1].commit):
        return verdict
    if held != line.queue.tip:
        return Verdict((), verdict.waits, verdict.look_at, verdict.terms)
    probes[-1].set_aside, entry.has_turn = False, False
    # An outage ends without a push, so the PR's jobs are rerun, ever less often.
    failed_at = max(check.changed_at for check in failed)
    look_at = failed_at + max(FIRST_RERUN, 3 * (failed_at - probes[0].started_at))
    if look_at <= work.now():
        runs = {check.workflow_run_id for check in failed if check.workflow_run_id}
        work.errand(RERUN, entry.number, runs=sorted(runs))
        look_at = work.now() + 3 * (work.now() - probes[0].started_at)
    return Verdict((), (RedTrunk(line.branch, causes[0].label),), look_at, verdict.terms)


async def rerun(work: Work, errand: Errand) -> None:
    for run_id in errand.details["runs"]:
        await work.record()
        with suppress(Refused):  # it is running again already
            await rerun_failed_jobs(work.github, run_id)
