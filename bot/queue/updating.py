"""PRs take turns at being updated from the trunk, to be up to date or to be tested in place."""

from __future__ import annotations

from collections.abc import Collection
from itertools import takewhile

from bot.facts import PullRequest
from bot.gate.reasons import (
    CannotTestInPlace,
    GitHubRefused,
    Reason,
    TestingInPlace,
    UpdatingBranch,
)
from bot.gate.verdict import voided_approval
from bot.git.build import merged_tree
from bot.github.errors import Refused
from bot.queue import outcomes, stacking
from bot.queue.line import Line, terms_of
from bot.store.queue_tables import Entry
from bot.work.pulls import sight

POLL = 10  # seconds between looks for the update, should its webhook be lost
PATIENCE = 60  # seconds after which an update that has not shown is asked for again
MOST_ATTEMPTS = 3


async def eligible(line: Line, aside: Collection[int]) -> list[Entry]:
    """The entries that may be tested and landed now.

    Those ahead of the first that must be updated go on. It then has the queue to itself, as any
    other landing would leave it behind again.
    """
    for entry in line.active:
        if entry.has_turn and (entry.number in aside or not terms_of(entry).updates_first):
            entry.has_turn = False
    ready = stacking.ready(line, aside)
    if not any(entry.terms and entry.terms.updates_first for entry in line.active):
        return ready
    order = list(dict.fromkeys(e for entry in ready for e in (*line.beneath(entry), entry)))
    ahead = list(takewhile(lambda entry: not terms_of(entry).updates_first, order))
    holder = next((entry for entry in line.active if entry.has_turn), None)
    if holder:
        forced = [entry for entry in ahead if entry.options.force]
        return forced or await _take_turn(line, holder)
    return ahead or await _take_turn(line, next(iter(order), None))


def reason(entry: Entry) -> Reason:
    terms = terms_of(entry)
    if terms.in_place and not terms.route.update_first:
        return TestingInPlace(entry.branch, terms.in_place)
    return UpdatingBranch(entry.branch)


async def _take_turn(line: Line, entry: Entry | None) -> list[Entry]:
    """The entry, once it is up to date and its checks have passed."""
    if entry is None or entry.state != "queued":
        return []
    terms = terms_of(entry)
    entry.has_turn, entry.in_place = True, terms.in_place or entry.in_place
    if entry.base != entry.branch:
        await retarget_once(line, entry)
        return []
    await line.work.mirror.ensure(line.queue.tip, entry.head)
    if await line.work.mirror.is_ancestor(line.queue.tip, entry.head):
        return [entry]
    if terms.in_place and terms.needs_a_person:
        await outcomes.fail(
            line.work, entry, [CannotTestInPlace(line.branch, terms.in_place, "actor")]
        )
        line.work.wake_at(line.work.now())
    elif terms.update_voids_approval:
        voided = voided_approval(line.branch, terms.route, terms.in_place)
        await outcomes.fail(line.work, entry, [voided])
        line.work.wake_at(line.work.now())
    else:
        await _ask_for_update(line, entry)
    return []


async def retarget_once(line: Line, entry: Entry) -> None:
    """Reads can go on showing the old base for a while, and each request costs write budget."""
    work = line.work
    if entry.retry_at <= work.now():
        entry.retry_at = work.now() + POLL
        await stacking.retarget(line, entry)
    work.wake_at(entry.retry_at)


async def follow(line: Line, entry: Entry, pr: PullRequest) -> None:
    """Pin the new head if it is the update that was asked for, and nothing else."""
    work = line.work
    if entry.updating_since is None:
        return
    if pr.head == entry.head:
        if work.now() >= entry.updating_since + PATIENCE:
            entry.updating_since = None
        return
    await work.mirror.ensure(pr.head, line.queue.tip)
    match await work.mirror.parents(pr.head):
        case (first, second) if (
            first == entry.head
            and await work.mirror.is_ancestor(second, line.queue.tip)
            and await merged_tree(work.mirror, first, second) == await work.mirror.tree(pr.head)
        ):
            work.audit(work.handle, "updated", entry.number, pr.head, f"from {entry.head}")
            await sight(work, entry.number, "own push", pr.head, work.now(), entry.commander)
            entry.head, entry.commit, entry.checks_since = pr.head, pr.head, work.now()
            entry.updating_since, entry.refusals = None, 0
            await work.db.commit()


async def _ask_for_update(line: Line, entry: Entry) -> None:
    work, what = line.work, "update the PR from the trunk"
    if entry.refusals >= MOST_ATTEMPTS:
        await outcomes.fail(work, entry, [GitHubRefused(what, "it accepted, and did nothing")])
        work.wake_at(work.now())
        return
    work.github.api.budget.check_write(urgent=True)
    entry.state, entry.updating_since, entry.look_at = "checking", work.now(), work.now() + POLL
    outcomes.wait_for(work, entry, [reason(entry)])
    await work.record()
    try:
        await work.github.update_branch(entry.number, entry.head)
    except Refused as refusal:
        # A push or a conflict may be the cause, and the next look says that better.
        entry.updating_since, entry.look_at = None, work.now() + 1
        if entry.refusals + 1 >= MOST_ATTEMPTS:
            causes: list[Reason] = [GitHubRefused(what, refusal.message)]
            if in_place := terms_of(entry).in_place:
                causes.insert(0, CannotTestInPlace(line.branch, in_place, "refused"))
            await outcomes.fail(work, entry, causes)
            work.wake_at(work.now())
    entry.refusals += 1
