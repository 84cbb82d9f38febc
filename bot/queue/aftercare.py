"""Errands that follow a command, a landing or a dropped run. Each is safe to repeat."""

from __future__ import annotations

from contextlib import suppress

from bot.facts import PullRequest
from bot.git.errors import LeaseLost, PushRefused
from bot.messages import merging
from bot.queue.advance import current_line
from bot.queue.line import terms_of
from bot.queue.stack_finding import is_long_lived
from bot.queue.steps import run_trunk_alone
from bot.store.queries import active_entries, latest_entry
from bot.store.queue_tables import Entry
from bot.store.tables import Errand
from bot.work import lookups
from bot.work.blocks import add_merge_labels
from bot.work.context import Work
from bot.work.outbox import say
from bot.work.pulls import read_pull
from bot.work.watch import stored_checks

MERGED_SHOWS_WITHIN = 60  # seconds; after that GitHub is taken to have missed the merge


async def after_landing(work: Work, errand: Errand) -> float | None:
    """Leave the PR closed and its branch as the repository wants it. May ask to be run again."""
    entry = await work.db.get_one(Entry, errand.details["entry"])
    pr = await read_pull(work, entry.number)
    if pr.head != entry.head:
        told = merging.pushed_too_late(entry.head, pr.head)
        await say(work, entry.number, f"entry {entry.id} pushed too late", told)
        return None
    if pr.state == "open":
        route, waited = terms_of(entry).route, work.now() - errand.at
        if (route.land == "api" or route.method == "merge") and waited < MERGED_SHOWS_WITHIN:
            return work.now() + max(2, waited)
        await work.record()
        await work.github.edit_pull(entry.number, state="closed")
    if not pr.from_fork and not entry.ghstack:
        await _free_branch(work, entry, pr)
    return None


async def merge_labels(work: Work, errand: Errand) -> None:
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


async def _free_branch(work: Work, entry: Entry, pr: PullRequest) -> None:
    """Move the PRs that are based on the branch to the trunk: deleting it would close them."""
    branch = pr.head_branch
    dependants = await work.github.open_pulls(base=branch)
    if not dependants and not pr.deletes_merged_branches:
        return
    if await work.mirror.fetch_branch(branch) != entry.head:  # it is gone, or has new work
        return
    if await is_long_lived(work, branch, pr.default_branch.name):
        return
    if await active_entries(work.db, work.repo.id, branch):
        return
    if any(pull.number != pr.number for pull in await work.github.open_pulls(head_branch=branch)):
        return
    for dependant in dependants:
        above = await latest_entry(work.db, work.repo.id, dependant.number)
        if above and above.state == "landed" and above.below == entry.id:
            continue
        work.audit(work.handle, "retargeted", dependant.number, None, f"to {entry.branch}")
        await work.record()
        await work.github.edit_pull(dependant.number, base=entry.branch)
    if pr.deletes_merged_branches:
        await work.record()
        with suppress(LeaseLost, PushRefused):
            await work.mirror.push(branch, None, expected=entry.head)
