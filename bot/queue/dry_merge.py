"""Applies entries to a commit, each in the way that its route lands it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bot.gate.route import Route
from bot.git.build import Built, Change, Conflict, apply
from bot.git.model import Identity
from bot.queue.state import merge_plan_of
from bot.step.context import StepContext
from bot.store.queue_tables import Entry

NOBODY = Identity("Trunkline", "trial@trunkline.invalid", "1000000000 +0000")


def as_change(
    entry: Entry, route: Route, message: str = "Trial", author: Identity = NOBODY
) -> Change:
    """The entry as git applies it. Through the merge API, only the PR's head is known."""
    if route.land == "api":
        return Change(entry.number, entry.head, message, author, route.method)
    return Change(entry.number, entry.commit, message, author, route.method, entry.after)


async def build(
    ctx: StepContext, onto: str, changes: Sequence[Change], committer: Identity = NOBODY
) -> Built | Conflict:
    needed = [commit for change in changes for commit in (change.head, change.after) if commit]
    await ctx.mirror.ensure(onto, *needed)
    return await apply(ctx.mirror, onto, changes, committer)


async def dry_merge(ctx: StepContext, onto: str, entries: Sequence[Entry]) -> Built | Conflict:
    """Build for the sake of the tree alone. The result names entries by their PR numbers."""
    changes = [as_change(entry, merge_plan_of(entry).route) for entry in entries]
    if all(change.method == "squash" and not change.after for change in changes):
        changes = [replace(it, method="merge") for it in changes]  # the same trees, for less work
    return await build(ctx, onto, changes)
