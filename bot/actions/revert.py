"""`revert`: undo a landing, by a direct push or through a PR at the front of the queue."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy import select, update

from bot import lookups
from bot.actions import revert_tasks
from bot.actions.call import Call
from bot.actions.landings import Found, landed_above, newest_landing
from bot.actions.proposals import Purpose, committer_for, opened, propose
from bot.commands.model import Revert
from bot.gate import rebase_revert as why
from bot.gate.reasons import GitHubRefused, NotAllowed, Reason
from bot.git import pick
from bot.git.errors import LeaseLost, PushRefused
from bot.git.model import Conflict
from bot.github.errors import Unavailable
from bot.github.pulls import barred_from_pushing
from bot.messages import copies, rebase_revert
from bot.queue.admit import FRONT, enqueue_own
from bot.store.action_tables import Proposal, Reversal
from bot.store.queue_tables import Queue

MAX_RACES = 3  # lost to other pushes, before other work gets its turn


async def revert(call: Call, options: Revert) -> None:
    for _ in range(MAX_RACES):
        try:
            if not await _resume(call) and (reason := await _attempt(call, options)):
                await revert_tasks.forget(call.ctx, call.request.id)
                body = rebase_revert.failed("Revert", [reason], call.ctx.handle)
                await call.answer("refused", body, body.partition("\n")[2])
        except LeaseLost:
            continue
        return
    raise Unavailable("the trunk keeps moving")


async def _resume(call: Call) -> bool:
    """Finish an attempt that took effect and was cut short."""
    ctx = call.ctx
    if not (rows := await revert_tasks.reversals(ctx, call.request.id)):
        return False
    last = rows[-1]
    if proposal := await opened(ctx, Purpose(call.request, "revert", last.number, last.after)):
        await _queue(call, rows, proposal)
        return True
    tip = await ctx.mirror.fetch_branch(last.landed.branch)
    if tip and await ctx.mirror.contains(tip, last.commit):
        await _pushed(call, rows)
        return True
    return False


async def _attempt(call: Call, options: Revert) -> Reason | None:
    ctx = call.ctx
    if not call.is_writer:
        return NotAllowed(call.request.actor.login)
    named = await newest_landing(ctx, call.pr)
    if named is None:
        return why.NotLanded(is_open=call.pr.state == "open")
    if named.reverted_as:
        return why.AlreadyReverted(named.reverted_as)
    stack, branch = [*await landed_above(ctx, named), named], named.landed.branch
    rows = await _build(call, options, stack)
    if isinstance(rows, Reason):
        return rows
    if await _may_push(call, branch) and await _push(call, rows, named.tip):
        await _pushed(call, rows)
        return None

    pending = select(Reversal.pull).where(
        Reversal.repo_id == ctx.repo.id,
        Reversal.after.in_([row.after for row in rows]),
        Reversal.pull.is_not(None),
    )
    for pull in filter(None, await ctx.db.scalars(pending.distinct())):
        if (await ctx.github.read.pull_request(pull)).state == "open":  # a closing may be unheard
            return why.BeingReverted(pull)
    pulls = [found.pr for found in stack if found.pr.number in {row.number for row in rows}]
    text = copies.revert_pull(pulls, call.who, options, _source(call))
    purpose = Purpose(call.request, "revert", named.pr.number, named.landed.after)
    proposal = await propose(ctx, purpose, branch, rows[-1].commit, text)
    if isinstance(proposal, GitHubRefused):
        return proposal
    await _queue(call, rows, proposal)
    return None


async def _build(call: Call, options: Revert, stack: Sequence[Found]) -> list[Reversal] | Reason:
    """Build and record a revert commit for each PR, from the top down, before any is pushed."""
    ctx, bot = call.ctx, committer_for(call.ctx, call.request)
    by = f"{ctx.services.settings.web_url}/{call.request.actor.login}"
    tip, rows = stack[-1].tip, []
    for place, found in enumerate(stack):
        landed = found.landed
        message = copies.revert_commit(found.pr, landed, by, options, _source(call))
        commit = await pick.revert(ctx.mirror, tip, landed.before, landed.after, message, bot, bot)
        if isinstance(commit, Conflict):
            return why.RevertConflicts(commit.files, tuple(each.landed for each in stack))
        if commit != tip:
            tip = commit
            rows.append(
                Reversal(
                    request_id=call.request.id,
                    number=landed.number,
                    repo_id=ctx.repo.id,
                    place=place,
                    landed=landed,
                    after=landed.after,
                    commit=commit,
                )
            )
        elif found is stack[-1]:
            return why.AlreadyReverted(None)
    await revert_tasks.forget(ctx, call.request.id)
    ctx.db.add_all(rows)
    await ctx.db.commit()
    return rows


async def _may_push(call: Call, branch: str) -> bool:
    ctx = call.ctx
    if not why.may_skip_the_queue(call.access, (await lookups.config(ctx)).config):
        return False
    rules = await lookups.rules(ctx, branch, ctx.cycle.began)
    barred = await barred_from_pushing(ctx.github, branch) if rules.protected else "nobody"
    return why.could_push(call.access, rules, barred)


async def _push(call: Call, rows: Sequence[Reversal], tip: str) -> bool:
    ctx, branch = call.ctx, rows[-1].landed.branch
    queue = update(Queue).where(Queue.repo_id == ctx.repo.id, Queue.branch == branch)
    await ctx.db.execute(queue.values(tip_stale=True))
    ctx.repo.default_tip = None
    await ctx.record()
    try:
        await ctx.mirror.push(branch, rows[-1].commit, expected=tip)
    except PushRefused:  # by a rule that the App cannot read; a PR may still do
        return False
    return True


async def _pushed(call: Call, rows: Sequence[Reversal]) -> None:
    ctx, last = call.ctx, rows[-1]
    for row in rows:
        row.reverted_as = row.commit
    await revert_tasks.conclude(ctx, call.request, rows)
    numbers, url = [row.number for row in rows], ctx.url(f"commit/{last.commit}")
    body = rebase_revert.revert_pushed(numbers, last.landed.branch, last.commit, url)
    # A PR that alone was reverted hears of it together with its author.
    await call.answer(
        "accepted", None if numbers == [call.pr.number] else body, "pushed without CI"
    )


async def _queue(call: Call, rows: Sequence[Reversal], proposal: Proposal) -> None:
    ctx, pull = call.ctx, proposal.number
    assert pull
    config = (await lookups.config(ctx)).config
    if queued := config.queue.enabled:
        await enqueue_own(ctx, pull, call.request.actor, priority=FRONT, head=proposal.commit)
    for row in rows:
        row.pull = pull
    ctx.add_task(
        revert_tasks.AWAIT, pull, delay=revert_tasks.RECHECK_INTERVAL, request=call.request.id
    )
    body = rebase_revert.revert_proposed(
        pull,
        [row.number for row in rows],
        proposal.base,
        queued=queued,
        by_rules=why.may_skip_the_queue(call.access, config),
    )
    await call.answer("accepted", body, f"through #{pull}")


def _source(call: Call) -> str:
    anchor = {"comment": "#issuecomment-", "review": "#pullrequestreview-"}.get(call.request.source)
    return f"{call.pr.url}{anchor}{call.request.source_id}" if anchor else call.pr.url
