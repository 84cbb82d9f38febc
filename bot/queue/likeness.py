"""What a candidate takes over from its PRs: their words, their author and their labels."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import select

from bot.git.model import Commit
from bot.messages.copies import MAX_LINES, Text
from bot.queue.state import QueueState, merge_plan_of
from bot.step.context import StepContext
from bot.store.queue_tables import Entry

MAX_DESCRIPTIONS = 20


@dataclass(frozen=True, slots=True)
class Likeness:
    texts: Sequence[Text] = ()
    commits: Sequence[Commit] = ()  # oldest first
    labels: Sequence[Collection[str]] = ()  # of each PR


async def likeness_of(queue: QueueState, entries: Sequence[Entry]) -> Likeness:
    """Gather the words, commits and labels for a candidate, as they were at the command.

    A candidate has secrets, and an author can edit.
    """
    ctx, last = queue.ctx, entries[-MAX_DESCRIPTIONS:]
    query = select(Entry.id, Entry.title, Entry.pinned_title, Entry.pinned_body)
    rows = await ctx.db.execute(query.where(Entry.id.in_(entry.id for entry in last)))
    words = {row.id: Text(row.pinned_title or row.title, row.pinned_body or "") for row in rows}
    return Likeness(
        [words[entry.id] for entry in last],
        await own_commits(ctx, queue.row.tip, [entry.commit for entry in last]),
        [merge_plan_of(entry).labels for entry in entries],
    )


async def own_commits(ctx: StepContext, tip: str, heads: Sequence[str]) -> list[Commit]:
    """The newest commits that these heads add to the trunk, merges aside."""
    if not heads:
        return []
    await ctx.mirror.ensure(tip, *heads)
    selection = "--no-merges", "--topo-order", "--reverse", f"-n{MAX_LINES}"
    commits = await ctx.mirror.log(*selection, *heads, "--not", tip)
    return sorted(commits, key=lambda commit: commit.sha == heads[-1])
