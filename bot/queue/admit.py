"""Makes the entries with which a PR, and any stack beneath it, joins a queue."""

from __future__ import annotations

from dataclasses import dataclass, field

from bot.commands.model import Merge
from bot.facts import User
from bot.gate.check_policy import failing_now
from bot.gate.reasons import InStack, Reason
from bot.gate.stacks import ghstack_mode
from bot.gate.verdict import Verdict
from bot.lifecycle.entries import Checking
from bot.lookups.blocks import starts_more_ci
from bot.lookups.pulls import read_pull
from bot.queue.evaluate import evaluate
from bot.queue.rewrites import pin_fork_points
from bot.queue.stack_finding import Layer, Stack
from bot.queue.state import QueueState
from bot.queue.trunk import follow_trunk
from bot.step.context import StepContext
from bot.store.queries import latest_entry
from bot.store.queue_tables import Entry

FRONT = 1_000_000  # above any priority that can be typed


@dataclass
class Draft:
    """What a command would queue, bottom first, and what the gate says to it."""

    entries: list[Entry] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    refusals: list[Reason] = field(default_factory=list)
    waits: list[Reason] = field(default_factory=list)


async def draft_stack(
    queue: QueueState, stack: Stack, commander: User, options: Merge, at: float
) -> Draft:
    ctx, draft, bottom = queue.ctx, Draft(), stack.layers[0].pr
    if queue.row.tip != bottom.base_tip:
        await follow_trunk(queue)
    on_trunk = bottom.base == stack.trunk
    tip = (on_trunk and bottom.base_tip) or queue.row.tip
    for layer in stack.layers:
        entry = _new_entry(ctx, layer, stack.trunk, commander, options, at)
        entry.stacked_on = tuple(lower.number for lower in draft.entries)
        if tip:
            await pin_fork_points(ctx, entry, tip, bottom.base_rewrites if on_trunk else (), at)
        if options.ignore_current:
            entry.ignored = failing_now(layer.pr, at)
        if not options.force and await starts_more_ci(ctx, queue.config, layer.pr):
            entry.labelled_at = ctx.now()
        verdict = await evaluate(queue, entry, layer.pr, ctx.cycle.began, draft.entries)
        draft.entries.append(entry)
        draft.verdicts.append(verdict)
        is_top = layer is stack.layers[-1]
        for found, listed in (verdict.refusals, draft.refusals), (verdict.waits, draft.waits):
            listed += [reason if is_top else InStack(entry.number, reason) for reason in found]
    return draft


def _new_entry(
    ctx: StepContext, layer: Layer, trunk: str, commander: User, options: Merge, at: float
) -> Entry:
    pr = layer.pr
    return Entry(
        repo_id=ctx.repo.id,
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
        phase=Checking(),
        paused_for=0,
        commander=commander,
        options=options,
        ignored=frozenset(),
        priority=0,
        # A named commit stands even if it was pushed, or pushed back, after the comment.
        commanded_at=max(at, pr.force_push.at if pr.force_push else 0),
        checks_since=ctx.now(),
    )


async def enqueue_own(
    ctx: StepContext, number: int, commander: User, *, priority: int, head: str | None = None
) -> None:
    """Queue a PR that the bot opened. Nobody could have approved it yet, so it waits for that."""
    if await latest_entry(ctx.db, ctx.repo.id, number):
        return
    pr = await read_pull(ctx, number)
    entry = _new_entry(ctx, Layer(pr, pr.head, None), pr.base, commander, Merge(), ctx.now())
    entry.head = entry.commit = head or pr.head
    entry.priority, entry.awaits_reviews, entry.recheck_at = priority, True, ctx.now()
    ctx.db.add(entry)
    ctx.audit(commander.login, "merge accepted", number, entry.head, "opened by the bot")
    ctx.repo.due_at = ctx.now()
    ctx.wake_at(ctx.now())
