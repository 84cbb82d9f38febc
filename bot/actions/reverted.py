"""The errands of a revert: wait for its PR, then tell each author and clear the way to reland."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy import select

from bot.actions.call import Call, who_gave
from bot.actions.landings import author_of, credited, landing_of
from bot.actions.proposals import Purpose, committer_for, opened, propose
from bot.commands.model import Revert
from bot.facts import PullRequest, User
from bot.gate import fixups as why
from bot.gate.reasons import Reason
from bot.git.model import Conflict
from bot.git.pick import replay
from bot.github.errors import Refused
from bot.messages import copies, fixups
from bot.queue import outcomes
from bot.queue.advance import current_line
from bot.store.fixup_tables import Proposal, Reversal
from bot.store.queries import latest_entry
from bot.store.queue_tables import ACTIVE
from bot.store.tables import Errand, Request
from bot.work.context import Work
from bot.work.outbox import say

AWAIT, AFTER = "await revert", "after revert"
LOOK_EVERY = 900  # seconds; only in case the webhook of a merge or a closing is lost


async def reversals(work: Work, request_id: int) -> Sequence[Reversal]:
    query = select(Reversal).where(Reversal.request_id == request_id).order_by(Reversal.place)
    return (await work.db.scalars(query)).all()


async def forget(work: Work, request_id: int) -> None:
    for row in await reversals(work, request_id):
        await work.db.delete(row)
    await work.db.flush()


async def conclude(work: Work, request: Request, rows: Sequence[Reversal]) -> None:
    """The trunk holds the revert, so any other that is under way must not land."""
    options = request.command
    assert isinstance(options, Revert)
    for row in rows:
        detail = f"{options.classification}: {options.message}"
        work.audit(who_gave(request), "reverted", row.number, row.reverted_as, detail)
    work.errand(AFTER, rows[-1].number, request=request.id)
    work.wake_at(work.now())
    for rival in await _rivals(work, rows):
        if rival.pull:
            entry = await latest_entry(work.db, work.repo.id, rival.pull)
            if entry and entry.state in ACTIVE:
                await outcomes.cancel(work, entry, who_gave(request))
            await outcomes.wake_errands(work, rival.pull)


async def drop_reverts(call: Call) -> list[str]:
    """Stop the revert PRs that were asked for here before this `cancel`. Gives what to tell."""
    work, dropped = call.work, []
    waiting = select(Errand).where(Errand.repo_id == work.repo.id, Errand.kind == AWAIT)
    for errand in (await work.db.scalars(waiting.order_by(Errand.id))).all():
        request = await work.db.get_one(Request, errand.details["request"])
        if request.number != call.pr.number or request.order > call.request.order:
            continue
        entry = await latest_entry(work.db, work.repo.id, errand.number)
        if entry and entry.state in ACTIVE:
            await current_line(work, entry.branch)  # it may have landed just before a crash
        if entry and entry.state in ACTIVE:
            await outcomes.cancel(work, entry, call.who)
        if not (entry and entry.state == "landed"):
            errand.details, errand.due_at = errand.details | {"cancelled": True}, work.now()
            dropped.append(fixups.revert_cancelled(errand.number))
    return dropped


def look_again(work: Work, errand: Errand) -> float:
    """An errand that has been refused for hours is set aside, so a wait must not count as that."""
    errand.at = work.now()
    return work.now() + LOOK_EVERY


async def await_revert(work: Work, errand: Errand) -> float | None:
    request = await work.db.get_one(Request, errand.details["request"])
    rows, pull = await reversals(work, request.id), errand.number
    pr = await work.github.read.pull_request(pull)
    if undone := {rival.number for rival in await _rivals(work, rows) if rival.reverted_as}:
        if pr.state == "open":
            await work.record()
            await work.github.edit_pull(pull, state="closed")
        await say(work, pull, f"request {request.id} overtaken", fixups.revert_overtaken())
        if request.number not in undone:
            told = fixups.revert_partly_overtaken(pull)
            await say(work, request.number, f"request {request.id} end", told)
    elif (found := await landing_of(work, pr)) and found.landed.branch == rows[0].landed.branch:
        for row in rows:
            row.reverted_as = found.landed.after
        await conclude(work, request, rows)
        return None
    elif pr.state != "open" or errand.details.get("cancelled"):
        if pr.state == "open":
            await work.record()
            await work.github.edit_pull(pull, state="closed")
        await say(work, request.number, f"request {request.id} end", fixups.revert_dropped(pull))
    else:
        entry = await latest_entry(work.db, work.repo.id, pull)
        if entry and entry.state not in ACTIVE:
            key = f"request {request.id} stalled"
            await say(work, request.number, key, fixups.revert_stalled(pull))
        return look_again(work, errand)
    await forget(work, request.id)
    return None


async def after_revert(work: Work, errand: Errand) -> float | None:
    request = await work.db.get_one(Request, errand.details["request"])
    options = request.command
    assert isinstance(options, Revert)
    rows = (await reversals(work, request.id))[::-1]
    closing = select(Errand.due_at).where(
        Errand.repo_id == work.repo.id,
        Errand.kind == "after landing",
        Errand.number.in_([row.number for row in rows]),
    )
    if (due_at := await work.db.scalar(closing)) is not None:  # it would close what is reopened
        return max(due_at, work.now() + 1)
    base = rows[0].landed.branch
    for row in rows:
        assert row.reverted_as
        pr = await work.github.read.pull_request(row.number)
        purpose = Purpose(request, "reland", row.number, row.after)
        reland: Proposal | Reason | None = await opened(work, purpose)
        if reland is None and not await _reopen(work, pr, row):
            reland = await _reland(work, purpose, pr, row, base)
        way = fixups.reopened(work.handle)
        if isinstance(reland, Proposal):
            assert reland.number
            way, base = fixups.reland_opened(reland.number), reland.branch  # a stack stays one
        elif reland:
            way = fixups.no_reland(reland, work.handle)
        body = fixups.reverted(
            await _first_author(work, pr),
            who_gave(request),
            options.message,
            row.reverted_as,
            work.url(f"commit/{row.reverted_as}"),
            None if row is rows[0] else rows[0].number,
            way,
        )
        await say(work, row.number, f"request {request.id} reverted {row.number}", body)
    return None


async def _rivals(work: Work, rows: Sequence[Reversal]) -> Sequence[Reversal]:
    """What other requests set out to do to the same landings."""
    query = select(Reversal).where(
        Reversal.repo_id == work.repo.id,
        Reversal.after.in_([row.after for row in rows]),
        Reversal.request_id != rows[0].request_id,
    )
    return (await work.db.scalars(query)).all()


async def _reopen(work: Work, pr: PullRequest, row: Reversal) -> bool:
    """A PR whose own commits are in the trunk would have nothing to merge."""
    tip = await work.mirror.fetch_branch(row.landed.branch)
    if pr.state == "merged" or (tip and await work.mirror.holds(tip, pr.head)):
        return False
    if pr.state == "closed":
        await work.record()
        try:
            await work.github.edit_pull(pr.number, state="open")
        except Refused:  # its branch is gone, or has been rewritten
            return False
    return True


async def _reland(
    work: Work, purpose: Purpose, pr: PullRequest, row: Reversal, base: str
) -> Proposal | Reason:
    mirror, landed, options = work.mirror, row.landed, purpose.request.command
    assert row.reverted_as
    assert isinstance(options, Revert)
    if (tip := await mirror.fetch_branch(base)) is None:
        return why.NoSuchBranch(base)
    await mirror.ensure(landed.after)
    author = await author_of(mirror, landed)
    commit = await replay(
        mirror,
        tip,
        landed.before,
        landed.after,
        await credited(work, copies.reland_commit(pr, row.reverted_as), landed, author),
        author,
        committer_for(work, purpose.request),
    )
    if isinstance(commit, Conflict):
        return why.PickConflicts(commit.files, landed, base)
    if commit == tip:
        return why.AlreadyHeld(base)
    text = copies.reland_pull(pr, row.reverted_as, row.pull, options)
    return await propose(work, purpose, base, commit, text)


async def _first_author(work: Work, pr: PullRequest) -> User | None:
    """The bot opened a reland, but the change is still its first author's."""
    original = await work.db.scalar(
        select(Reversal.number)
        .join(
            Proposal,
            (Proposal.request_id == Reversal.request_id) & (Proposal.landed_as == Reversal.after),
        )
        .where(
            Proposal.repo_id == work.repo.id,
            Proposal.kind == "reland",
            Proposal.number == pr.number,
        )
    )
    if original is None:
        return pr.author
    return await _first_author(work, await work.github.read.pull_request(original))
