"""Has a PR tested in place when its candidates cannot be trusted, and learns from the result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal

from bot import lookups
from bot.facts import Check
from bot.gate.candidate_checks import may_misjudge
from bot.gate.checks import current, is_named
from bot.gate.reasons import InPlace
from bot.gate.testing import Proof, valid_proofs
from bot.gate.triggers import CandidateCI
from bot.lifecycle.entries import Doubted
from bot.lookups.cached_checks import cached_checks
from bot.queue.entries import reread
from bot.queue.state import QueueState, merge_plan_of
from bot.queue.transitions import apply
from bot.store.queue_tables import Entry, Run
from bot.workflows.model import Workflows

MIN_FAILURES = 2  # one may be a flake, which is no cause to touch somebody's branch


def testable(entries: Sequence[Entry]) -> list[Entry]:
    """Those that have not been sent in place already."""
    return [
        e
        for e in entries
        if e.state == "queued" and not e.in_place and not merge_plan_of(e).in_place
    ]


async def send(queue: QueueState, entries: Sequence[Entry], why: InPlace) -> None:
    """Have the entries tested in place. What their candidates have shown no longer counts."""
    ctx, ids = queue.ctx, {entry.id for entry in entries}
    for run in queue.runs:
        run.set_aside |= run.state == "failed" and not ids.isdisjoint(run.entries)
    for entry in entries:
        entry.in_place = why
        await apply(ctx, entry, Doubted())
        ctx.audit(ctx.handle, "testing in place", entry.number, entry.head, ", ".join(why.jobs))
    await ctx.db.commit()
    for entry in entries:
        if entry.is_active:
            await reread(queue, entry)
    ctx.wake_at(ctx.now())


async def is_doubtful(
    queue: QueueState, run: Run, failed: Sequence[Check], ci: CandidateCI
) -> bool:
    """Whether the run may have failed for being the bot's, and not for its code."""
    ctx = queue.ctx
    proofs = valid_proofs(ctx.repo.proofs or {}, ci.workflows, ctx.now())
    if all(may_misjudge(check, ci.workflows) or check.label in proofs for check in failed):
        return True
    match queue.unlanded(run):
        case [entry] if run.trigger != "push":  # its own checks passed on this very tree
            await ctx.mirror.ensure(entry.head)
            return await ctx.mirror.tree(entry.head) == run.tree
    return False


async def send_doubted(queue: QueueState, waiting: Sequence[Entry]) -> bool:
    """Send the first PR whose candidates keep failing only jobs that may misjudge them."""
    doubted = _doubted(queue)
    alone = {
        left[-1]
        for run in doubted
        if (left := queue.unlanded(run)) and left[:-1] == queue.beneath(left[-1])
    }
    for entry in testable([entry for entry in waiting if entry in alone]):
        failures = Counter(c.label for r in doubted if entry.id in r.entries for c in set(r.failed))
        cleared = {job for run in queue.runs if entry.id in run.entries for job in run.passed}
        jobs = [job for job, n in failures.items() if n >= MIN_FAILURES and job not in cleared]
        if await send_unless_trunk_fails(queue, entry, jobs):
            return True
    return False


def awaits_second_opinion(queue: QueueState) -> bool:
    """Whether a run that is going will show if a doubted failure repeats. More would be wasted."""
    return any(
        set(other.entries) >= set(run.entries) or set(other.entries) <= set(run.entries)
        for run in _doubted(queue)
        for other in queue.running
        if other.entries and other.started_at <= (run.ended_at or 0)
        if any(check.label not in other.passed for check in run.failed)
    )


async def send_unless_trunk_fails(queue: QueueState, entry: Entry, jobs: Sequence[str]) -> bool:
    if not jobs or not testable([entry]):
        return False
    if any(check.state == "failure" for check in await on_trunk(queue, jobs)):
        return False
    await send(queue, [entry], InPlace("fails", tuple(jobs)))
    return True


async def on_trunk(queue: QueueState, jobs: Collection[str]) -> list[Check]:
    """What these jobs made of the trunk's own commit."""
    checks = await lookups.checks(queue.ctx, queue.row.tip) if jobs else ()
    return [check for check in current(checks) if check.label in jobs]


async def after_closing(queue: QueueState, run: Run, workflows: Workflows) -> bool:
    """Handle a candidate PR that another bot has closed. False if the run is left to go on."""
    entries = testable(queue.unlanded(run))
    closers = [
        job
        for job in workflows.jobs
        if "closes PRs" in job.signs.effects and job.id in run.policy.ran
    ]
    if closers:  # it leaves alone a candidate without the PRs that it ran on
        entries = [
            e for e in entries if any(j.id in merge_plan_of(e).candidate.ran for j in closers)
        ]
    # CI goes on after a PR is closed, so the run is still the best chance for the others.
    entries = [e for e in entries if not merge_plan_of(e).update_voids_approval and not e.ghstack]
    if not entries:
        return False
    for job in closers:
        await _keep(
            queue,
            job.label,
            Proof(
                "closes",
                job.workflow,
                workflows.digest_of(job.workflow),
                queue.ctx.now(),
                always=True,
            ),
        )
    await send(queue, entries, InPlace("closes", tuple(job.label for job in closers)))
    return True


async def learn(queue: QueueState, entry: Entry, tree: str) -> None:
    """Note the jobs that passed the PR in place, and failed a candidate with the same tree."""
    ctx, why = queue.ctx, entry.in_place
    candidates = [run for run in queue.runs if run.ref]
    if not why or why.cause in ("skips", "closes"):
        return
    if not any(run.set_aside and run.tree == tree for run in candidates):
        return
    workflows = await lookups.workflows(ctx, entry.head)
    for check in current(await cached_checks(ctx, entry.head)):
        job = check.label
        if check.state == "success" and (job in why.jobs or check.name in why.jobs):
            passes = sum(job in run.passed for run in candidates)
            misses = sum(any(job == each.label for each in run.failed) for run in candidates)
            digest = workflows.digest_of(check.workflow)
            # A job that mostly passes on candidates is worth a candidate first.
            always = passes < max(misses, 1)
            cause: Literal["fails", "silent"] = "silent" if why.cause == "silent" else "fails"
            await _keep(queue, job, Proof(cause, check.workflow, digest, ctx.now(), always))


def _doubted(queue: QueueState) -> list[Run]:
    return [
        run
        for run in queue.runs
        if run.doubted and not run.set_aside and queue.unlanded(run)
        if all(entry.is_active for entry in queue.unlanded(run))
    ]


async def _keep(queue: QueueState, job: str, proof: Proof) -> None:
    """Remember the proof, and have the gate judge the PRs that it bears on before any new run."""
    ctx = queue.ctx
    ctx.repo.proofs = {**(ctx.repo.proofs or {}), job: proof}
    for entry in testable(queue.queued) if proof.always else ():
        if any(is_named(check, [job]) for check in await cached_checks(ctx, entry.head)):
            await apply(ctx, entry, Doubted())
