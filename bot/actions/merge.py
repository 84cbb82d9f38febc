"""`merge`: pin the head and base, ask the gate, and join the queue, with any stack beneath."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from bot import lookups
from bot.actions import rebase
from bot.actions.call import Call
from bot.commands.model import Merge
from bot.gate.reasons import (
    BaseIsTrunk,
    ChecksFailed,
    ChecksTimedOut,
    Conflicts,
    MaybeStack,
    Reason,
    UpdateVoidsApproval,
)
from bot.gate.stacks import ghstack_mode
from bot.gate.verdict import judge_rights, judge_state
from bot.github.errors import Unavailable
from bot.lifecycle.entries import Cancelled
from bot.lookups.pulls import read_pull
from bot.messages import merging, repeats
from bot.queue.admit import FRONT, Draft, draft_stack
from bot.queue.authorship import pinned_words
from bot.queue.entries import apply_reading, apply_verdict
from bot.queue.provenance import pin_stack, stack_faults
from bot.queue.reconcile import current_queue, standing_hold
from bot.queue.report import report
from bot.queue.stack_finding import find_stack
from bot.queue.state import QueueState
from bot.queue.transitions import apply
from bot.step.context import StepContext
from bot.store.queries import latest_entry
from bot.store.queue_tables import Entry

# A new head is merged, and checked, afresh.
REBASE_MAY_MEND = (ChecksFailed, ChecksTimedOut, Conflicts, UpdateVoidsApproval)


@dataclass(frozen=True, slots=True)
class Judged:
    queue: QueueState
    draft: Draft
    unpinned: list[Reason]
    known: list[Entry | None]  # for each PR of the stack, the entry that it has already


async def merge(call: Call, options: Merge) -> None:
    ctx, request = call.ctx, call.request
    if not request.actor.id:
        return await _set_priority(call, options)
    config = (await lookups.config(ctx)).config
    if denied := judge_rights(request.actor, call.access, call.pr, config, options):
        return await _refuse(call, options, denied)
    if await call.is_superseded():
        return await call.answer("superseded", merging.superseded())
    if options.rebase and call.pr.state == "open":
        return await _rebase_first(call, options)
    await _join(call, options, options.sha)


async def still_queued(call: Call) -> Entry | None:
    """The PR's entry, if it survives what the PR now shows."""
    entry = await latest_entry(call.ctx.db, call.ctx.repo.id, call.pr.number)
    if entry is None or not entry.is_active:
        return None
    queue = await current_queue(call.ctx, entry.branch)
    await apply_reading(queue, entry, call.pr, call.ctx.cycle.began)
    await call.ctx.db.commit()
    return entry if entry.is_active else None


async def _judge(call: Call, options: Merge, sha: str | None) -> Judged | None:
    """Ask the gate about the whole stack, and write nothing to GitHub. None once it is answered."""
    ctx, request = call.ctx, call.request
    earlier = await still_queued(call)
    if closed := judge_state(call.pr):
        await _refuse(call, options, closed)
        return None
    wanted = options.stack
    if earlier and wanted is None:  # that question has been answered
        options = structs.replace(options, stack=earlier.options.stack)
        wanted = earlier.branch != call.pr.base
    stack = await find_stack(ctx, call.pr, wanted)
    if faults := await stack_faults(ctx, request, stack):
        await _refuse(call, options, faults)
        return None
    if stack.beneath and await call.is_superseded(stack.beneath):
        await call.answer("superseded", merging.superseded())
        return None
    unpinned = await pin_stack(ctx, request, stack, sha, is_writer=call.is_writer)
    queued = [await still_queued(replace(call, pr=layer.pr)) for layer in stack.layers[:-1]]
    queue = await current_queue(ctx, stack.trunk)
    draft = await draft_stack(queue, stack, request.actor, options, request.at)
    return Judged(queue, draft, unpinned, [*queued, earlier])


async def _join(call: Call, options: Merge, sha: str | None) -> None:
    if (judged := await _judge(call, options, sha)) is None:
        return
    draft = judged.draft
    if reasons := [*judged.unpinned, *draft.refusals]:
        return await _refuse(call, options, reasons)
    for entry in draft.entries:
        entry.request_id = call.request.id
        entry.priority = FRONT if options.force else options.priority if call.is_writer else 0
    await _admit(call, judged)


async def _refuse(call: Call, options: Merge, reasons: Sequence[Reason]) -> None:
    """Refuse the command, and say what stands all the same: an earlier merge, or its rebase."""
    ctx = call.ctx
    is_question = any(isinstance(reason, MaybeStack | BaseIsTrunk) for reason in reasons)
    rebased = await rebase.rebased_already(call)
    again = options if is_question else structs.replace(options, sha=None)  # it may name another
    if rebased:
        again = structs.replace(again, rebase=False, rebase_onto=None)
    command = merging.merge_line_in_full(ctx.handle, again)
    body = merging.failed(list(dict.fromkeys(reasons)), command)
    entry = await latest_entry(ctx.db, ctx.repo.id, call.pr.number)
    if entry and entry.is_active and entry.head == call.pr.head:
        body += merging.earlier_goes_on(entry.head, ctx.handle)
    if rebased:
        body += merging.rebase_stays(call.pr.head)
    await call.answer("refused", body, detail=body.partition("\n")[2])


async def _admit(call: Call, judged: Judged) -> None:
    """Store the entries and announce them. One that is there already keeps its place.

    The latest command on a PR sets its terms, and those of the PRs that it took along.
    """
    ctx, queue, draft, earlier = call.ctx, judged.queue, judged.draft, judged.known[-1]
    hold = await standing_hold(queue)
    joined: list[Entry] = []
    reply = None
    for entry, known, verdict in zip(draft.entries, judged.known, draft.verdicts, strict=True):
        if known and (known.branch, known.commit) != (entry.branch, entry.commit):
            await apply(ctx, known, Cancelled(call.who))
        if entry.labelled_at:
            ctx.add_task("merge labels", entry.number)
        if known and known.is_active:
            known.labelled_at = entry.labelled_at or known.labelled_at
            if earlier and known.request_id == earlier.request_id:
                told = await _renew(ctx, known, entry)
                reply = told if known is earlier else None
                await apply_verdict(ctx, known, verdict)
            joined.append(known)
            continue
        entry.below = joined[-1].id if joined else None
        await apply_verdict(ctx, entry, verdict)
        ctx.db.add(entry)
        await ctx.db.flush()
        queue.entries[entry.id] = entry
        joined.append(entry)
    await call.answer("accepted", reply, merging.merge_as_given(ctx.handle, joined[-1].options))
    await report(queue, hold, only=joined)


async def _renew(ctx: StepContext, known: Entry, entry: Entry) -> str:
    """Give an entry the terms of a repeated command. The reply says what that changed."""

    def terms() -> repeats.Requested:
        return repeats.Requested(
            known.options, known.ignored, known.priority, known.commander.login
        )

    before = terms()
    kept = 0 if known.options.force else known.priority  # the front goes with `-f`
    known.options, known.commander = entry.options, entry.commander
    known.ignored, known.priority = entry.ignored, entry.priority or kept
    words = entry.pinned_title, entry.pinned_body
    reworded = await pinned_words(ctx, known) != words
    known.pinned_title, known.pinned_body = words
    if reworded and before == terms():
        return merging.reworded(known.head)
    return repeats.repeated(known.head, before, terms())


async def _rebase_first(call: Call, options: Merge) -> None:
    """Ask the gate, then rebase, then join with the head that the bot made."""
    ctx, trunk = call.ctx, None
    # A ghstack PR is never pushed to, and the rebase refuses it with ghstack's own commands.
    if not ghstack_mode(call.pr) and not await rebase.rebased_already(call):
        if (judged := await _judge(call, options, options.sha)) is None:
            return
        lasting = [why for why in judged.draft.refusals if not isinstance(why, REBASE_MAY_MEND)]
        if reasons := [*judged.unpinned, *lasting]:
            return await _refuse(call, options, reasons)
        trunk = judged.queue.branch
    if (head := await rebase.rebase_head(call, options.rebase_onto, trunk)) is None:
        return
    entry = await latest_entry(ctx.db, ctx.repo.id, call.pr.number)
    if entry and entry.is_active and entry.head == call.pr.head != head:
        await apply(ctx, entry, Cancelled(call.who))
    pr = await read_pull(ctx, call.pr.number)
    if pr.head != head:  # the next attempt tells a lagging read from somebody's push
        raise Unavailable("GitHub does not show the rebased head")
    await _join(replace(call, pr=pr), options, head)


async def _set_priority(call: Call, options: Merge) -> None:
    """Reorder the queue, which is all that an operator who acts as nobody on GitHub may do."""
    entry = await still_queued(call)
    if entry:
        entry.priority = options.priority
    await call.answer("reordered" if entry else "refused", detail=f"priority {options.priority}")
