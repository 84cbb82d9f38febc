"""The whole verdict on a PR, as `merge` would reach it, with nothing done about it."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from bot.commands.model import Merge
from bot.facts import User
from bot.gate.reasons import Reason
from bot.gate.verdict import judge_state
from bot.lookups.blocks import merge_block
from bot.lookups.pulls import read_pull
from bot.messages.merging import merge_line
from bot.messages.reasons import explain
from bot.queue.admit import draft_stack
from bot.queue.reconcile import current_queue
from bot.queue.stack_finding import find_stack
from bot.step.context import StepContext


class Explanation(Struct, frozen=True):
    """Refusals and waits are Markdown."""

    head: str
    refusals: tuple[str, ...]
    waits: tuple[str, ...] = ()
    trunk: str | None = None
    lands_with: tuple[int, ...] = ()
    method: str | None = None
    land: str | None = None
    merge_rule: str | None = None
    required: tuple[str, ...] = ()
    excused: tuple[str, ...] = ()


async def explain_merge(
    ctx: StepContext, number: int, commander: User, options: Merge
) -> Explanation:
    def in_words(reasons: list[Reason]) -> tuple[str, ...]:
        return tuple(explain(reason, merge_line(ctx.handle, options)) for reason in reasons)

    pr = await read_pull(ctx, number)
    if closed := judge_state(pr):
        return Explanation(pr.head, in_words(closed))
    stack = await find_stack(ctx, pr, options.stack)
    if stack.faults:
        return Explanation(pr.head, in_words(list(stack.faults)))
    queue = await current_queue(ctx, stack.trunk)
    draft = await draft_stack(queue, stack, commander, options, ctx.now())
    block = await merge_block(ctx, queue.config)
    known = Explanation(
        pr.head,
        in_words(draft.refusals),
        in_words([*draft.waits, block] if block else draft.waits),
        stack.trunk,
        draft.entries[-1].stacked_on,
    )
    if not (merge_plan := draft.verdicts[-1].merge_plan):
        return known
    return replace(
        known,
        method=merge_plan.route.method,
        land=merge_plan.route.land,
        merge_rule=merge_plan.merge_rule,
        required=tuple(dict.fromkeys(wanted.name for wanted in merge_plan.own.wanted)),
        excused=tuple(sorted(merge_plan.own.excused)),
    )
