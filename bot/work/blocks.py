"""Issues that hold the queue, and labels that a merge adds."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from bot.config.chores import CI_LABEL_PREFIX
from bot.config.model import Config
from bot.facts import PullRequest
from bot.gate.policy_reasons import MergeBlocked
from bot.github.labels import add_labels
from bot.github.marked_issues import OpenIssue, open_issues
from bot.store.chore_tables import ChoreMemory
from bot.work.context import Work
from bot.work.labels import note_chosen
from bot.work.memo import ANY_AGE

MERGE_TAGS = "merge tags"


async def merge_block(work: Work, config: Config, *, fresh: bool = False) -> MergeBlocked | None:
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


async def starts_more_ci(work: Work, config: Config, pr: PullRequest) -> bool:
    """Whether a merge has a label to add, or a label's tag to put on the head."""
    labels = config.labels.add_on_merge
    if _lacking(pr, labels):
        return True
    if not (tags := _tags(pr, labels)):
        return False
    row = await work.db.get(ChoreMemory, (work.repo.id, pr.number))
    kept = row.memory.tags if row else {}
    return not tags <= {tag.lower() for tag, commit in kept.items() if commit == pr.head}


async def add_merge_labels(work: Work, config: Config, pr: PullRequest) -> None:
    await note_chosen(work, pr.number, config.labels.add_on_merge)
    await ensure_labels(work, pr, config.labels.add_on_merge, urgent=True)
    if _tags(pr, config.labels.add_on_merge):  # a label that was on already sends no webhook
        work.errand(MERGE_TAGS, pr.number, lane="chores", branch=pr.default_branch.name)


async def ensure_labels(
    work: Work, pr: PullRequest, labels: Sequence[str], *, urgent: bool = False
) -> None:
    if lacking := _lacking(pr, labels):
        await work.record()
        await add_labels(work.github, pr.number, lacking, urgent=urgent)


def _lacking(pr: PullRequest, labels: Sequence[str]) -> list[str]:
    present = {label.lower() for label in pr.labels}
    return [label for label in labels if label.lower() not in present]


def _tags(pr: PullRequest, labels: Sequence[str]) -> set[str]:
    names = map(str.lower, labels)
    return {f"{name}/{pr.number}" for name in names if name.startswith(CI_LABEL_PREFIX)}


async def _last_change(work: Work, since: int) -> int:
    async def now() -> int:
        return work.services.memo.mark()

    return await work.services.memo.recall(("issues changed", work.repo.id), now, since)
