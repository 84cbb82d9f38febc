"""Finds exactly what a PR added to its trunk, whoever landed it and by whichever method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from bot.facts import PullRequest
from bot.gate.rebase_revert import Landed, listed_above, resolves
from bot.gate.stacks import ghstack_mode
from bot.git.formats import object_id
from bot.git.mirror import Mirror
from bot.git.model import Commit, Identity
from bot.github.errors import NotFound
from bot.github.pulls import commits_of, is_a_merge_result
from bot.messages.commits import with_credits
from bot.queue.reconcile import current_queue
from bot.step.context import StepContext
from bot.store.action_tables import Proposal, Reversal
from bot.store.queries import latest_entry
from bot.store.queue_tables import Entry


@dataclass(frozen=True, slots=True)
class Found:
    pr: PullRequest
    landed: Landed
    tip: str  # of the branch that it landed on
    reverted_as: str | None


async def newest_landing(ctx: StepContext, pr: PullRequest) -> Found | None:
    """The PR's landing or, if that was reverted, that of the bot's PR to reland it."""
    found = await landing_of(ctx, pr)
    if found is None or not found.reverted_as:
        return found
    reland = await ctx.db.scalar(
        select(Proposal.number).where(
            Proposal.repo_id == ctx.repo.id,
            Proposal.landed_as == found.landed.after,
            Proposal.kind == "reland",
        )
    )
    again = (
        await newest_landing(ctx, await ctx.github.read.pull_request(reland)) if reland else None
    )
    return again or found


async def landing_of(ctx: StepContext, pr: PullRequest) -> Found | None:
    own = await _by_the_bot(ctx, pr)
    if pr.state == "open" or (own and not own.reverted_as):
        return own
    other = await _by_others(ctx, pr)
    if own and other and await ctx.mirror.is_ancestor(other.landed.after, own.landed.after):
        return own
    return other or own


async def landed_above(ctx: StepContext, lower: Found) -> list[Found]:
    """The PRs of its stack that landed on top of it and are still in, newest first."""
    pr, landed, mirror = lower.pr, lower.landed, ctx.mirror
    stacked = select(Entry.number, Entry.stacked_on).where(
        Entry.state == "landed",
        Entry.repo_id == ctx.repo.id,
        Entry.branch == landed.branch,
        Entry.stacked_on != (),
    )
    known = {number for number, beneath in await ctx.db.execute(stacked) if pr.number in beneath}
    above = []
    for number in sorted((known | set(listed_above(pr, pr.number))) - {pr.number}):
        upper = await _pull_or_none(ctx, number)
        # Anyone can edit their own description, so the other PR's list must agree.
        if upper is None or not (number in known or number in listed_above(upper, pr.number)):
            continue
        found = await newest_landing(ctx, upper)
        if (
            found
            and not found.reverted_as
            and found.landed.branch == landed.branch
            and await mirror.is_ancestor(landed.after, found.landed.before)
        ):
            above.append((len(await mirror.commits(landed.after, found.landed.after)), found))
    return [found for _, found in sorted(above, key=lambda pair: -pair[0])]


async def author_of(mirror: Mirror, landed: Landed) -> Identity:
    """A landing's author. For a merge commit, that of the PR's head, not whoever merged."""
    commit = (await mirror.parents(landed.after))[1] if landed.shape == "merge" else landed.after
    return (await mirror.commit(commit)).author


async def credited(ctx: StepContext, message: str, landed: Landed, author: Identity) -> str:
    """The message of one commit that copies a landing, with all who wrote that or signed it off."""
    written = [
        (commit.author.name, commit.author.email, commit.message)
        for commit in await ctx.mirror.commits(landed.before, landed.after)
        if len(commit.parents) < 2 and commit.author.name != ctx.committer.name
    ]
    return with_credits(message, written, author.email)


async def _pull_or_none(ctx: StepContext, number: int) -> PullRequest | None:
    try:
        return await ctx.github.read.pull_request(number)
    except NotFound:
        return None


async def _by_the_bot(ctx: StepContext, pr: PullRequest) -> Found | None:
    entry = await latest_entry(ctx.db, ctx.repo.id, pr.number)
    if entry and entry.is_active:
        await current_queue(ctx, entry.branch)  # it may have landed just before a crash
    landed = select(Entry).where(
        Entry.repo_id == ctx.repo.id, Entry.number == pr.number, Entry.state == "landed"
    )
    entry = await ctx.db.scalar(landed.order_by(Entry.id.desc()).limit(1))
    if entry is None or not entry.landed_onto or not entry.landed_as:
        return None
    tip = await ctx.mirror.fetch_branch(entry.branch)
    if tip is None or not await ctx.mirror.contains(tip, entry.landed_as):
        return None
    before: str | None = entry.landed_onto
    parents = await ctx.mirror.parents(entry.landed_as)
    if entry.merge_plan and entry.merge_plan.route.land == "api" and parents[0] != before:
        # The merge API cannot guard the base, so the range may hold somebody's push as well.
        rebased = entry.merge_plan.route.method == "rebase"
        before = await _start_of_merge(ctx, pr, entry.landed_as) if rebased else parents[0]
    return await _found(ctx, pr, entry.branch, tip, before, entry.landed_as)


async def _by_others(ctx: StepContext, pr: PullRequest) -> Found | None:
    mirror, default = ctx.mirror, pr.default_branch.name
    in_ghstack = ghstack_mode(pr) and pr.base.startswith("gh/")
    branch = default if in_ghstack else pr.base
    tip = await mirror.fetch_branch(branch)
    if tip is None:  # the branch that it was merged into may have landed in its turn
        branch, tip = default, await mirror.fetch_branch(default)
    if tip is None:
        return None
    merged = pr.merge_commit if pr.state == "merged" else None
    if merged and await mirror.contains(tip, merged):
        return await _found(ctx, pr, branch, tip, await _start_of_merge(ctx, pr, merged), merged)
    search = ("--first-parent", "--fixed-strings", "--regexp-ignore-case", f"--grep={pr.url}")
    for commit in await mirror.log(*search, tip):
        if commit.parents and resolves(commit.message, pr.url):
            others = select(Entry.id).where(
                Entry.repo_id == ctx.repo.id,
                Entry.landed_as == commit.sha,
                Entry.number != pr.number,
            )
            if await ctx.db.scalar(others) is None:
                return await _found(ctx, pr, branch, tip, commit.parents[0], commit.sha)
    return None


async def _start_of_merge(ctx: StepContext, pr: PullRequest, merged: str) -> str | None:
    """Find the trunk's commit before a merge, or None. GitHub names only the last commit."""
    mirror = ctx.mirror
    parents = await mirror.parents(merged)
    if len(parents) > 1 and merged != pr.head:
        return parents[0]
    if not (listed := await commits_of(ctx.github, pr.number)):
        return None
    await mirror.ensure(pr.head)
    originals = await mirror.log("--no-walk=unsorted", *map(object_id, listed))
    if merged == pr.head:
        return await _fork_point(mirror, originals)
    # A rebase keeps each commit's author, date and message; a squash is one commit in any case.
    marks = [_mark(commit) for commit in originals]
    last, *earlier = await mirror.log("--first-parent", f"--max-count={len(marks)}", merged)
    first = last
    if _mark(last) in marks:
        marks.remove(_mark(last))
        for commit in earlier:
            if _mark(commit) not in marks or await _ends_another(ctx, commit.sha):
                break
            marks.remove(_mark(commit))
            first = commit
    return next(iter(first.parents), None)


def _mark(commit: Commit) -> tuple[str, str, str]:
    return commit.author.email, (commit.author.when or "").partition(" ")[0], commit.message.strip()


async def _ends_another(ctx: StepContext, commit: str) -> bool:
    """Whether another PR landed as this commit. A PR may list those of the one below it."""
    ours = select(Entry.id).where(Entry.repo_id == ctx.repo.id, Entry.landed_as == commit)
    return await ctx.db.scalar(ours) is not None or await is_a_merge_result(ctx.github, commit)


async def _fork_point(mirror: Mirror, commits: Sequence[Commit]) -> str | None:
    """Where a fast-forward began: the newest commit of the trunk that the PR held."""
    outside = {p for commit in commits for p in commit.parents} - {c.sha for c in commits}
    for candidate in sorted(outside):
        if all([await mirror.is_ancestor(other, candidate) for other in outside]):
            return candidate
    return None


async def _found(
    ctx: StepContext, pr: PullRequest, branch: str, tip: str, before: str | None, after: str
) -> Found | None:
    if before is None or before == after:
        return None
    parents = await ctx.mirror.parents(after)
    if parents[0] == before:
        landed = Landed(pr.number, branch, before, after, "merge" if parents[1:] else "commit")
    else:
        plain = all(len(c.parents) == 1 for c in await ctx.mirror.commits(before, after))
        landed = Landed(pr.number, branch, before, after, "line" if plain else "tangle")
    reverted = select(Reversal.reverted_as).where(
        Reversal.repo_id == ctx.repo.id, Reversal.after == after, Reversal.reverted_as.is_not(None)
    )
    return Found(pr, landed, tip, await ctx.db.scalar(reverted))
