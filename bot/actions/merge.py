"""`merge`: pin the head and base, ask the gate, and join the queue, with any stack beneath."""

from __future__ import annotations

from dataclasses import replace

from bot.actions import rebase
from bot.actions.call import Call
from bot.commands.model import Merge
from bot.gate.verdict import Verdict, judge_rights, judge_state
from bot.github.errors import Unavailable
from bot.messages import merging
from bot.queue import outcomes
from bot.queue.advance import current_line, standing_hold
from bot.queue.announce import announce
from bot.queue.entries import accept, reconsider
from bot.queue.joining import FRONT, draft_stack
from bot.queue.line import Line
from bot.queue.provenance import pin, pin_stack
from bot.queue.stack_finding import find_stack
from bot.queue.trunk import follow_trunk
from bot.store.queries import latest_entry
from bot.store.queue_tables import ACTIVE, Entry
from bot.work import lookups
from bot.work.pulls import read_pull


async def merge(call: Call, options: Merge) -> None:
    work, request = call.work, call.request
    if not request.actor.id:
        return await _set_priority(call, options)
    command = merging.merge_line(work.handle, options)
    config = (await lookups.config(work)).config
    if denied := judge_rights(request.actor, call.access, call.pr, config, options):
        return await call.refuse(denied, command)
    if await call.is_superseded():
        return await call.answer("superseded", merging.superseded())
    if options.rebase and call.pr.state == "open":
        return await _rebase_first(call, options)
    await _join(call, options, options.sha)


async def still_queued(call: Call) -> Entry | None:
    """The PR's entry, if it survives what the PR now shows."""
    entry = await latest_entry(call.work.db, call.work.repo.id, call.pr.number)
    if entry is None or entry.state not in ACTIVE:
        return None
    line = await current_line(call.work, entry.branch)
    await reconsider(line, entry, call.pr, call.work.visit.began)
    await call.work.db.commit()
    return entry if entry.state in ACTIVE else None


async def _join(call: Call, options: Merge, sha: str | None) -> None:
    work, command = call.work, merging.merge_line(call.work.handle, options)
    earlier = await still_queued(call)
    if closed := judge_state(call.pr):
        return await call.refuse(closed, command)
    stack = await find_stack(work, call.pr)
    if stack.faults:
        return await call.refuse(stack.faults, command)
    beneath = [layer.pr.number for layer in stack.layers[:-1]]
    if beneath and await call.is_superseded(beneath):
        return await call.answer("superseded", merging.superseded())
    reasons = await pin_stack(work, call.request, stack, sha, is_writer=call.is_writer)
    unpinned = bool(reasons)
    queued = [await still_queued(replace(call, pr=layer.pr)) for layer in stack.layers[:-1]]
    line = await current_line(work, stack.trunk)
    if line.queue.tip != stack.layers[0].pr.base_tip:
        await follow_trunk(line)

    draft = await draft_stack(line, stack, call.request.actor, options, call.request.at)
    reasons += draft.refusals
    if reasons and earlier and not unpinned and options.green:  # the stricter wish stands
        await outcomes.fail(work, earlier, reasons)
        return await call.answer("refused", detail=earlier.reason)
    if reasons:
        return await call.refuse(list(dict.fromkeys(reasons)), command)
    for entry in draft.entries:
        entry.request_id = call.request.id
        entry.priority = FRONT if options.force else options.priority if call.is_writer else 0
    known = [*queued, earlier]
    await _admit(call, line, list(zip(draft.entries, known, draft.verdicts, strict=True)))


async def _admit(call: Call, line: Line, drafts: list[tuple[Entry, Entry | None, Verdict]]) -> None:
    """An entry that is there already keeps its place. The latest command on a PR sets its terms."""
    work, hold = call.work, await standing_hold(line)
    joined: list[Entry] = []
    repeated = False
    for entry, known, verdict in drafts:
        if known and (known.branch, known.commit) != (entry.branch, entry.commit):
            await outcomes.cancel(work, known, call.who)
        if entry.labelled_at:
            work.errand("merge labels", entry.number)
        if repeated := bool(known and known.state in ACTIVE):
            assert known
            known.labelled_at = entry.labelled_at or known.labelled_at
            if entry.number == call.pr.number:
                known.options, known.commander = entry.options, entry.commander
                known.ignored, known.priority = entry.ignored, entry.priority or known.priority
                accept(work, known, verdict)
            joined.append(known)
            continue
        entry.below = joined[-1].id if joined else None
        accept(work, entry, verdict)
        work.db.add(entry)
        await work.db.flush()
        line.entries[entry.id] = entry
        joined.append(entry)
    top = joined[-1]
    reply = merging.already_queued(top.head) if repeated else None
    await call.answer("accepted", reply, merging.merge_as_given(work.handle, top.options))
    await announce(line, hold, only=joined)


async def _rebase_first(call: Call, options: Merge) -> None:
    """The head that the bot itself made is the one that is pinned."""
    work = call.work
    if not await rebase.rebased_already(call):
        unpinned = await pin(work, call.request, call.pr, options.sha, is_writer=call.is_writer)
        if unpinned:
            return await call.refuse(unpinned, merging.merge_line(work.handle, options))
    if (head := await rebase.rebase_head(call, options.rebase_onto)) is None:
        return
    entry = await latest_entry(work.db, work.repo.id, call.pr.number)
    if entry and entry.state in ACTIVE and entry.head == call.pr.head != head:
        await outcomes.cancel(work, entry, call.who)
    pr = await read_pull(work, call.pr.number)
    if pr.head != head:  # the next attempt tells a lagging read from somebody's push
        raise Unavailable("GitHub does not show the rebased head")
    await _join(replace(call, pr=pr), options, head)


async def _set_priority(call: Call, options: Merge) -> None:
    """An operator who acts as nobody on GitHub can reorder the queue, and add nothing to it."""
    entry = await still_queued(call)
    if entry:
        entry.priority = options.priority
    await call.answer("reordered" if entry else "refused", detail=f"priority {options.priority}")
