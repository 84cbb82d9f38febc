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
from bot.store.chore_tables import ChoreMemory, Memory
from bot.store.tables import Errand, Note
from bot.work.context import Work
from bot.work.outbox import say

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


async def do_chores(work: Work, errand: Errand) -> float | None:
    news, number = msgspec.convert(errand.details, News), errand.number
    setup = await load_setup(work)
    if news.is_pull and news.changed:
        await _report_faults(work, setup, number)
    if not (setup.tends_pulls or setup.asks_owners if news.is_pull else setup.tends_issues):
        return None
    row = await work.db.get(ChoreMemory, (work.repo.id, number))
    if row is None:
        work.db.add(row := ChoreMemory(repo_id=work.repo.id, number=number, memory=Memory()))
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
        topic := await read_topic(work.github, number, is_pull=news.is_pull)
    ):
        await _run(Round(work, setup, news, topic, row))
    if again := await ask_owners(work, row):
        errand.details = msgspec.to_builtins(News(is_pull=True))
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
    work, trouble = job.work, None
    for name, chore in CHORES.items():
        try:
            await chore(job)
        except (Refused, PushRefused) as refusal:
            work.audit(work.handle, f"{name} refused", job.topic.number, None, str(refusal))
        except NameTaken:
            raise
        except (Unavailable, GitError) as error:
            trouble = trouble or error
    if trouble:
        await work.record()
        raise trouble
    job.row.memory = replace(job.memory, labels=folded(job.topic.labels))


async def _report_faults(work: Work, setup: Setup, number: int) -> None:
    """Each fault is told once, on the first PR that it affects."""
    for path, problems in setup.faults.items():
        body = messages.invalid_file(path, problems)
        key = f"chore file {digest(body)}"
        told = select(Note.id).where(Note.repo_id == work.repo.id, Note.key == key)
        if await work.db.scalar(told) is None:
            work.audit(work.handle, "chore file invalid", number, None, f"{path}: {problems[0]}")
            await say(work, number, key, body, urgent=False)
