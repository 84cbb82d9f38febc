"""`merge`: pin the head and base, ask the gate, and join the queue."""

from __future__ import annotations

from bot.actions.call import Call
from bot.commands.model import Merge
from bot.gate.reasons import NotAllowed
from bot.gate.verdict import judge_state, may_merge
from bot.messages import merging
from bot.queue import outcomes
from bot.queue.advance import current_line, standing_hold
from bot.queue.announce import announce
from bot.queue.entries import accept, reconsider
from bot.queue.look import look
from bot.queue.provenance import pin
from bot.store.queries import latest_entry
from bot.store.queue_tables import ACTIVE, Entry
from bot.work import lookups


async def merge(call: Call, options: Merge) -> None:
    work, request, pr = call.work, call.request, call.pr
    command = merging.merge_line(work.handle, options)
    if not may_merge(request.actor, call.access, pr, (await lookups.config(work)).config):
        return await call.refuse([NotAllowed(request.actor.login)], command)
    if await call.is_superseded():
        return await call.answer("superseded", merging.superseded())
    queued = await still_queued(call)
    if closed := judge_state(pr):
        return await call.refuse(closed, command)
    unpinned = await pin(work, request, pr, options.sha, is_writer=call.is_writer)
    if queued and not unpinned:
        return await _repeat(call, queued, options)

    entry = Entry(
        repo_id=work.repo.id,
        number=pr.number,
        node_id=pr.node_id,
        title=pr.title,
        branch=pr.base,
        base=pr.base,
        head=pr.head,
        commander=request.actor,
        options=options,
        priority=options.priority if call.is_writer else 0,
        # A named commit stands even if it was pushed, or pushed back, after the comment.
        commanded_at=max(request.at, pr.force_push.at if pr.force_push else 0),
        checks_since=work.now(),
    )
    line = await current_line(work, entry.branch) if pr.base_tip else None
    verdict = await look(work, entry, pr, work.visit.began)
    if reasons := list(dict.fromkeys([*unpinned, *verdict.refusals])):
        return await call.refuse(reasons, command)
    assert line, "the gate refuses a PR whose base is gone"
    accept(work, entry, verdict)
    hold = await standing_hold(line)
    line.queue.tip_stale |= line.queue.tip != pr.base_tip
    work.db.add(entry)
    await work.db.flush()
    line.entries[entry.id] = entry
    await call.answer("accepted", detail=command)
    await announce(line, hold, only=entry)


async def still_queued(call: Call) -> Entry | None:
    """The PR's entry, if it survives what the PR now shows."""
    entry = await latest_entry(call.work.db, call.work.repo.id, call.pr.number)
    if entry is None or entry.state not in ACTIVE:
        return None
    line = await current_line(call.work, entry.branch)
    await reconsider(line, entry, call.pr, call.work.visit.began)
    await call.work.db.commit()
    return entry if entry.state in ACTIVE else None


async def _repeat(call: Call, entry: Entry, options: Merge) -> None:
    """The latest command sets the terms, and the PR keeps its place."""
    work = call.work
    entry.options, entry.commander = options, call.request.actor
    entry.priority = (options.priority if call.is_writer else 0) or entry.priority
    verdict = await look(work, entry, call.pr, work.visit.began)
    if verdict.refusals:
        await outcomes.fail(work, entry, verdict.refusals)
        return await call.answer("refused", detail=entry.reason)
    accept(work, entry, verdict)
    await call.answer("accepted", merging.already_queued(entry.head), "keeps its place")
