"""`cherry-pick`: open a backport of the PR, now or once it has landed."""

from __future__ import annotations

from sqlalchemy import select

from bot import lookups
from bot.actions.call import Call, who_gave
from bot.actions.landings import Found, author_of, credited, newest_landing
from bot.actions.proposals import Purpose, committer_for, opened, propose
from bot.actions.revert_tasks import RECHECK_INTERVAL, recheck
from bot.commands.model import CherryPick
from bot.facts import CANDIDATE_PREFIX, PullRequest
from bot.gate import rebase_revert as why
from bot.gate.reasons import NotAllowed, Reason
from bot.git.model import Conflict
from bot.git.pick import pick, replay
from bot.github.pulls import release_trackers
from bot.lookups.pulls import read_pull
from bot.messages import copies, rebase_revert
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.action_tables import Proposal
from bot.store.queries import contested
from bot.store.tables import Request, Task

AWAIT = "await landing"
CANCEL_GOES_FIRST = 5  # seconds
TIMEOUT = 30 * 86_400  # seconds for which a backport waits for its PR to land


async def cherry_pick(call: Call, options: CherryPick) -> None:
    ctx, request = call.ctx, call.request
    outcome: str | Reason | None = NotAllowed(request.actor.login)
    if call.is_writer:
        outcome = await _backport(ctx, request, options, call.pr)
    if isinstance(outcome, Reason):
        body = rebase_revert.failed("Cherry-pick", [outcome], ctx.handle)
        return await call.answer("refused", body, body.partition("\n")[2])
    if outcome is None:
        ctx.add_task(AWAIT, call.pr.number, delay=RECHECK_INTERVAL, request=request.id)
        outcome = rebase_revert.backport_waits(options.onto, request.at + TIMEOUT)
    await call.answer("accepted", outcome, f"onto {options.onto}, {options.classification}")


async def await_landing(ctx: StepContext, task: Task) -> float | None:
    request = await ctx.db.get_one(Request, task.details["request"])
    options = request.command
    assert isinstance(options, CherryPick)
    outcome: str | Reason | None = NotAllowed(request.actor.login)
    if await lookups.access(ctx, request.actor, ctx.cycle.began) != "none":
        pr = await read_pull(ctx, request.number)
        if await contested(ctx.db, ctx.repo.id, Request.number == pr.number):
            return ctx.now() + CANCEL_GOES_FIRST
        outcome = await _backport(ctx, request, options, pr)
    if outcome is None:
        if ctx.now() < request.at + TIMEOUT:
            return recheck(ctx, task)
        outcome = why.NeverLanded(TIMEOUT)
    if isinstance(outcome, Reason):
        outcome = rebase_revert.failed("Cherry-pick", [outcome], ctx.handle)
        ctx.audit(who_gave(request), "cherrypick failed", request.number, None, outcome)
    await say(ctx, request.number, f"request {request.id} end", outcome)
    return None


async def drop_backports(call: Call) -> list[str]:
    """Drop the waiting backports that precede this `cancel`, and return what to say."""
    ctx, branches = call.ctx, []
    waiting = select(Task).where(
        Task.repo_id == ctx.repo.id, Task.kind == AWAIT, Task.number == call.pr.number
    )
    for task in (await ctx.db.scalars(waiting.order_by(Task.id))).all():
        request = await ctx.db.get_one(Request, task.details["request"])
        assert isinstance(request.command, CherryPick)
        begun = select(Proposal.branch).where(Proposal.request_id == request.id)
        if request.order < call.request.order and await ctx.db.scalar(begun) is None:
            await ctx.db.delete(task)
            branches.append(request.command.onto)
    return [rebase_revert.backports_cancelled(list(dict.fromkeys(branches)))] if branches else []


async def _backport(
    ctx: StepContext, request: Request, options: CherryPick, pr: PullRequest
) -> str | Reason | None:
    """Open the backport. Returns the reply, an obstacle, or None if the PR has yet to land."""
    onto = options.onto
    tip = None if onto.startswith(CANDIDATE_PREFIX) else await ctx.mirror.fetch_branch(onto)
    if tip is None:
        return why.NoSuchBranch(onto)
    found = await newest_landing(ctx, pr)
    if pr.state == "open" and (found is None or found.reverted_as):
        return None
    if found is None:
        return why.NotLanded(is_open=False)
    purpose = Purpose(request, "backport", pr.number, found.landed.after)
    proposal: Proposal | Reason | None = await opened(ctx, purpose)
    if proposal is None:
        if found.reverted_as:
            return why.AlreadyReverted(found.reverted_as)
        if twin := await _open_twin(ctx, purpose, onto):
            return rebase_revert.backport_exists(twin, onto)
        commit = await _copy(ctx, request, found, tip)
        if isinstance(commit, Conflict):
            return why.PickConflicts(commit.files, found.landed, onto)
        if commit == tip:
            return why.AlreadyHeld(onto)
        text = copies.backport_pull(pr, who_gave(request), options)
        proposal = await propose(ctx, purpose, onto, commit, text)
    if isinstance(proposal, Reason):
        return proposal
    assert proposal.number
    titles = await release_trackers(ctx.github) if onto.startswith("release/") else {}
    if tracker := why.tracker_of(onto, titles):
        note = copies.tracker_note(pr.number, proposal.number, who_gave(request), options)
        await say(ctx, tracker, f"request {request.id} tracker", note)
    return rebase_revert.backport_opened(proposal.number, onto, tracker)


async def _open_twin(ctx: StepContext, purpose: Purpose, onto: str) -> int | None:
    earlier = select(Proposal.number).where(
        Proposal.repo_id == ctx.repo.id,
        Proposal.landed_as == purpose.landed_as,
        Proposal.kind == purpose.kind,
        Proposal.base == onto,
    )
    for number in filter(None, await ctx.db.scalars(earlier)):
        if (await ctx.github.read.pull_request(number)).state == "open":
            return number
    return None


async def _copy(ctx: StepContext, request: Request, found: Found, tip: str) -> str | Conflict:
    """Copy a landing onto `tip`: plain commits one by one, and a merge as a single commit."""
    mirror, landed, committer = ctx.mirror, found.landed, committer_for(ctx, request)
    if landed.shape in ("merge", "tangle"):
        author = await author_of(mirror, landed)
        message = await credited(ctx, (await mirror.commit(landed.after)).message, landed, author)
        message = copies.picked_commit(message, landed.after)
        return await replay(mirror, tip, landed.before, landed.after, message, author, committer)
    for commit in await mirror.commits(landed.before, landed.after):
        message = copies.picked_commit(commit.message, commit.sha)
        copy = await pick(mirror, tip, commit.sha, committer, message=message)
        if isinstance(copy, Conflict):
            return copy
        tip = copy
    return tip
