"""Makes the entries with which a PR, and any stack beneath it, joins a queue."""

from __future__ import annotations

from dataclasses import dataclass, field

from bot.commands.model import Merge
from bot.facts import User
from bot.gate.check_policy import failing_now
from bot.gate.reasons import InStack, Reason
from bot.gate.stacks import ghstack_mode
from bot.gate.verdict import Verdict
from bot.queue.line import Line
from bot.queue.look import look
from bot.queue.rewrites import pin_fork_points
from bot.queue.stack_finding import Layer, Stack
from bot.queue.trunk import follow_trunk
from bot.store.queries import latest_entry
from bot.store.queue_tables import Entry
from bot.work.blocks import starts_more_ci
from bot.work.context import Work
from bot.work.pulls import read_pull

FRONT = 1_000_000  # above any priority that can be typed


@dataclass
class Draft:
    """What a command would queue, bottom first, and what the gate says to it."""

    entries: list[Entry] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    refusals: list[Reason] = field(default_factory=list)
    waits: list[Reason] = field(default_factory=list)


async def draft_stack(
    line: Line, stack: Stack, commander: User, options: Merge, at: float
) -> Draft:
    work, draft, bottom = line.work, Draft(), stack.layers[0].pr
    if line.queue.tip != bottom.base_tip:
        await follow_trunk(line)
    on_trunk = bottom.base == stack.trunk
    tip = (on_trunk and bottom.base_tip) or line.queue.tip
    for layer in stack.layers:
        entry = _new_entry(work, layer, stack.trunk, commander, options, at)
        entry.stacked_on = tuple(lower.number for lower in draft.entries)
        if tip:
            await pin_fork_points(work, entry, tip, bottom.base_rewrites if on_trunk else (), at)
        if options.ignore_current:
            entry.ignored = failing_now(layer.pr, at)
        if not options.force and await starts_more_ci(work, line.config, layer.pr):
            entry.labelled_at = work.now()
        verdict = await look(line, entry, layer.pr, work.visit.began, draft.entries)
        draft.entries.append(entry)
        draft.verdicts.append(verdict)
        is_top = layer is stack.layers[-1]
        for found, listed in (verdict.refusals, draft.refusals), (verdict.waits, draft.waits):
            listed += [reason if is_top else InStack(entry.number, reason) for reason in found]
    return draft


def _new_entry(
    work: Work, layer: Layer, trunk: str, commander: User, options: Merge, at: float
) -> Entry:
    pr = layer.pr
    return Entry(
        repo_id=work.repo.id,
        number=pr.number,
        node_id=pr.node_id,
        title=pr.title,
        pinned_title=pr.title,
        pinned_body=pr.body,
        branch=trunk,
        base=pr.base,
        head=pr.head,
        own_branch=None if pr.from_fork or ghstack_mode(pr) else pr.head_branch,
        commit=layer.commit,
        after=layer.after,
        ghstack=ghstack_mode(pr),
        stacked_on=(),
        commander=commander,
        options=options,
        ignored=frozenset(),
        priority=0,
        # A named commit stands even if it was pushed, or pushed back, after the comment.
        commanded_at=max(at, pr.force_push.at if pr.force_push else 0),
        checks_since=work.now(),
    )


async def enqueue_own(
    work: Work, number: int, commander: User, *, priority: int, head: str | None = None
) -> None:
    """Queue a PR that the bot opened. Nobody could have approved it yet, so it waits for that."""
    if await latest_entry(work.db, work.repo.id, number):
        return
    pr = await read_pull(work, number)
    entry = _new_entry(work, Layer(pr, pr.head, None), pr.base, commander, Merge(), work.now())
    entry.head = entry.commit = head or pr.head
    entry.priority, entry.awaits_reviews, entry.look_at = priority, True, work.now()
    work.db.add(entry)
    work.audit(commander.login, "merge accepted", number, entry.head, "opened by the bot")
    work.repo.due_at = work.now()
    work.wake_at(work.now())
