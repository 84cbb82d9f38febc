"""Issues that hold the queue, and labels that a merge adds."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from bot.config.housekeeping import CI_LABEL_PREFIX
from bot.config.model import Config
from bot.facts import PullRequest
from bot.gate.reasons import MergeBlocked
from bot.github.issues import OpenIssue, add_labels, open_issues
from bot.lookups.labels import note_chosen
from bot.step.cache import ANY_AGE
from bot.step.context import StepContext
from bot.store.housekeeping_tables import HousekeepingState

MERGE_TAGS = "merge tags"


async def merge_block(
    ctx: StepContext, config: Config, *, fresh: bool = False
) -> MergeBlocked | None:
    if not config.labels.blocking_issue:
        return None
    issues = await labelled_issues(ctx, config.labels.blocking_issue, fresh=fresh)
    return next((MergeBlocked(issue.number, issue.title, issue.url) for issue in issues), None)


async def labelled_issues(
    ctx: StepContext, labels: tuple[str, ...], *, fresh: bool = False
) -> list[OpenIssue]:
    cache = ctx.services.cache
    since = cache.mark() if fresh else await _last_change(ctx, ANY_AGE)
    ask = partial(open_issues, ctx.github, labels)
    return await cache.get_or_load(("issues", ctx.repo.id, labels), ask, since)


async def issues_changed(ctx: StepContext) -> None:
    """Have issues read again when they are next needed. This makes no request itself."""
    await _last_change(ctx, ctx.services.cache.mark())


async def starts_more_ci(ctx: StepContext, config: Config, pr: PullRequest) -> bool:
    """Whether a merge has a label to add, or a label's tag to put on the head."""
    labels = config.labels.add_on_merge
    if _lacking(pr, labels):
        return True
    if not (tags := _tags(pr, labels)):
        return False
    row = await ctx.db.get(HousekeepingState, (ctx.repo.id, pr.number))
    kept = row.memory.tags if row else {}
    return not tags <= {tag.lower() for tag, commit in kept.items() if commit == pr.head}


async def add_merge_labels(ctx: StepContext, config: Config, pr: PullRequest) -> None:
    await note_chosen(ctx, pr.number, config.labels.add_on_merge)
    await ensure_labels(ctx, pr, config.labels.add_on_merge, urgent=True)
    if _tags(pr, config.labels.add_on_merge):  # a label that was on already sends no webhook
        ctx.add_task(MERGE_TAGS, pr.number, lane="housekeeping", branch=pr.default_branch.name)


async def ensure_labels(
    ctx: StepContext, pr: PullRequest, labels: Sequence[str], *, urgent: bool = False
) -> None:
    if lacking := _lacking(pr, labels):
        await ctx.record()
        await add_labels(ctx.github, pr.number, lacking, urgent=urgent)


def _lacking(pr: PullRequest, labels: Sequence[str]) -> list[str]:
    present = {label.lower() for label in pr.labels}
    return [label for label in labels if label.lower() not in present]


def _tags(pr: PullRequest, labels: Sequence[str]) -> set[str]:
    names = map(str.lower, labels)
    return {f"{name}/{pr.number}" for name in names if name.startswith(CI_LABEL_PREFIX)}


async def _last_change(ctx: StepContext, since: int) -> int:
    async def now() -> int:
        return ctx.services.cache.mark()

    return await ctx.services.cache.get_or_load(("issues changed", ctx.repo.id), now, since)
