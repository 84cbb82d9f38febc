"""Finds the PRs that `merge` on one PR would land, and the trunk that they would land on."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sqlalchemy import select

from bot import lookups
from bot.facts import PullRequest
from bot.gate import stacks
from bot.gate.reasons import BadStack, BaseIsTrunk, InStack, MaybeStack, Reason
from bot.gate.route import choose_route
from bot.git.build import Built, Change, apply
from bot.git.merge import merged_tree, stand_in
from bot.git.model import Commit
from bot.lookups.pulls import read_pull
from bot.queue import branches
from bot.queue.dry_merge import NOBODY
from bot.step.context import StepContext
from bot.store.action_tables import Reversal
from bot.store.queries import latest_entry
from bot.store.queue_tables import Entry


@dataclass(frozen=True, slots=True)
class Layer:
    pr: PullRequest
    commit: str  # the PR's head, or ghstack's `orig`
    after: str | None  # its change is what it adds to this commit


@dataclass(frozen=True, slots=True)
class Stack:
    trunk: str
    layers: tuple[Layer, ...]  # bottom first; an ordinary PR is a stack of one
    faults: tuple[Reason, ...] = ()

    @property
    def beneath(self) -> list[int]:
        return [layer.pr.number for layer in self.layers[:-1]]


async def find_stack(ctx: StepContext, top: PullRequest, wanted: bool | None = None) -> Stack:
    """Find the PR's stack. Unless `wanted` gives `--stack` or `--no-stack`, doubt is a fault."""
    stack = await _walk_down(ctx, top, wanted)
    if stack.faults:
        return stack
    stack = await _above_landed(ctx, stack)
    if not any(layer.after for layer in stack.layers):
        return stack
    config = (await lookups.config(ctx)).config
    rules = await lookups.rules(ctx, stack.trunk, ctx.cycle.began)
    mode, own_pr = stacks.ghstack_mode(top), ctx.app.is_user(top.author)
    route, faults = choose_route(config, rules, top.allowed_methods, mode, own_pr=own_pr)
    if faults or route.land == "push" or route.method == "merge":
        return stack
    # After a squash or rebase, GitHub does not know that the trunk holds the PRs below.
    for pr in (layer.pr for layer in stack.layers):
        if pr.base != stack.trunk and stacks.retarget_voids_approval(pr, rules):
            return _faulty(top, BadStack("loses approval"), pr.number)
    if number := await _first_reworking(ctx, stack):
        return _faulty(top, BadStack("reworks"), number)
    return stack


def _faulty(top: PullRequest, reason: Reason, number: int | None = None) -> Stack:
    return Stack(
        top.base, (), (InStack(number, reason) if number and number != top.number else reason,)
    )


async def _walk_down(ctx: StepContext, top: PullRequest, wanted: bool | None) -> Stack:
    mode = stacks.ghstack_mode(top)
    if mode and top.from_fork:
        return _faulty(top, BadStack("fork"))
    if mode is None and wanted is False:
        return _chained([top])
    chain = [top]
    while mode != "classic" and (found := await _lower_number(ctx, chain, wanted)):
        if isinstance(found, Stack):
            return found
        if len(chain) == stacks.MAX_ENTRIES:
            return _faulty(top, BadStack("too tall"))
        chain.insert(0, await read_pull(ctx, found))
    if mode:
        trunk = top.default_branch.name if mode == "classic" else chain[0].base
        stack = await _ghstack(ctx, top, trunk, {pr.number: pr for pr in chain})
        return (
            _faulty(top, BadStack("not alone")) if stack.layers[1:] and wanted is False else stack
        )
    if any(map(stacks.ghstack_mode, chain)):
        return _faulty(top, BadStack("mixed"))
    return _chained(chain) if wanted else await _beyond_doubt(ctx, chain)


def _chained(chain: list[PullRequest]) -> Stack:
    below = [None, *(pr.head for pr in chain)]
    layers = (Layer(pr, pr.head, after) for pr, after in zip(chain, below, strict=False))
    return Stack(chain[0].base, tuple(layers))


async def _lower_number(
    ctx: StepContext, chain: list[PullRequest], wanted: bool | None
) -> int | Stack | None:
    """The PR under the chain, or a fault. None if the chain stands on a trunk."""
    top, bottom, base = chain[-1], chain[0], chain[0].base
    is_ghstack = stacks.ghstack_mode(top) is not None
    if is_ghstack and not stacks.is_ghstack_head(base):  # it was submitted for that branch
        return None
    if await branches.is_long_lived(ctx, base, top.default_branch.name):
        return None
    numbers = [pull.number for pull in await ctx.github.open_pulls(head_branch=base)]
    if not is_ghstack and await branches.has_taken_pulls(ctx, base):
        is_misled = wanted and numbers and bottom is top
        return _faulty(top, BaseIsTrunk(base, tuple(numbers))) if is_misled else None
    if not numbers:
        closed = await ctx.github.last_closed_pull(base)
        if not closed or (not is_ghstack and closed.head != bottom.base_tip):
            return None  # the branch has a life of its own
        if not is_ghstack:
            return _faulty(top, BadStack("spent base"), closed.number)
        numbers = [closed.number]  # ghstack's PRs keep their bases when those below land
    if len(numbers) > 1 or any(pr.number in numbers for pr in chain):
        return _faulty(top, BadStack("ambiguous"))
    return numbers[0]


async def _beyond_doubt(ctx: StepContext, chain: list[PullRequest]) -> Stack:
    """The chain as a stack if each link shows itself to be one, or else the question."""
    top = chain[-1]
    for place in range(len(chain) - 1, 0, -1):
        upper, lower = chain[place], chain[place - 1]
        if not (doubts := await branches.doubts(ctx, upper, lower)):
            continue
        declared = await ctx.github.stack_trunk(upper.number)
        if declared == upper.base:
            return _chained(chain[place:])
        if declared is None:
            beneath = tuple(pr.number for pr in chain[:-1])
            question = MaybeStack(top.base, chain[0].base, beneath, upper.base, doubts)
            return replace(_chained(chain), faults=(question,))
    return _chained(chain)


async def _above_landed(ctx: StepContext, stack: Stack) -> Stack:
    """Allow for a landed PR beneath, whose commits a PR that was moved off it still holds."""
    bottom, mirror = stack.layers[0], ctx.mirror
    pr, tip = bottom.pr, bottom.pr.base_tip
    if bottom.after or not pr.retargets or not tip:
        return stack
    lower = await ctx.db.scalar(
        select(Entry)
        .where(
            Entry.repo_id == ctx.repo.id,
            Entry.state == "landed",
            Entry.branch == stack.trunk,
            Entry.own_branch.in_([retarget.previous for retarget in pr.retargets]),
        )
        .order_by(Entry.id.desc())
        .limit(1)
    )
    if lower is None or not lower.landed_as or await _was_reverted(ctx, lower.landed_as):
        return stack
    await mirror.ensure(tip, pr.head)
    has_original = await mirror.contains(pr.head, lower.head) and not await mirror.contains(
        tip, lower.head
    )
    lacks_copy = await mirror.contains(tip, lower.landed_as) and not await mirror.contains(
        pr.head, lower.landed_as
    )
    if has_original and lacks_copy:
        return Stack(stack.trunk, (replace(bottom, after=lower.head), *stack.layers[1:]))
    return stack


async def _was_reverted(ctx: StepContext, *landings: str | None) -> bool:
    reverted = select(Reversal.number).where(
        Reversal.repo_id == ctx.repo.id,
        Reversal.after.in_(landings),
        Reversal.reverted_as.is_not(None),
    )
    return await ctx.db.scalar(reverted) is not None


async def _first_reworking(ctx: StepContext, stack: Stack) -> int | None:
    """The PR that would conflict, or keep what it deletes, if GitHub squashed them in turn."""
    if (tip := await ctx.mirror.fetch_branch(stack.trunk)) is None:
        return None
    for layer in stack.layers:
        change = Change(layer.pr.number, layer.commit, "Trial", NOBODY, "squash", layer.after)
        await ctx.mirror.ensure(*filter(None, [layer.pr.head, layer.commit, layer.after]))
        meant = await apply(ctx.mirror, tip, [change], NOBODY)
        if not isinstance(meant, Built):
            return None  # the gate names the files
        if await merged_tree(ctx.mirror, tip, layer.pr.head) != meant.tree:
            return layer.pr.number
        tip = meant.tip
    return None


async def _ghstack(
    ctx: StepContext, top: PullRequest, trunk: str, known: dict[int, PullRequest]
) -> Stack:
    mirror = ctx.mirror
    tip = await mirror.fetch_branch(trunk)
    orig = await mirror.fetch_branch(stacks.ghstack_branch(top, "orig") or "")
    commits = await mirror.commits(tip, orig) if tip and orig else ()
    numbers = [stacks.named_pull(commit.message, ctx.repo.full_name) for commit in commits]
    if len(commits) > stacks.MAX_ENTRIES:
        return _faulty(top, BadStack("too tall"))
    linear = all(len(commit.parents) == 1 for commit in commits)
    if not tip or not linear or numbers[-1:] != [top.number] or len(set(numbers)) < len(numbers):
        return _faulty(top, BadStack("unlinked"))
    layers = []
    for commit, number in zip(commits, numbers, strict=True):
        if number is None:
            return _faulty(top, BadStack("unlinked"))
        pr = top if number == top.number else known.get(number) or await read_pull(ctx, number)
        if pr.state != "open":
            if not await _has_landed(ctx, pr, commit, trunk, tip):
                return _faulty(top, BadStack("abandoned"), number)
        elif pr.from_fork or not stacks.ghstack_mode(pr) or not await _in_sync(ctx, pr, commit):
            return _faulty(top, BadStack("out of sync"), number)
        else:
            layers.append(Layer(pr, commit.sha, commit.parents[0]))
    return Stack(trunk, tuple(layers))


async def _in_sync(ctx: StepContext, pr: PullRequest, orig: Commit) -> bool:
    """Check that the reviewed change, applied to `orig`'s parent, gives `orig`'s tree."""
    mirror = ctx.mirror
    if pr.base_tip is None:
        return False
    await mirror.ensure(pr.base_tip, pr.head)
    if (start := await mirror.merge_base(pr.base_tip, pr.head)) is None:
        return False
    parent = await stand_in(mirror, await mirror.tree(orig.parents[0]), [start])
    return await merged_tree(mirror, parent, pr.head) == await mirror.tree(orig.sha)


async def _has_landed(
    ctx: StepContext, pr: PullRequest, orig: Commit, trunk: str, tip: str
) -> bool:
    entry = await latest_entry(ctx.db, ctx.repo.id, pr.number)
    # GitHub's button merges a ghstack PR into one of ghstack's own branches.
    landed = (pr.state == "merged" and pr.base == trunk) or (entry and entry.state == "landed")
    if landed and not await _was_reverted(ctx, entry.landed_as if entry else None, pr.merge_commit):
        return True
    tree = await ctx.mirror.tree(tip)
    ours = await stand_in(ctx.mirror, tree, orig.parents)
    return await merged_tree(ctx.mirror, ours, orig.sha) == tree
