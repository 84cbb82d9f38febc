"""Keeps a PR in the queue when it fails in place just as the trunk did alone."""

from __future__ import annotations

from bot.gate.reasons import ChecksFailed, RedTrunk
from bot.gate.verdict import Verdict
from bot.queue.line import Line
from bot.store.queue_tables import Entry
from bot.work import lookups
from bot.work.excuses import fail_alike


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
    return Verdict(waits=(RedTrunk(line.branch, causes[0].label),), terms=verdict.terms)
