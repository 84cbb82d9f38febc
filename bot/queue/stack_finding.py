"""Finds the PRs that `merge` on one PR would land, and the trunk that they would land on."""

from __future__ import annotations

from dataclasses import dataclass

from sqlalchemy import select

from bot.facts import PullRequest
from bot.gate import stacks
from bot.gate.reasons import BadStack, InStack, Reason
from bot.gate.route import choose_route
from bot.git.build import Built, Change, apply
from bot.git.merge import merged_tree, stand_in
from bot.git.model import Commit
from bot.github.stacks import ClosedPull, last_closed_pull
from bot.queue.trial import NOBODY
from bot.store.fixup_tables import Reversal
from bot.store.queries import latest_entry
from bot.work import lookups
from bot.work.context import Work
from bot.work.pulls import read_pull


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


async def is_long_lived(work: Work, branch: str, default_branch: str) -> bool:
    if stacks.is_long_lived(branch, default_branch, protected=False):
        return True
    return (await lookups.rules(work, branch, work.visit.began)).protected


async def find_stack(work: Work, top: PullRequest) -> Stack:
    stack = await _walk_down(work, top)
    if not any(layer.after for layer in stack.layers):
        return stack
    config = (await lookups.config(work)).config
    rules = await lookups.rules(work, stack.trunk, work.visit.began)
    route, faults = choose_route(config, rules, top.allowed_methods, stacks.ghstack_mode(top))
    if faults or route.land == "push" or route.method == "merge":
        return stack
    # After a squash or rebase, GitHub does not know that the trunk holds the PRs below.
    for pr in (layer.pr for layer in stack.layers):
        if pr.base != stack.trunk and stacks.retarget_voids_approval(pr, rules):
            return _faulty(top, BadStack("loses approval"), pr.number)
    if number := await _first_reworking(work, stack):
        return _faulty(top, BadStack("reworks"), number)
    return stack


def _faulty(top: PullRequest, reason: Reason, number: int | None = None) -> Stack:
    return Stack(
        top.base, (), (InStack(number, reason) if number and number != top.number else reason,)
    )


async def _walk_down(work: Work, top: PullRequest) -> Stack:
    mode, default = stacks.ghstack_mode(top), top.default_branch.name
    if mode and top.from_fork:
        return _faulty(top, BadStack("fork"))
    if mode == "classic":
        return await _ghstack(work, top, default, {})
    chain = [top]
    while not await is_long_lived(work, chain[0].base, default):
        numbers = [pull.number for pull in await work.github.open_pulls(head_branch=chain[0].base)]
        if not numbers:
            closed = await _closed_pull(work, chain[0].base)
            if not closed or (not mode and closed.head != chain[0].base_tip):
                break  # the branch has a life of its own
            if not mode:
                return _faulty(top, BadStack("spent base"), closed.number)
            numbers = [closed.number]  # ghstack's PRs keep their bases when those below land
        if len(numbers) > 1 or any(pr.number in numbers for pr in chain):
            return _faulty(top, BadStack("ambiguous"))
        if len(chain) == stacks.MOST_ENTRIES:
            return _faulty(top, BadStack("too tall"))
        chain.insert(0, await read_pull(work, numbers[0]))
    if mode:
        return await _ghstack(work, top, chain[0].base, {pr.number: pr for pr in chain})
    if any(map(stacks.ghstack_mode, chain)):
        return _faulty(top, BadStack("mixed"))
    below = [None, *(pr.head for pr in chain)]
    layers = (Layer(pr, pr.head, after) for pr, after in zip(chain, below, strict=False))
    return Stack(chain[0].base, tuple(layers))


async def _closed_pull(work: Work, branch: str) -> ClosedPull | None:
    owner = work.repo.full_name.partition("/")[0]
    return await last_closed_pull(work.github.api, work.github.path, owner, branch)


async def _first_reworking(work: Work, stack: Stack) -> int | None:
    """The PR that would conflict, or keep what it deletes, if GitHub squashed them in turn."""
    if (tip := await work.mirror.fetch_branch(stack.trunk)) is None:
        return None
    for layer in stack.layers:
        change = Change(layer.pr.number, layer.commit, "Trial", NOBODY, "squash", layer.after)
        await work.mirror.ensure(*filter(None, [layer.pr.head, layer.commit, layer.after]))
        meant = await apply(work.mirror, tip, [change], NOBODY)
        if not isinstance(meant, Built):
            return None  # the gate names the files
        if await merged_tree(work.mirror, tip, layer.pr.head) != meant.tree:
            return layer.pr.number
        tip = meant.tip
    return None


async def _ghstack(
    work: Work, top: PullRequest, trunk: str, known: dict[int, PullRequest]
) -> Stack:
    mirror = work.mirror
    tip = await mirror.fetch_branch(trunk)
    orig = await mirror.fetch_branch(stacks.ghstack_branch(top, "orig") or "")
    commits = await mirror.commits(tip, orig) if tip and orig else ()
    numbers = [stacks.named_pull(commit.message, work.repo.full_name) for commit in commits]
    if len(commits) > stacks.MOST_ENTRIES:
        return _faulty(top, BadStack("too tall"))
    linear = all(len(commit.parents) == 1 for commit in commits)
    if not tip or not linear or numbers[-1:] != [top.number] or len(set(numbers)) < len(numbers):
        return _faulty(top, BadStack("unlinked"))
    layers = []
    for commit, number in zip(commits, numbers, strict=True):
        if number is None:
            return _faulty(top, BadStack("unlinked"))
        pr = top if number == top.number else known.get(number) or await read_pull(work, number)
        if pr.state != "open":
            if not await _has_landed(work, pr, commit, trunk, tip):
                return _faulty(top, BadStack("abandoned"), number)
        elif pr.from_fork or not stacks.ghstack_mode(pr) or not await _in_sync(work, pr, commit):
            return _faulty(top, BadStack("out of sync"), number)
        else:
            layers.append(Layer(pr, commit.sha, commit.parents[0]))
    return Stack(trunk, tuple(layers))


async def _in_sync(work: Work, pr: PullRequest, orig: Commit) -> bool:
    """Reviewers never see `orig`: what they saw, applied to its parent, must give its tree."""
    mirror = work.mirror
    if pr.base_tip is None:
        return False
    await mirror.ensure(pr.base_tip, pr.head)
    if (start := await mirror.merge_base(pr.base_tip, pr.head)) is None:
        return False
    parent = await stand_in(mirror, await mirror.tree(orig.parents[0]), [start])
    return await merged_tree(mirror, parent, pr.head) == await mirror.tree(orig.sha)


async def _has_landed(work: Work, pr: PullRequest, orig: Commit, trunk: str, tip: str) -> bool:
    entry = await latest_entry(work.db, work.repo.id, pr.number)
    # GitHub's button merges a ghstack PR into one of ghstack's own branches.
    landed = (pr.state == "merged" and pr.base == trunk) or (entry and entry.state == "landed")
    reverted = select(Reversal.number).where(
        Reversal.repo_id == work.repo.id,
        Reversal.after.in_([entry and entry.landed_as, pr.merge_commit]),
        Reversal.reverted_as.is_not(None),
    )
    if landed and await work.db.scalar(reverted) is None:
        return True
    tree = await work.mirror.tree(tip)
    ours = await stand_in(work.mirror, tree, orig.parents)
    return await merged_tree(work.mirror, ours, orig.sha) == tree
