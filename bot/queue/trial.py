"""Applies entries to a commit, each in the way that its route lands it."""

from __future__ import annotations

from collections.abc import Sequence

from bot.gate.route import Route
from bot.git.build import Built, Change, Conflict, apply
from bot.git.model import Identity
from bot.queue.line import terms_of
from bot.store.queue_tables import Entry
from bot.work.context import Work

NOBODY = Identity("Trunkline", "trial@trunkline.invalid", "1000000000 +0000")


def as_change(
    entry: Entry, route: Route, message: str = "Trial", author: Identity = NOBODY
) -> Change:
    """Through the merge API it is GitHub that merges, and it knows only the PR's head."""
    if route.land == "api":
        return Change(entry.number, entry.head, message, author, route.method)
    return Change(entry.number, entry.commit, message, author, route.method, entry.after)


async def build(
    work: Work, onto: str, changes: Sequence[Change], committer: Identity = NOBODY
) -> Built | Conflict:
    needed = [commit for change in changes for commit in (change.head, change.after) if commit]
    await work.mirror.ensure(onto, *needed)
    return await apply(work.mirror, onto, changes, committer)


async def trial(work: Work, onto: str, entries: Sequence[Entry]) -> Built | Conflict:
    """Build for the sake of the tree alone. The result names entries by their PR numbers."""
    return await build(work, onto, [as_change(entry, terms_of(entry).route) for entry in entries])
