"""Runs of the trunk alone, and what they do and do not prove about it."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from bot import lookups
from bot.facts import Check
from bot.gate.candidate_checks import may_misjudge
from bot.gate.check_policy import combined
from bot.gate.reasons import InPlace
from bot.gate.triggers import CandidateCI
from bot.lookups import ci
from bot.queue import candidates, in_place
from bot.queue.likeness import likeness_of
from bot.queue.state import QueueState, merge_plan_of
from bot.queue.transitions import finish
from bot.store.queue_tables import Entry, Run


async def run_trunk_alone(
    queue: QueueState, entries: Sequence[Entry], tell: int | None = None
) -> Run:
    """Run the trunk alone, under the policy and in the words of the entries that need that."""
    policy = combined(merge_plan_of(entry).candidate for entry in entries)
    wanted = tuple(replace(one, must_succeed=False) for one in policy.wanted)
    policy = replace(policy, wanted=wanted, ran=frozenset())
    await queue.ctx.mirror.ensure(queue.row.tip)
    tree = await queue.ctx.mirror.tree(queue.row.tip)
    likeness = await likeness_of(queue, _suspects(queue, entries)[:1])
    run = await candidates.prepare(queue, [], policy, tree, likeness)
    if tell:
        run.purpose, run.tell = "retest", tell
    await candidates.publish(queue, run)
    return run


async def probe(queue: QueueState) -> bool:
    """Find out whether the trunk is to blame, at the least cost. False if GitHub refuses."""
    ctx, row, failed = queue.ctx, queue.row, _suspected(queue)
    earlier = [run for run in queue.probes if run.set_aside and run.trunk_move == row.moves]
    if earlier and await _ask_a_pull_request(queue, earlier[-1].failed):
        return True
    workflows = await lookups.workflows(ctx, row.tip)
    unchanged = CandidateCI(workflows, ci.target(ctx, queue.branch), ())
    origins = [workflows.jobs_of(check) for check in failed]
    if not origins or any(
        not jobs or any(map(unchanged.fullest.may_report, jobs)) for jobs in origins
    ):
        return (await run_trunk_alone(queue, queue.testable)).state == "running"
    # Path filters keep those jobs from a run that changes nothing.
    policy, tree = merge_plan_of(queue.testable[0]).candidate, await ctx.mirror.tree(row.tip)
    red = await _red_on_trunk(queue, failed)
    run = candidates.new_run(queue, [], policy, row.tip, tree)
    run.retired, run.passed = True, {}
    _conclude(queue, run, red)
    await ctx.db.commit()
    return True


async def end(queue: QueueState, run: Run, failed: tuple[Check, ...], seen: CandidateCI) -> None:
    """End a probe. A failure that only the bot's own PR or commit shows proves nothing."""
    if not failed:
        unrun = [check for check in _suspected(queue) if check.label not in run.passed]
        return _conclude(queue, run, await _red_on_trunk(queue, unrun))
    jobs = {check.label for check in failed}
    on_trunk = {check.state for check in await in_place.on_trunk(queue, jobs)}
    is_plain = run.trigger == "push" and not any(may_misjudge(c, seen.workflows) for c in failed)
    is_known = any(
        not other.set_aside and other.trunk_move == run.trunk_move and check.label in jobs
        for other in queue.probes
        for check in other.failed
    )
    is_proof = "failure" in on_trunk or is_known or (is_plain and "success" not in on_trunk)
    askable = in_place.testable(queue.queued)
    # With no PR that may be updated, it must do that the jobs have accepted the bot's PRs before.
    accepts_bot = jobs <= {job for other in queue.runs if other.entries for job in other.passed}
    if accepts_bot and all(merge_plan_of(entry).update_voids_approval for entry in askable):
        askable = []
    run.set_aside = not is_proof and bool(askable)
    _conclude(queue, run, failed)
    if run.set_aside:
        await _ask_a_pull_request(queue, failed)


def _conclude(queue: QueueState, run: Run, failed: tuple[Check, ...]) -> None:
    finish(queue.ctx, run, "failed" if failed else "passed")
    run.failed = failed
    if not failed:  # a job that does not run on the trunk alone is no evidence against the trunk
        suspected = (check.label for other in queue.runs for check in other.failed)
        run.passed = dict.fromkeys(suspected, queue.ctx.now()) | run.passed


async def _ask_a_pull_request(queue: QueueState, failed: Sequence[Check]) -> bool:
    """Let a real PR, updated from the trunk, show whether these jobs can pass."""
    entries = _suspects(queue, in_place.testable(queue.queued))[:1]
    if entries:
        jobs = tuple(dict.fromkeys(check.label for check in failed))
        await in_place.send(queue, entries, InPlace("probe", jobs))
    return bool(entries)


async def _red_on_trunk(queue: QueueState, suspected: Sequence[Check]) -> tuple[Check, ...]:
    found = await in_place.on_trunk(queue, {check.label for check in suspected})
    return tuple(check for check in found if check.state == "failure")


def _open_failures(queue: QueueState) -> list[Run]:
    return [
        run
        for run in queue.runs
        if run.failed and not run.set_aside
        if any(entry.is_active for entry in queue.unlanded(run))
    ]


def _suspected(queue: QueueState) -> list[Check]:
    return [check for run in _open_failures(queue) for check in run.failed]


def _suspects(queue: QueueState, entries: Sequence[Entry]) -> list[Entry]:
    """The entries, those with the most failed runs first."""
    failures = _open_failures(queue)
    return sorted(entries, key=lambda entry: -sum(entry.id in run.entries for run in failures))
