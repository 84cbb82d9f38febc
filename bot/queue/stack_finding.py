"""Finds the PRs that `merge` on one PR would land, and the trunk that they would land on."""

from __future__ import annotations

from dataclasses import dataclass

from bot.facts import PullRequest
from bot.gate import stacks
from bot.gate.reasons import BadStack, InStack, Reason
from bot.git.merge import merged_tree, stand_in
from bot.git.model import Commit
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
    mode = stacks.ghstack_mode(top)
    if mode and top.from_fork:
        return Stack(top.base, (), (BadStack("fork"),))
    if mode == "classic":
        return await _ghstack(work, top, top.default_branch.name, {})
    chain = [top]
    while not await is_long_lived(work, chain[0].base, top.default_branch.name):
        found = await work.github.open_pulls(head_branch=chain[0].base)
        if not found:
            break
        if len(found) > 1 or any(pr.number == found[0].number for pr in chain):
            return Stack(top.base, (), (BadStack("ambiguous"),))
        if len(chain) == stacks.MOST_ENTRIES:
            return Stack(top.base, (), (BadStack("too tall"),))
        chain.insert(0, await read_pull(work, found[0].number))
    if mode:
        return await _ghstack(work, top, chain[0].base, {pr.number: pr for pr in chain})
    if any(map(stacks.ghstack_mode, chain)):
        return Stack(top.base, (), (BadStack("mixed"),))
    below = [None, *(pr.head for pr in chain)]
    layers = (Layer(pr, pr.head, after) for pr, after in zip(chain, below, strict=False))
    return Stack(chain[0].base, tuple(layers))


async def _ghstack(
    work: Work, top: PullRequest, trunk: str, known: dict[int, PullRequest]
) -> Stack:
    def fault(reason: Reason, number: int | None = None) -> Stack:
        return Stack(
            trunk, (), (InStack(number, reason) if number and number != top.number else reason,)
        )

    mirror = work.mirror
    tip = await mirror.fetch_branch(trunk)
    orig = await mirror.fetch_branch(stacks.ghstack_branch(top, "orig") or "")
    commits = await mirror.commits(tip, orig) if tip and orig else ()
    numbers = [stacks.named_pull(commit.message, work.repo.full_name) for commit in commits]
    if len(commits) > stacks.MOST_ENTRIES:
        return fault(BadStack("too tall"))
    linear = all(len(commit.parents) == 1 for commit in commits)
    if not tip or not linear or numbers[-1:] != [top.number] or len(set(numbers)) < len(numbers):
        return fault(BadStack("unlinked"))
    layers = []
    for commit, number in zip(commits, numbers, strict=True):
        if number is None:
            return fault(BadStack("unlinked"))
        pr = top if number == top.number else known.get(number) or await read_pull(work, number)
        if pr.state != "open":
            if not await _has_landed(work, pr, commit, tip):
                return fault(BadStack("abandoned"), number)
        elif pr.from_fork or not stacks.ghstack_mode(pr) or not await _in_sync(work, pr, commit):
            return fault(BadStack("out of sync"), number)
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


async def _has_landed(work: Work, pr: PullRequest, orig: Commit, tip: str) -> bool:
    entry = await latest_entry(work.db, work.repo.id, pr.number)
    if pr.state == "merged" or (entry and entry.state == "landed"):
        return True
    tree = await work.mirror.tree(tip)
    trunk = await stand_in(work.mirror, tree, orig.parents)
    return await merged_tree(work.mirror, trunk, orig.sha) == tree
