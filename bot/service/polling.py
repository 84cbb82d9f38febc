"""Stands in for webhooks where the App has none: whatever looks changed gets a sweep."""

from __future__ import annotations

from collections import defaultdict

import structlog
from sqlalchemy import func, select, union
from sqlalchemy.ext.asyncio import AsyncSession

from bot.github.errors import Refused, Unavailable
from bot.github.polling import poll_digest
from bot.lifecycle.runs import Pushing
from bot.service.deliveries import SWEEP
from bot.step.context import Services
from bot.step.retries import Retries
from bot.store.inbox import request_cycle
from bot.store.queue_tables import Entry, Run
from bot.store.replica_tables import Poll
from bot.store.tables import Repo

POLL_SECONDS = 10
SECONDS_A_REPOSITORY = 0.5  # even free requests count against the secondary limits
MAX_COMMITS = 10  # of one repository; its regular sweep sees to the rest
log = structlog.get_logger()


async def poll_interval(services: Services, db: AsyncSession) -> float:
    served = await db.scalar(select(func.count()).where(Repo.active)) or 0
    return max(min(POLL_SECONDS, services.settings.sweep_seconds), served * SECONDS_A_REPOSITORY)


async def poll(services: Services, db: AsyncSession, retries: Retries[str]) -> None:
    awaited: dict[int, list[str]] = defaultdict(list)
    heads = select(Entry.repo_id, Entry.head).where(Entry.state == "checking")
    in_ci = ~Run.retired, Run.state == "running", Run.phase != Pushing()
    runs = select(Run.repo_id, Run.commit).where(*in_ci)
    for repo_id, commit in await db.execute(union(heads, runs)):
        awaited[repo_id].append(commit)
    polls = {row.repo_id: row for row in await db.scalars(select(Poll))}
    for repo in await db.scalars(select(Repo).where(Repo.active, ~Repo.sweep_wanted)):
        if not retries.is_due(key := f"repository {repo.id}", services.clock()):
            continue
        api = services.github.installation(repo.installation_id)
        try:
            digest = await poll_digest(api, repo.full_name, sorted(awaited[repo.id])[:MAX_COMMITS])
        except (Unavailable, Refused) as error:
            log.warning("repository not polled", repository=repo.full_name, why=str(error))
            retries.note(key, error, services.clock())
            continue
        retries.note(key, None, services.clock())
        last = polls.get(repo.id) or Poll(repo_id=repo.id)
        if last.digest != digest:
            last.digest = digest
            db.add(last)
            request_cycle(db, repo.id, services.clock(), SWEEP)
