"""The whole verdict on a PR, as `merge` would reach it, with nothing done about it."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from bot.commands.model import Merge
from bot.facts import User
from bot.gate.reasons import Reason
from bot.gate.verdict import judge_state
from bot.messages.merging import merge_line
from bot.messages.reasons import explain
from bot.queue.advance import current_line
from bot.queue.joining import draft_stack
from bot.queue.stack_finding import find_stack
from bot.work.blocks import merge_block
from bot.work.context import Work
from bot.work.pulls import read_pull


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


async def explain_merge(work: Work, number: int, commander: User, options: Merge) -> Explanation:
    def in_words(reasons: list[Reason]) -> tuple[str, ...]:
        return tuple(explain(reason, merge_line(work.handle, options)) for reason in reasons)

    pr = await read_pull(work, number)
    if closed := judge_state(pr):
        return Explanation(pr.head, in_words(closed))
    stack = await find_stack(work, pr, options.stack)
    if stack.faults:
        return Explanation(pr.head, in_words(list(stack.faults)))
    line = await current_line(work, stack.trunk)
    draft = await draft_stack(line, stack, commander, options, work.now())
    block = await merge_block(work, line.config)
    known = Explanation(
        pr.head,
        in_words(draft.refusals),
        in_words([*draft.waits, block] if block else draft.waits),
        stack.trunk,
        draft.entries[-1].stacked_on,
    )
    if not (terms := draft.verdicts[-1].terms):
        return known
    return replace(
        known,
        method=terms.route.method,
        land=terms.route.land,
        merge_rule=terms.merge_rule,
        required=tuple(dict.fromkeys(wanted.name for wanted in terms.own.wanted)),
        excused=tuple(sorted(terms.own.excused)),
    )
