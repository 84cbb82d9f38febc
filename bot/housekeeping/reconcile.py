"""Runs every housekeeping step on one issue or PR, from one reading of it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

import msgspec
from msgspec.structs import replace
from sqlalchemy import select

from bot.git.errors import GitError, PushRefused
from bot.github.errors import NameTaken, Refused, Unavailable
from bot.github.issues import read_issue
from bot.housekeeping.cc import cc, lost_edit, restore_lost_edit
from bot.housekeeping.ci_cancel import cancel_ci
from bot.housekeeping.ci_tags import keep_tags
from bot.housekeeping.context import IssueContext, digest, folded
from bot.housekeeping.labelling import label
from bot.housekeeping.review_requests import ask_owners, find_owners
from bot.housekeeping.settings import HousekeepingSettings, load_settings
from bot.housekeeping.template import check_template
from bot.housekeeping.updates import Updates
from bot.housekeeping.welcome import welcome
from bot.messages import housekeeping as messages
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.housekeeping_tables import HousekeepingState, Memory
from bot.store.tables import OutboxComment, Task

STEPS: dict[str, Callable[[IssueContext], Awaitable[None]]] = {
    "restoring an edit": restore_lost_edit,
    "welcome": welcome,
    "labels": label,
    "cc": cc,
    "template check": check_template,
    "review requests": find_owners,
    "ci tags": keep_tags,
    "cancelling ci": cancel_ci,
}


async def reconcile_issue(ctx: StepContext, task: Task) -> float | None:
    updates, number = msgspec.convert(task.details, Updates), task.number
    settings = await load_settings(ctx)
    if updates.is_pull and updates.changed:
        await _report_faults(ctx, settings, number)
    if not (
        settings.covers_pulls or settings.asks_owners if updates.is_pull else settings.covers_issues
    ):
        return None
    row = await ctx.db.get(HousekeepingState, (ctx.repo.id, number))
    if row is None:
        ctx.db.add(row := HousekeepingState(repo_id=ctx.repo.id, number=number, memory=Memory()))
    row.memory = memory = replace(
        row.memory,
        labels_seen=row.memory.labels_seen | updates.taken_off,
        labels_given=row.memory.labels_given - updates.taken_off,
        reviewers_asked=row.memory.reviewers_asked | updates.reviewers,
        heard_opening=row.memory.heard_opening or updates.opened,
    )
    if updates.up_for_review is False and memory.owners_due:
        row.memory = replace(memory, owners_due=(), reviews_checked_at="")
    if _needs_reading(updates, memory, settings) and (
        issue := await read_issue(ctx.github, number, is_pull=updates.is_pull)
    ):
        await _run(IssueContext(ctx, settings, updates, issue, row))
    if again := await ask_owners(ctx, row):
        task.details = msgspec.to_builtins(Updates(is_pull=True))
    return again


def _needs_reading(updates: Updates, memory: Memory, settings: HousekeepingSettings) -> bool:
    """Whether the updates call for reading it. Echoes of the bot's own writes do not."""
    if not settings.covers_pulls:
        return bool(updates.up_for_review and memory.heard_opening)
    return (
        updates.changed
        or bool(updates.reviewed and settings.config.ci_tags)
        or any((name in memory.labels) != is_on for name, is_on in updates.own_labels.items())
        or lost_edit(updates, memory) is not None
    )


async def _run(subject: IssueContext) -> None:
    """Run each step, though another fails. What GitHub refuses is tried at the next change."""
    ctx, trouble = subject.ctx, None
    for name, step in STEPS.items():
        try:
            await step(subject)
        except (Refused, PushRefused) as refusal:
            ctx.audit(ctx.handle, f"{name} refused", subject.issue.number, None, str(refusal))
        except NameTaken:
            raise
        except (Unavailable, GitError) as error:
            trouble = trouble or error
    if trouble:
        await ctx.record()
        raise trouble
    subject.row.memory = replace(subject.memory, labels=folded(subject.issue.labels))


async def _report_faults(ctx: StepContext, settings: HousekeepingSettings, number: int) -> None:
    """Report each invalid file once, on the first PR that it affects."""
    for path, problems in settings.faults.items():
        body = messages.invalid_file(path, problems)
        key = f"chore file {digest(body)}"
        told = select(OutboxComment.id).where(
            OutboxComment.repo_id == ctx.repo.id, OutboxComment.key == key
        )
        if await ctx.db.scalar(told) is None:
            ctx.audit(ctx.handle, "chore file invalid", number, None, f"{path}: {problems[0]}")
            await say(ctx, number, key, body, urgent=False)
