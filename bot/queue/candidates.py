"""Puts a candidate in front of CI, and takes it away again."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from contextlib import suppress

from bot.gate.checks import CheckPolicy
from bot.gate.reasons import GitHubRefused, Reason
from bot.gate.triggers import trigger_for, waits_for_ready
from bot.git.build import commit_tree
from bot.git.errors import LeaseLost, PushRefused
from bot.github.errors import Refused
from bot.messages import merging
from bot.planner.model import RunState
from bot.queue import outcomes
from bot.queue.line import Line
from bot.store.queue_tables import ACTIVE, Entry, Run
from bot.work import lookups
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
    numbers: Sequence[int] = (),
) -> Run:
    """A candidate is one commit on the trunk, so path filters see just the change.

    It carries none of the PRs' words, which could skip CI or close issues, and never lands.
    """
    work, tip = line.work, line.queue.tip
    ref = work.app.candidate_prefix + secrets.token_hex(6)
    numbers = tuple(numbers or (entry.number for entry in entries))
    message = f"{merging.candidate_title(numbers)}\n\nCandidate: {ref}\n"
    commit = await commit_tree(work.mirror, tree, [tip], message, work.committer, work.committer)
    trigger = await _trigger(line, ref, policy)
    run = new_run(line, entries, policy, commit, tree)
    run.ref, run.trigger, run.numbers = ref, trigger, numbers
    run.look_at = work.now() + ESCALATE_AFTER
    await keep_checks(work, commit, ())
    return run


async def publish(line: Line, run: Run) -> None:
    work = line.work
    assert run.ref
    await work.record()
    try:
        await work.mirror.push(run.ref, run.commit, expected=None)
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
    workflows = await lookups.workflows(work, line.queue.tip)
    via_draft = run.trigger == "ready" and waits_for_ready(workflows, line.branch)
    run.pull_attempts += 1
    await work.record()
    title, body = merging.candidate_title(run.numbers), merging.candidate_body()
    draft = run.trigger == "draft" or via_draft
    try:
        number = (
            found[0].number
            if found
            else await work.github.open_pull(run.ref, line.branch, title, body, draft=draft)
        )
        if via_draft:
            await work.github.mark_ready(number)
    except Refused as refusal:
        if "draft" in refusal.message.lower() and run.trigger == "draft":  # not on every plan
            run.trigger = work.repo.learned_trigger = "ready"
        elif run.pull_attempts >= MOST_ATTEMPTS:
            await abandon(line, run, GitHubRefused("open a candidate PR", refusal.message))
        work.wake_at(work.now() + run.pull_attempts)  # a new branch can be unknown for a moment
    else:
        run.pull_number, run.triggered_at = number, work.now()
        run.look_at = work.now() + ESCALATE_AFTER
        if not run.escalated:  # CI's time starts now, however long GitHub took to open the PR
            run.started_at = work.now()
    await work.db.commit()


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
        run.retired = True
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


async def _trigger(line: Line, ref: str, policy: CheckPolicy) -> str:
    return trigger_for(
        line.config.queue.trigger,
        await lookups.workflows(line.work, line.queue.tip),
        trunk=line.branch,
        branch=ref,
        needed_workflows={wanted.workflow for wanted in policy.wanted if wanted.workflow},
        learned=line.work.repo.learned_trigger,
    )
