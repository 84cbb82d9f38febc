"""Issues that hold the queue, and labels that a merge adds."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from bot.config.model import Config
from bot.facts import PullRequest
from bot.gate.policy_reasons import MergeBlocked
from bot.gate.reasons import Reason
from bot.github.labels import add_labels
from bot.github.marked_issues import OpenIssue, open_issues
from bot.work.context import Work
from bot.work.memo import ANY_AGE


async def merge_block(work: Work, config: Config, *, fresh: bool = False) -> Reason | None:
    if not config.labels.blocking_issue:
        return None
    issues = await labelled_issues(work, config.labels.blocking_issue, fresh=fresh)
    return next((MergeBlocked(issue.number, issue.title, issue.url) for issue in issues), None)


async def labelled_issues(
    work: Work, labels: tuple[str, ...], *, fresh: bool = False
) -> list[OpenIssue]:
    memo = work.services.memo
    since = memo.mark() if fresh else await _last_change(work, ANY_AGE)
    ask = partial(open_issues, work.github, labels)
    return await memo.recall(("issues", work.repo.id, labels), ask, since)


async def issues_changed(work: Work) -> None:
    """Have issues read again when they are next needed. This makes no request itself."""
    await _last_change(work, work.services.memo.mark())


async def add_merge_labels(work: Work, config: Config, pr: PullRequest) -> bool:
    return await ensure_labels(work, pr, config.labels.add_on_merge)


async def ensure_labels(work: Work, pr: PullRequest, labels: Sequence[str]) -> bool:
    """Whether any had to be added."""
    present = {label.lower() for label in pr.labels}
    if lacking := [label for label in labels if label.lower() not in present]:
        await work.record()
        await add_labels(work.github, pr.number, lacking)
    return bool(lacking)


async def _last_change(work: Work, since: int) -> int:
    async def now() -> int:
        return work.services.memo.mark()

    return await work.services.memo.recall(("issues changed", work.repo.id), now, since)
