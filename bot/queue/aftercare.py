"""Errands that follow a command, a landing or a dropped run. Each is safe to repeat."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import select

from bot.gate.stacks import names_a_version
from bot.git.errors import LeaseLost, PushRefused
from bot.github.stacks import stack_trunk
from bot.messages import merging
from bot.queue import branches
from bot.queue.advance import current_line
from bot.queue.closing import close_resolved
from bot.queue.line import load_line, terms_of
from bot.queue.probes import run_trunk_alone
from bot.queue.stacking import move_base
from bot.queue.trunk import STRAGGLES_FOR, follow_trunk
from bot.store.queries import latest_entry, may_yet_land
from bot.store.queue_tables import ACTIVE, Entry
from bot.store.tables import Errand
from bot.work import lookups
from bot.work.blocks import add_merge_labels
from bot.work.context import Work
from bot.work.outbox import say
from bot.work.watch import stored_checks

MERGED_SHOWS_WITHIN = 60  # seconds; after that GitHub is taken to have missed the merge


async def after_landing(work: Work, errand: Errand) -> float | None:
    """Leave the PR closed and its branch as the repository wants it. May ask to be run again."""
    entry = await work.db.get_one(Entry, errand.details["entry"])
    closes = terms_of(entry).route.land == "push" and entry.branch == work.repo.default_branch
    closes = closes and (await work.github.api.permissions()).get("issues") == "write"
    branch = entry.own_branch or entry.branch
    pr = await work.github.read.aftermath(entry.number, branch, issues=closes)
    if terms_of(entry).route.land == "api" and not pr.is_open and pr.base != entry.branch:
        work.audit(work.handle, "landed elsewhere", entry.number, entry.landed_as, f"in {pr.base}")
        told = merging.landed_elsewhere(pr.base, entry.branch)
        await say(work, entry.number, f"entry {entry.id} elsewhere", told)
        return None
    if pr.head != entry.head:
        told = merging.pushed_too_late(entry.head, pr.head)
        await say(work, entry.number, f"entry {entry.id} pushed too late", told)
        return None
    if pr.is_open:
        route, waited = terms_of(entry).route, work.now() - errand.at
        if (route.land == "api" or route.method == "merge") and waited < MERGED_SHOWS_WITHIN:
            return work.now() + max(2, waited)
        await work.record()
        await work.github.edit_pull(entry.number, state="closed")
    if entry.own_branch and (pr.has_dependants or pr.deletes_merged_branches):
        await _free_branch(work, entry, entry.own_branch, delete=pr.deletes_merged_branches)
    if closes and not (pr.is_merged and pr.base == entry.branch):
        await close_resolved(work, entry, pr.linked_issues)
    return None


async def landing_in_doubt(work: Work, errand: Errand) -> float | None:
    """The entry has ended, so nothing else would notice its last write taking effect late."""
    entry = await work.db.get_one(Entry, errand.details["entry"])
    await follow_trunk(await load_line(work, entry.branch))
    waited = work.now() - errand.at
    if waited < STRAGGLES_FOR and await may_yet_land(work.db, entry):
        return work.now() + max(5, waited)
    return None


async def merge_labels(work: Work, errand: Errand) -> None:
    entry = await latest_entry(work.db, work.repo.id, errand.number)
    if entry is None or entry.state not in ACTIVE:
        return
    config = (await lookups.config(work)).config
    await add_merge_labels(work, config, await work.github.read.pull_request(errand.number))


async def retest_trunk(work: Work, errand: Errand) -> None:
    entry = await work.db.get_one(Entry, errand.details["entry"])
    line = await current_line(work, entry.branch)
    if not any(run.tell == entry.number and run.purpose == "retest" for run in line.running):
        await run_trunk_alone(line, [entry], tell=entry.number)
    work.wake_at(work.now())


async def cancel_ci(work: Work, errand: Errand) -> None:
    for check in await stored_checks(work, errand.details["commit"]):
        if check.kind == "workflow" and not check.finished:
            await work.record()
            await work.github.cancel_workflow_run(check.id)


async def _free_branch(work: Work, entry: Entry, branch: str, *, delete: bool) -> None:
    """Move the PRs that are based on the branch to the trunk: deleting it would close them."""
    if await work.mirror.fetch_branch(branch) != entry.head:  # it is gone, or has new work
        return
    if await branches.is_trunk(work, branch, work.repo.default_branch or entry.branch):
        return
    if any(
        pull.number != entry.number for pull in await work.github.open_pulls(head_branch=branch)
    ):
        return
    dependants = [pull.number for pull in await work.github.open_pulls(base=branch)]
    if not await _is_spent(work, entry, branch, dependants):
        return
    for number in dependants:
        above = await latest_entry(work.db, work.repo.id, number)
        if not (above and above.state == "landed" and above.below == entry.id):
            await move_base(work, number, None, entry.branch)
    if delete:
        await work.record()
        with suppress(LeaseLost, PushRefused):
            await work.mirror.push(branch, None, expected=entry.head)


async def _is_spent(work: Work, entry: Entry, branch: str, dependants: Sequence[int]) -> bool:
    """Whether the branch existed for the entry's PR. One that may be a trunk is left as it is."""
    if await work.db.scalar(
        select(Entry.id).where(Entry.repo_id == entry.repo_id, Entry.below == entry.id).limit(1)
    ):
        return True  # a command took it as part of a stack
    if not dependants:
        return not names_a_version(branch)
    lower, upper = [await work.github.read.pull_request(n) for n in (entry.number, dependants[0])]
    if not await branches.doubts(work, upper, lower):
        return True
    declared = await stack_trunk(work.github.api, f"{work.github.path}/pulls/{upper.number}")
    return declared not in (None, branch)
