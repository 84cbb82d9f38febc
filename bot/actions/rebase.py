"""`rebase`, and the first half of `merge -r`: rewrite the PR's branch under a lease."""

from __future__ import annotations

from collections.abc import Sequence

from bot import lookups
from bot.actions.call import Call
from bot.actions.proposals import committer_for
from bot.commands.model import Merge, Rebase
from bot.facts import PullRequest
from bot.gate import rebase_revert as why
from bot.gate.pin import pin_broken
from bot.gate.reasons import GitHubRefused, NotAllowed, NothingToMerge, Reason
from bot.gate.route import choose_route
from bot.gate.stacks import ghstack_mode
from bot.gate.verdict import judge_state
from bot.git import pick
from bot.git.errors import LeaseLost, PushRefused
from bot.git.model import Conflict
from bot.lookups.pulls import observe
from bot.messages import merging, rebase_revert
from bot.queue.branches import may_be_shared
from bot.queue.provenance import pin
from bot.queue.rewrites import fork_points, left_the_trunk
from bot.step.context import StepContext
from bot.store.action_tables import Rebasing
from bot.store.queries import latest_entry


async def rebase(call: Call, options: Rebase) -> None:
    ctx, request, pr = call.ctx, call.request, call.pr
    begun = await ctx.db.get(Rebasing, request.id)
    if begun is None and (reasons := await _against_the_command(call, options)):
        return await _refuse(call, reasons)
    if (head := await rebase_head(call, options.onto)) is None:
        return None
    old, onto = begun.old_head if begun else pr.head, options.onto or pr.base
    if head == old:
        return await call.answer("answered", rebase_revert.up_to_date(onto))
    await call.answer("accepted", rebase_revert.rebased(old, head, onto), f"{old} -> {head}")


async def rebased_already(call: Call) -> bool:
    """Whether this request made the PR's present head, in an attempt that was cut short."""
    begun = await call.ctx.db.get(Rebasing, call.request.id)
    return begun is not None and (begun.new_head, begun.base) == (call.pr.head, call.pr.base)


async def rebase_head(call: Call, onto: str | None, trunk: str | None = None) -> str | None:
    """Rebase the PR, and return the head to pin, or None once the request has been refused."""
    if await rebased_already(call):
        return call.pr.head
    outcome = await _obstacles(call) or await _rewrite(call, onto or call.pr.base, trunk)
    if isinstance(outcome, str):
        return outcome
    await _refuse(call, outcome)
    return None


async def _against_the_command(call: Call, options: Rebase) -> list[Reason]:
    ctx, pr = call.ctx, call.pr
    if not call.is_writer:
        return [NotAllowed(call.request.actor.login)]
    if closed := judge_state(pr):
        return closed
    reasons = await _obstacles(call)
    entry = await latest_entry(ctx.db, ctx.repo.id, pr.number)
    if entry and entry.is_active and entry.head == pr.head:
        reasons.append(why.BeingMerged())
    return reasons + await pin(ctx, call.request, pr, options.sha, is_writer=True)


async def _obstacles(call: Call) -> list[Reason]:
    """What keeps this person from having this branch rewritten at all."""
    pr = call.pr
    if not call.is_writer:
        return [NotAllowed(call.request.actor.login)]
    if ghstack_mode(pr):
        trunk = pr.default_branch.name if pr.base.startswith("gh/") else pr.base
        return [why.IsGhstack(pr.url, trunk)]
    return judge_state(pr)


async def _rewrite(call: Call, onto: str, trunk: str | None) -> str | list[Reason]:
    ctx, pr, mirror = call.ctx, call.pr, call.ctx.mirror
    begun = await ctx.db.get(Rebasing, call.request.id)
    # The lease alone would let a second attempt undo a push that had put the old head back.
    if begun and (moved := pin_broken(pr, ctx.app, begun.old_head, begun.base, call.request.at)):
        return moved
    # The same commit and date give the same result, so a second attempt repeats the first.
    tip = begun.onto if begun else await mirror.fetch_branch(onto)
    if tip is None:
        return [why.NoSuchBranch(onto)]
    await mirror.ensure(tip, pr.head)
    if await mirror.is_ancestor(tip, pr.head):
        return pr.head
    if reasons := await _against_the_push(call, onto, tip, trunk or pr.base):
        return reasons
    head = await pick.rebase(mirror, tip, pr.head, committer_for(ctx, call.request))
    if isinstance(head, Conflict):
        has_merges = any(commit.parents[1:] for commit in await mirror.commits(tip, pr.head))
        return [why.RebaseConflicts(head.files, pr, onto, has_merges)]
    if head == tip:
        return [NothingToMerge(onto)]
    await ctx.db.merge(
        Rebasing(
            request_id=call.request.id,
            repo_id=ctx.repo.id,
            base=pr.base,
            onto=tip,
            old_head=pr.head,
            new_head=head,
        )
    )
    return await _push(call, head) or head


async def _against_the_push(call: Call, onto: str, tip: str, trunk: str) -> list[Reason]:
    ctx, pr = call.ctx, call.pr
    reasons: list[Reason] = []
    if pr.from_fork and not (pr.head_repository and pr.maintainer_can_modify):
        reasons.append(why.ForkClosed())
    if not pr.from_fork and await may_be_shared(ctx, pr):
        reasons.append(why.SharedBranch(pr.head_branch))
    if onto == pr.base and pr.base_tip:  # as copies, nothing would know them for the trunk's
        points = await fork_points(ctx, pr.head, pr.base_tip, pr.base_rewrites, call.request.at)
        reasons += await left_the_trunk(ctx, pr.head, points, onto, tip)
    if await _needs_its_signatures(ctx, pr, trunk):
        reasons.append(why.RebaseDropsSignatures())
    if isinstance(call.request.command, Merge):
        if why.rebase_voids_approval(pr, await lookups.rules(ctx, pr.base, ctx.cycle.began)):
            reasons.append(why.RebaseVoidsApproval())
        if onto != pr.base:
            base_tip = await ctx.mirror.fetch_branch(pr.base)
            if not (base_tip and await ctx.mirror.is_ancestor(tip, base_tip)):
                reasons.append(why.ForeignCommits(onto, pr.base))
    return reasons


async def _needs_its_signatures(ctx: StepContext, pr: PullRequest, trunk: str) -> bool:
    rules = await lookups.rules(ctx, trunk, ctx.cycle.began)
    if not rules.signatures:
        return False
    config, own_pr = (await lookups.config(ctx)).config, ctx.app.is_user(pr.author)
    return choose_route(config, rules, pr.allowed_methods, own_pr=own_pr)[0].method == "merge"


async def _push(call: Call, head: str) -> list[Reason]:
    ctx, pr = call.ctx, call.pr
    url = ctx.services.git_url(pr.head_repository or ctx.repo.full_name)
    await observe(ctx, pr.number, "own push", head, ctx.now(), call.request.actor)
    await ctx.record()
    try:
        await ctx.mirror.push(pr.head_branch, head, expected=pr.head, url=url)
    except LeaseLost:
        return [why.PushedMeanwhile()]
    except PushRefused as refusal:
        if pr.from_fork:
            return [why.ForkClosed(refusal.reason)]
        return [GitHubRefused("take the rebased branch", refusal.reason)]
    ctx.audit(call.who, "rebased", pr.number, head, f"from {pr.head}")
    return []


async def _refuse(call: Call, reasons: Sequence[Reason]) -> None:
    handle, options = call.ctx.handle, call.request.command
    if isinstance(options, Rebase):
        body = rebase_revert.failed(
            "Rebase", reasons, handle, rebase_revert.rebase_line(handle, options)
        )
    else:
        assert isinstance(options, Merge)
        body = rebase_revert.failed("Merge", reasons, handle, merging.merge_line(handle, options))
    await call.answer("refused", body, body.partition("\n")[2])
