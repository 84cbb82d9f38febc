"""Runs every chore on one issue or PR, from one reading of it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

import msgspec
from msgspec.structs import replace
from sqlalchemy import select

from bot.git.errors import GitError, PushRefused
from bot.github.errors import NameTaken, Refused, Unavailable
from bot.github.topics import read_topic
from bot.housekeeping.cc import cc, lost_edit, restore_lost_edit
from bot.housekeeping.ci_cancel import cancel_ci
from bot.housekeeping.ci_tags import keep_tags
from bot.housekeeping.labelling import label
from bot.housekeeping.news import News
from bot.housekeeping.review_requests import ask_owners, find_owners
from bot.housekeeping.round import Round, digest, folded
from bot.housekeeping.setup import Setup, load_setup
from bot.housekeeping.template import check_template
from bot.housekeeping.welcome import welcome
from bot.messages import chores as messages
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.chore_tables import ChoreMemory, Memory
from bot.store.tables import OutboxComment, Task

CHORES: dict[str, Callable[[Round], Awaitable[None]]] = {
    "restoring an edit": restore_lost_edit,
    "welcome": welcome,
    "labels": label,
    "cc": cc,
    "template check": check_template,
    "review requests": find_owners,
    "ci tags": keep_tags,
    "cancelling ci": cancel_ci,
}


async def do_chores(ctx: StepContext, task: Task) -> float | None:
    news, number = msgspec.convert(task.details, News), task.number
    setup = await load_setup(ctx)
    if news.is_pull and news.changed:
        await _report_faults(ctx, setup, number)
    if not (setup.tends_pulls or setup.asks_owners if news.is_pull else setup.tends_issues):
        return None
    row = await ctx.db.get(ChoreMemory, (ctx.repo.id, number))
    if row is None:
        ctx.db.add(row := ChoreMemory(repo_id=ctx.repo.id, number=number, memory=Memory()))
    row.memory = memory = replace(
        row.memory,
        labels_seen=row.memory.labels_seen | news.taken_off,
        labels_given=row.memory.labels_given - news.taken_off,
        reviewers_asked=row.memory.reviewers_asked | news.reviewers,
        heard_opening=row.memory.heard_opening or news.opened,
    )
    if news.up_for_review is False and memory.owners_due:
        row.memory = replace(memory, owners_due=(), reviews_checked_at="")
    if _calls_for_a_round(news, memory, setup) and (
        topic := await read_topic(ctx.github, number, is_pull=news.is_pull)
    ):
        await _run(Round(ctx, setup, news, topic, row))
    if again := await ask_owners(ctx, row):
        task.details = msgspec.to_builtins(News(is_pull=True))
    return again


def _calls_for_a_round(news: News, memory: Memory, setup: Setup) -> bool:
    """The echoes of a round's own writes do not."""
    if not setup.tends_pulls:
        return bool(news.up_for_review and memory.heard_opening)
    return (
        news.changed
        or bool(news.reviewed and setup.chores.ci_tags)
        or any((name in memory.labels) != is_on for name, is_on in news.own_labels.items())
        or lost_edit(news, memory) is not None
    )


async def _run(job: Round) -> None:
    """One chore's trouble stops no other. What GitHub refuses is tried at the next change."""
    ctx, trouble = job.ctx, None
    for name, chore in CHORES.items():
        try:
            await chore(job)
        except (Refused, PushRefused) as refusal:
            ctx.audit(ctx.handle, f"{name} refused", job.topic.number, None, str(refusal))
        except NameTaken:
            raise
        except (Unavailable, GitError) as error:
            trouble = trouble or error
    if trouble:
        await ctx.record()
        raise trouble
    job.row.memory = replace(job.memory, labels=folded(job.topic.labels))


async def _report_faults(ctx: StepContext, setup: Setup, number: int) -> None:
    """Each fault is told once, on the first PR that it affects."""
    for path, problems in setup.faults.items():
        body = messages.invalid_file(path, problems)
        key = f"chore file {digest(body)}"
        told = select(OutboxComment.id).where(
            OutboxComment.repo_id == ctx.repo.id, OutboxComment.key == key
        )
        if await ctx.db.scalar(told) is None:
            ctx.audit(ctx.handle, "chore file invalid", number, None, f"{path}: {problems[0]}")
            await say(ctx, number, key, body, urgent=False)
