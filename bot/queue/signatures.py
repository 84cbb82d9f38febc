"""What the gate must know where a branch requires signed commits."""

from __future__ import annotations

from bot import lookups
from bot.facts import PullRequest, Rules
from bot.gate.reasons import InPlace
from bot.github.errors import Unavailable
from bot.github.pulls import commits_of
from bot.step.context import StepContext


async def unsigned_commits(ctx: StepContext, pr: PullRequest, *known: str) -> tuple[str, ...]:
    """Of those that the `known` commits do not hold, oldest first."""
    signed = await ctx.github.read.signed_commits(pr.number)
    commits = await ctx.mirror.log("--reverse", pr.head, "--not", *known)
    unsigned = tuple(commit.sha for commit in commits if commit.sha not in signed)
    if pr.head in unsigned and pr.head not in (
        await commits_of(ctx.github, pr.number) or [pr.head]
    ):
        raise Unavailable("GitHub does not list the PR's newest commit yet")
    return unsigned


async def bars_candidates(ctx: StepContext, rules: Rules, since: int) -> InPlace | None:
    """A rule for every branch refuses the bot's candidates, but not GitHub's update of a PR."""
    if not rules.signatures_bind_app:
        return None
    theirs = await lookups.rules(ctx, f"{ctx.app.candidate_prefix}0", since)
    return InPlace("unsigned", ()) if theirs.signatures_bind_app else None
