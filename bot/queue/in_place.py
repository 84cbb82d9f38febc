"""Has a PR tested in place when its candidates cannot be trusted, and learns from the result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal

from bot.facts import Check
from bot.gate.candidate_checks import may_misjudge
from bot.gate.checks import current, is_named
from bot.gate.reasons import InPlace
from bot.gate.testing import Proof, standing
from bot.gate.triggers import CandidateCI
from bot.queue.entries import reread
from bot.queue.line import Line, terms_of
from bot.store.queue_tables import ACTIVE, Entry, Run
from bot.work import lookups
from bot.work.watch import stored_checks
from bot.workflows.model import Workflows

MIN_FAILURES = 2  # one may be a flake, which is no cause to touch somebody's branch


def testable(entries: Sequence[Entry]) -> list[Entry]:
    """Those that have not been sent in place already."""
    return [
        e for e in entries if e.state == "queued" and not e.in_place and not terms_of(e).in_place
    ]


async def send(line: Line, entries: Sequence[Entry], why: InPlace) -> None:
    """What their candidates have shown no longer counts against anyone."""
    work, ids = line.work, {entry.id for entry in entries}
    for run in line.runs:
        run.set_aside |= run.state == "failed" and not ids.isdisjoint(run.entries)
    for entry in entries:
        entry.in_place, entry.state, entry.look_at = why, "checking", work.now()
        work.audit(work.handle, "testing in place", entry.number, entry.head, ", ".join(why.jobs))
    await work.db.commit()
    for entry in entries:
        if entry.state in ACTIVE:
            await reread(line, entry)
    work.wake_at(work.now())


async def is_doubtful(line: Line, run: Run, failed: Sequence[Check], ci: CandidateCI) -> bool:
    """Whether the run may have failed for being the bot's, and not for its code."""
    work = line.work
    proofs = standing(work.repo.proofs or {}, ci.workflows, work.now())
    if all(may_misjudge(check, ci.workflows) or check.label in proofs for check in failed):
        return True
    match line.unlanded(run):
        case [entry] if run.trigger != "push":  # its own checks passed on this very tree
            await work.mirror.ensure(entry.head)
            return await work.mirror.tree(entry.head) == run.tree
    return False


async def send_doubted(line: Line, waiting: Sequence[Entry]) -> bool:
    """Send the first PR whose candidates keep failing only jobs that may misjudge them."""
    doubted = _doubted(line)
    alone = {
        left[-1]
        for run in doubted
        if (left := line.unlanded(run)) and left[:-1] == line.beneath(left[-1])
    }
    for entry in testable([entry for entry in waiting if entry in alone]):
        failures = Counter(c.label for r in doubted if entry.id in r.entries for c in set(r.failed))
        cleared = {job for run in line.runs if entry.id in run.entries for job in run.passed}
        jobs = [job for job, n in failures.items() if n >= MIN_FAILURES and job not in cleared]
        if await send_unless_trunk_fails(line, entry, jobs):
            return True
    return False


def awaits_second_opinion(line: Line) -> bool:
    """Whether a run that is going will show if a doubted failure repeats. More would be wasted."""
    return any(
        set(other.entries) >= set(run.entries) or set(other.entries) <= set(run.entries)
        for run in _doubted(line)
        for other in line.running
        if other.entries and other.started_at <= (run.ended_at or 0)
        if any(check.label not in other.passed for check in run.failed)
    )


async def send_unless_trunk_fails(line: Line, entry: Entry, jobs: Sequence[str]) -> bool:
    if not jobs or not testable([entry]):
        return False
    if any(check.state == "failure" for check in await on_trunk(line, jobs)):
        return False
    await send(line, [entry], InPlace("fails", tuple(jobs)))
    return True


async def on_trunk(line: Line, jobs: Collection[str]) -> list[Check]:
    """What these jobs made of the trunk's own commit."""
    checks = await lookups.checks(line.work, line.queue.tip) if jobs else ()
    return [check for check in current(checks) if check.label in jobs]


async def after_closing(line: Line, run: Run, workflows: Workflows) -> bool:
    """Another bot has closed the candidate's PR. False if the run is left to go on."""
    entries = testable(line.unlanded(run))
    closers = [
        job
        for job in workflows.jobs
        if "closes PRs" in job.signs.effects and job.id in run.policy.ran
    ]
    if closers:  # it leaves alone a candidate without the PRs that it ran on
        entries = [e for e in entries if any(j.id in terms_of(e).candidate.ran for j in closers)]
    # CI goes on after a PR is closed, so the run is still the best chance for the others.
    entries = [e for e in entries if not terms_of(e).update_voids_approval and not e.ghstack]
    if not entries:
        return False
    for job in closers:
        await _keep(
            line,
            job.label,
            Proof(
                "closes",
                job.workflow,
                workflows.digest_of(job.workflow),
                line.work.now(),
                always=True,
            ),
        )
    await send(line, entries, InPlace("closes", tuple(job.label for job in closers)))
    return True


async def learn(line: Line, entry: Entry, tree: str) -> None:
    """The PR has passed in place. If a candidate failed on the same tree, the job misjudged it."""
    work, why = line.work, entry.in_place
    candidates = [run for run in line.runs if run.ref]
    if not why or why.cause in ("skips", "closes"):
        return
    if not any(run.set_aside and run.tree == tree for run in candidates):
        return
    workflows = await lookups.workflows(work, entry.head)
    for check in current(await stored_checks(work, entry.head)):
        job = check.label
        if check.state == "success" and (job in why.jobs or check.name in why.jobs):
            passes = sum(job in run.passed for run in candidates)
            misses = sum(any(job == each.label for each in run.failed) for run in candidates)
            digest = workflows.digest_of(check.workflow)
            # A job that mostly passes on candidates is worth a candidate first.
            always = passes < max(misses, 1)
            cause: Literal["fails", "silent"] = "silent" if why.cause == "silent" else "fails"
            await _keep(line, job, Proof(cause, check.workflow, digest, work.now(), always))


def _doubted(line: Line) -> list[Run]:
    return [
        run
        for run in line.runs
        if run.doubted and not run.set_aside and line.unlanded(run)
        if all(entry.state in ACTIVE for entry in line.unlanded(run))
    ]


async def _keep(line: Line, job: str, proof: Proof) -> None:
    """Remember the proof, and have the gate judge the PRs that it bears on before any new run."""
    work = line.work
    work.repo.proofs = {**(work.repo.proofs or {}), job: proof}
    for entry in testable(line.queued) if proof.always else ():
        if any(is_named(check, [job]) for check in await stored_checks(work, entry.head)):
            entry.state, entry.look_at = "checking", work.now()
            work.wake_at(work.now())
