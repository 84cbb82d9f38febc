"""Asks code owners for a review where GitHub has not. Nobody is asked twice."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable

from msgspec.structs import replace
from sqlalchemy import select

from bot import lookups
from bot.gate.codeowners import CodeOwners
from bot.github.errors import InvalidReviewer, Refused
from bot.github.issues import request_reviews
from bot.housekeeping.context import IssueContext, folded
from bot.step.context import StepContext
from bot.store.housekeeping_tables import HousekeepingState
from bot.store.tables import Delivery

MAX_REVIEWERS = 15  # for one PR, those that others asked included
GITHUBS_TURN = 10  # seconds in which to hear of the requests that GitHub makes itself


def reviewers_to_ask(
    owners: CodeOwners, files: Iterable[str], organization: str, author: str, asked: Collection[str]
) -> list[str]:
    """The owners to ask, as logins or `/slug`; those who own the most files first."""
    names: Counter[str] = Counter()
    for path in files:
        for owner in map(str.lower, owners.owners_of(path)):
            if owner.startswith(f"@{organization.lower()}/"):
                names[owner[owner.index("/") :]] += 1
            elif owner.startswith("@") and "/" not in owner:
                names[owner[1:]] += 1
    new = [name for name, _ in names.most_common() if name != author.lower() and name not in asked]
    # GitHub can swap a team's request for some of its members, and would pick more of them.
    if any("/" not in name for name in {*asked} - {*names, author.lower()}):
        new = [name for name in new if not name.startswith("/")]
    return new[: max(0, MAX_REVIEWERS - len(asked))]


async def find_owners(subject: IssueContext) -> None:
    """Note which owners to ask. Not for a PR older than the bot, whose requests are unknown."""
    ctx, pull, issue = subject.ctx, subject.open_pull, subject.issue
    if not (pull and subject.settings.asks_owners and subject.memory.heard_opening):
        return
    asked = subject.memory.reviewers_asked | folded(pull.requested)
    await subject.remember(reviewers_asked=asked)
    if pull.draft or subject.memory.reviews_checked_at == (at := f"{pull.head} {pull.base}"):
        return
    base_tip, files = await subject.changes(pull)
    names: list[str] = []
    if base_tip and (owners := await lookups.code_owners(ctx, base_tip)):
        organization = ctx.repo.full_name.partition("/")[0]
        author = issue.author.login if issue.author else ""
        names = await asyncio.to_thread(
            reviewers_to_ask, owners, files, organization, author, asked
        )
    await subject.remember(
        reviews_checked_at=at, owners_due=tuple(names), owners_due_at=ctx.now() + GITHUBS_TURN
    )


async def ask_owners(ctx: StepContext, row: HousekeepingState) -> float | None:
    """Request the reviews that are due. Returns a time to retry while GitHub may yet ask."""
    names = [name for name in row.memory.owners_due if name not in row.memory.reviewers_asked]
    if names and ctx.now() < row.memory.owners_due_at:
        return row.memory.owners_due_at
    if names and await _has_unread_events(ctx, row.memory.owners_due_at):
        return ctx.now() + 1
    if names:
        await _ask(ctx, row, names)
    row.memory = replace(row.memory, owners_due=())
    return None


async def _has_unread_events(ctx: StepContext, until: float) -> bool:
    unheard = select(Delivery.id).where(
        Delivery.state.in_(("new", "absorbed")),
        Delivery.repo_id == ctx.repo.id,
        Delivery.received_at <= until,
    )
    return await ctx.db.scalar(unheard.limit(1)) is not None


async def _ask(ctx: StepContext, row: HousekeepingState, names: list[str]) -> None:
    """Request reviews. GitHub refuses all for one name without access; each is then tried."""
    await ctx.record()
    try:
        await request_reviews(ctx.github, row.number, names)
    except InvalidReviewer:
        for name in names if len(names) > 1 else ():
            await _ask(ctx, row, [name])
    except Refused as refusal:
        ctx.audit(ctx.handle, "review requests refused", row.number, None, str(refusal))
        return
    row.memory = replace(row.memory, reviewers_asked=row.memory.reviewers_asked | set(names))
