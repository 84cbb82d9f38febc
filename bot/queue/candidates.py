"""Puts a candidate in front of CI, and takes it away again."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bot.gate.candidate_checks import is_filtered_out
from bot.gate.candidate_labels import Labels
from bot.gate.checks import QUIET_SECONDS, CheckPolicy
from bot.gate.reasons import GitHubRefused, Reason
from bot.gate.triggers import CandidateCI, learned_trigger, trigger_for
from bot.git.build import commit_tree
from bot.git.errors import LeaseLost, NotFetched, PushRefused
from bot.github.errors import Refused
from bot.github.labels import add_labels
from bot.messages.candidates import PLACEHOLDER, candidate_commit, candidate_pull
from bot.planner.model import RunState
from bot.queue import outcomes
from bot.queue.likeness import Likeness
from bot.queue.line import Line
from bot.store.queue_tables import ACTIVE, CandidatePull, Entry, Run
from bot.work import lookups
from bot.work.ci import candidate_ci, target
from bot.work.context import Work
from bot.work.watch import keep_checks

ESCALATE_AFTER = 120  # seconds without any check before the next trigger is tried
MOST_ATTEMPTS = 3


def new_run(
    line: Line, entries: Sequence[Entry], policy: CheckPolicy, commit: str, tree: str
) -> Run:
    now = line.work.now()
    run = Run(
        repo_id=line.queue.repo_id,
        branch=line.branch,
        entries=tuple(entry.id for entry in entries),
        numbers=tuple(entry.number for entry in entries),
        policy=policy,
        commit=commit,
        tree=tree,
        onto=line.queue.tip,
        trunk_move=line.queue.moves,
        holds_on=line.queue.tip,
        trigger="push",
        triggered_at=now,
        started_at=now,
    )
    line.work.db.add(run)
    line.runs.append(run)
    return run


async def prepare(
    line: Line,
    entries: Sequence[Entry],
    policy: CheckPolicy,
    tree: str,
    likeness: Likeness,
    numbers: Sequence[int] = (),
    prefix: str = "",
) -> Run:
    """Make a candidate: one commit on the trunk, so that path filters see just the change."""
    work, tip = line.work, line.queue.tip
    ref = (prefix or work.app.candidate_prefix) + secrets.token_hex(6)
    numbers = tuple(numbers or (entry.number for entry in entries))
    message = candidate_commit([commit.message for commit in likeness.commits], numbers, ref)
    # A sign-off counts only if it is the author's.
    author = likeness.commits[-1].author if likeness.commits else work.committer
    author = replace(author, when=work.committer.when)
    commit = await commit_tree(work.mirror, tree, [tip], message, author, work.committer)
    workflows, files = await asyncio.gather(
        lookups.workflows(work, commit), work.mirror.differing_files(tip, commit)
    )
    ci = candidate_ci(work, line.branch, workflows, files, likeness.labels)
    learned = learned_trigger(work.repo.learned_trigger, work.repo.ready_needed_at, work.now())
    trigger = trigger_for(line.config.queue.trigger, ci, policy, learned)
    placeholder = None
    if ci.labels.early and trigger != "push":
        unchanged, bot = await work.mirror.tree(tip), work.committer
        placeholder = await commit_tree(
            work.mirror, unchanged, [tip], f"{PLACEHOLDER}\n{ref}", bot, bot
        )
    run = new_run(line, entries, policy, commit, tree)
    run.ref, run.trigger, run.numbers = ref, trigger, numbers
    run.pull = CandidatePull(*candidate_pull(likeness.texts, numbers), ci.labels, placeholder)
    run.look_at = work.now() + (QUIET_SECONDS if is_filtered_out(ci, policy) else ESCALATE_AFTER)
    await keep_checks(work, commit, ())
    return run


async def ci_of(line: Line, run: Run) -> CandidateCI:
    """What the candidate's own workflows make of it."""
    work = line.work

    async def ask() -> CandidateCI:
        workflows = await lookups.workflows(work, run.commit)
        await work.mirror.ensure(run.onto, run.commit)
        # A retest is meant to run everything, so a path filter excuses nothing there.
        is_retest = run.purpose == "retest"
        files = None if is_retest else await work.mirror.differing_files(run.onto, run.commit)
        return CandidateCI(workflows, target(work, line.branch), files, _pull_of(run).labels)

    return await work.services.memo.recall(("candidate", run.commit), ask)


async def publish(line: Line, run: Run) -> None:
    work = line.work
    assert run.ref
    await work.record()
    try:
        await work.mirror.push(run.ref, _pull_of(run).placeholder or run.commit, expected=None)
    except (PushRefused, LeaseLost) as refusal:
        await abandon(line, run, GitHubRefused(f"create the branch {run.ref}", str(refusal)))
        return
    run.pushed = True
    await work.db.commit()
    await open_pull(line, run)


async def drop_unpushed(line: Line) -> None:
    """A crash or an error came before the push, and the commit may be lost with the mirror.

    While pushes keep failing only the last such run is kept. Sweeps delete what the others left.
    """
    unpushed = [run for run in line.runs if run.ref and not run.pushed and not run.retired]
    for run in unpushed:
        if run.state == "running":
            stop(line.work, run, "cancelled")
    for run in unpushed[:-1]:
        line.runs.remove(run)
        await line.work.db.delete(run)


async def open_pull(line: Line, run: Run) -> None:
    """Open the candidate as a PR, if its trigger asks for one and it has none."""
    work = line.work
    if run.trigger == "push" or run.pull_number or not run.ref:
        return
    work.github.api.budget.check_write(urgent=True)
    found = await work.github.open_pulls(head_branch=run.ref) if run.pull_attempts else []
    pull = _pull_of(run)
    try:
        via_draft = run.trigger == "ready" and (await ci_of(line, run)).waits_for_ready
    except NotFetched:  # it was lost with the mirror while the branch held its placeholder
        return stop(work, run, "cancelled")
    run.pull_attempts += 1
    await work.record()
    draft = run.trigger == "draft" or via_draft
    try:
        number = (
            found[0].number
            if found
            else await work.github.open_pull(
                run.ref, line.branch, pull.title, pull.body, draft=draft
            )
        )
        await _dress(work, run, number)
        if via_draft:
            await work.github.mark_ready(number)
    except (PushRefused, LeaseLost) as refusal:
        await abandon(line, run, GitHubRefused(f"push to the branch {run.ref}", str(refusal)))
    except Refused as refusal:
        if "draft" in refusal.message.lower() and run.trigger == "draft":  # not on every plan
            run.trigger = work.repo.learned_trigger = "ready"
            work.repo.ready_needed_at = work.now()
        elif run.pull_attempts >= MOST_ATTEMPTS:
            await abandon(line, run, GitHubRefused("open a candidate PR", refusal.message))
        work.wake_at(work.now() + run.pull_attempts)  # a new branch can be unknown for a moment
    else:
        run.pull_number, run.triggered_at = number, work.now()
        run.look_at = work.now() + ESCALATE_AFTER
        if not run.escalated:  # CI's time starts now, however long GitHub took to open the PR
            run.started_at = work.now()
    await work.db.commit()


async def _dress(work: Work, run: Run, number: int) -> None:
    """Put the labels on, and the commit in its placeholder's place. It is safe to repeat."""
    pull = _pull_of(run)

    async def label(names: Sequence[str]) -> None:
        if names:
            await work.record()
            with suppress(Refused):  # a job that is skipped for want of one is noticed
                await add_labels(work.github, number, names, urgent=True)

    await label(pull.labels.early)
    if pull.placeholder and run.ref:
        await work.record()
        await work.mirror.push(run.ref, run.commit, expected=pull.placeholder)
    await label(pull.labels.late)


def _pull_of(run: Run) -> CandidatePull:
    return run.pull or CandidatePull(*candidate_pull((), run.numbers), Labels())


async def escalate(line: Line, run: Run, trigger: str) -> None:
    await _close_pull(line.work, run)
    run.trigger, run.escalated, run.triggered_at = trigger, True, line.work.now()
    run.pull_number, run.pull_attempts = None, 0
    await open_pull(line, run)


def stop(work: Work, run: Run, state: RunState) -> None:
    run.state, run.ended_at, run.look_at = state, work.now(), None


async def abandon(line: Line, run: Run, reason: Reason) -> None:
    """A run that can give no result. Where it is not known whose fault that is, each goes alone."""
    stop(line.work, run, "cancelled")
    if run.tell:
        await outcomes.tell_failure(line.work, run, reason)
    await blame(line, [entry for entry in line.unlanded(run) if entry.state in ACTIVE], reason)


async def blame(line: Line, entries: Sequence[Entry], reason: Reason) -> None:
    if len(entries) == 1:
        await outcomes.fail(line.work, entries[0], [reason])
    for entry in entries:
        entry.alone, entry.refusals, entry.unanswered, entry.retry_at = True, 0, 0, 0


async def retire_spent_runs(line: Line) -> None:
    work = line.work
    spent = [run for run in line.runs if not run.retired and _is_spent(line, run)]
    for run in spent:
        await _close_pull(work, run)
    if refs := [run.ref for run in spent if run.ref]:
        await work.record()
        with suppress(PushRefused):  # a rule may forbid deletions; the sweep tries again
            await work.mirror.delete_branches(refs)
    for run in spent:
        run.retired, run.pull = True, None
        if run.ref and run.state != "passed":
            work.errand("cancel ci", 0, lane="chores", commit=run.commit)


def _is_spent(line: Line, run: Run) -> bool:
    could_land = run.state == "passed" and line.unlanded(run) and line.holds(run)
    return run.state != "running" and not could_land


async def _close_pull(work: Work, run: Run) -> None:
    numbers = [run.pull_number] if run.pull_number else []
    if run.ref and run.pull_attempts and not numbers:
        numbers = [pull.number for pull in await work.github.open_pulls(head_branch=run.ref)]
    for number in numbers:
        await work.record()
        with suppress(Refused):  # deleting its branch closes it too
            await work.github.edit_pull(number, state="closed")
