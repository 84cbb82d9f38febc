"""Closes pull requests whose change reached the trunk from an internal review system."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy import select

from bot.config.model import Config
from bot.gate.policy import resolved_pulls
from bot.github.errors import NotFound
from bot.github.events import Event
from bot.messages.policy import landed_outside
from bot.store.tables import Errand, Note
from bot.work import lookups
from bot.work.blocks import ensure_labels
from bot.work.context import Work
from bot.work.outbox import say

READ_PUSH = "read outside push"
CLOSE = "close landed pull"
MOST_COMMITS = 1_000  # of one push


async def note_outside_commits(
    work: Work, config: Config, branch: str, before: str, after: str
) -> list[int]:
    """The PRs that the commits in before..after resolve. Errands will close them."""
    if not config.internal_review.close_landed or before == after:
        return []
    await work.mirror.ensure(before, after)
    # A commit that was merged in says what its author liked.
    commits = await work.mirror.log("--first-parent", f"-n{MOST_COMMITS}", f"{before}..{after}")
    resolved = resolved_pulls(commits, work.url("").rstrip("/"))
    for number, commit in resolved.items():
        work.errand(CLOSE, number, lane="chores", commit=commit, branch=branch)
    return sorted(resolved)


async def hear_pushes(work: Work, heard: Sequence[tuple[str, Event]]) -> None:
    pushes = [
        event
        for name, event in heard
        if name == "push"
        and event.before.strip("0")
        and event.after.strip("0")
        and not (event.sender and work.app.is_user(event.sender.user))
    ]
    if pushes and (await lookups.config(work)).config.internal_review.close_landed:
        for push in pushes:
            if push.ref == f"refs/heads/{work.repo.default_branch}":
                span = {"before": push.before, "after": push.after}
                work.errand(READ_PUSH, 0, lane="chores", branch=work.repo.default_branch, span=span)


async def read_push(work: Work, errand: Errand) -> None:
    config = (await lookups.config(work)).config
    await note_outside_commits(work, config, errand.details["branch"], **errand.details["span"])


async def close_landed(work: Work, errand: Errand) -> None:
    commit, branch = errand.details["commit"], errand.details["branch"]
    key = f"landed outside {errand.number} {commit}"
    if await work.db.scalar(select(Note.id).where(Note.repo_id == work.repo.id, Note.key == key)):
        return  # it may have been reverted and reopened since
    try:
        pr = await work.github.read.pull_request(errand.number)
    except NotFound:
        return
    if pr.state == "merged" or branch not in (pr.base, pr.default_branch.name):
        return
    config = (await lookups.config(work)).config
    await ensure_labels(work, pr, config.internal_review.landed_labels)
    if pr.state == "open":
        await work.record()
        await work.github.edit_pull(pr.number, state="closed")
    work.audit(work.handle, "landed outside", pr.number, commit)
    await say(work, pr.number, key, landed_outside(commit, work.url(f"commit/{commit}"), branch))
