"""Asks code owners for a review where GitHub has not. Nobody is asked twice."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable

from bot.gate.codeowners import CodeOwners
from bot.github.errors import Refused
from bot.github.topics import request_reviews
from bot.housekeeping.round import Round, folded
from bot.work import lookups

MOST_REVIEWERS = 15  # for one PR, those that others asked included


def reviewers_to_ask(
    owners: CodeOwners, files: Iterable[str], organization: str, author: str, asked: Collection[str]
) -> list[str]:
    """Logins, and `/slug` for teams; those who own the most files first."""
    names: Counter[str] = Counter()
    for path in files:
        for owner in map(str.lower, owners.owners_of(path)):
            if owner.startswith(f"@{organization.lower()}/"):
                names[owner[owner.index("/") :]] += 1
            elif owner.startswith("@") and "/" not in owner:
                names[owner[1:]] += 1
    new = [name for name, _ in names.most_common() if name != author.lower() and name not in asked]
    return new[: max(0, MOST_REVIEWERS - len(asked))]


async def ask_owners(job: Round) -> None:
    work, pull, topic = job.work, job.open_pull, job.topic
    if not (pull and job.setup.has_code_owners and job.setup.chores.request_reviews):
        return
    asked = job.memory.reviewers_asked | folded(pull.requested)
    await job.remember(reviewers_asked=asked)
    if pull.draft or job.memory.reviews_checked_at == (at := f"{pull.head} {pull.base}"):
        return
    base_tip, files = await job.changes(pull)
    if base_tip and (owners := await lookups.code_owners(work, base_tip)):
        organization = work.repo.full_name.partition("/")[0]
        author = topic.author.login if topic.author else ""
        if names := await asyncio.to_thread(
            reviewers_to_ask, owners, files, organization, author, asked
        ):
            await _ask(job, names)
    await job.remember(reviews_checked_at=at)


async def _ask(job: Round, names: list[str]) -> None:
    """GitHub refuses a whole request for one name without access; each is then asked alone."""
    await job.work.record()
    try:
        await request_reviews(job.work.github, job.topic.number, names)
    except Refused as refusal:
        if refusal.status not in (404, 422):
            raise
        for name in names if len(names) > 1 else ():
            await _ask(job, [name])
    await job.remember(reviewers_asked=job.memory.reviewers_asked | set(names))
