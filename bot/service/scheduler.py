"""Starts a visit for each repository that has work due. The database says which those are."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import structlog
from sqlalchemy import literal, select, union

from bot.service.chores import tend_chores
from bot.service.steps import PASSING
from bot.service.survey import survey
from bot.service.visit import tend
from bot.store.locks import try_lock
from bot.store.tables import NO_REPOSITORY, Delivery, Errand, Note, Repo
from bot.work.context import Lane, Services, Visit, backoff

POLL_SECONDS = 0.5  # for timers, and for what the CLI or another replica has stored
AT_ONCE: dict[Lane, int] = {"merge": 16, "chores": 4}
STOP_SECONDS = 20
SURVEY: tuple[int, Lane] = (NO_REPOSITORY, "merge")
log = structlog.get_logger()

Job = tuple[int, Lane]


class Scheduler:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._roused = asyncio.Event()
        self._tasks: dict[Job, asyncio.Task[None]] = {}
        self._seats = {lane: asyncio.Semaphore(most) for lane, most in AT_ONCE.items()}
        self._failures: dict[Job, int] = {}
        self._not_before: dict[Job, float] = {}
        self._survey_at: float | None = None

    @property
    def has_surveyed(self) -> bool:
        return self._survey_at is not None

    def rouse(self) -> None:
        self._roused.set()

    async def run(self) -> None:
        while True:
            self._roused.clear()
            try:
                await self.start_due()
            except Exception:
                log.exception("the database cannot be read")
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._roused.wait()

    async def start_due(self) -> bool:
        """Whether any work is now under way."""
        due, now = await self._due(), self._services.clock()
        for job in due - self._tasks.keys():
            if now >= self._not_before.get(job, 0):
                work = self._survey() if job == SURVEY else self._visit(*job)
                self._tasks[job] = asyncio.create_task(self._guard(job, work))
        return bool(self._tasks)

    async def drain(self) -> None:
        """Work until nothing more is due."""
        while self._tasks or await self.start_due():
            await asyncio.wait(self._tasks.values())

    async def stop(self, patience: float = STOP_SECONDS) -> None:
        """Let visits under way finish. One that is cut short is taken up at the next start."""
        if tasks := list(self._tasks.values()):
            await asyncio.wait(tasks, timeout=patience)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _due(self) -> set[Job]:
        now = self._services.clock()
        served = select(Repo.id).where(Repo.active)
        query = union(
            select(Delivery.repo_id, literal("merge")).where(Delivery.state == "new"),
            select(Delivery.repo_id, literal("chores")).where(
                Delivery.state == "absorbed", Delivery.repo_id.in_(served)
            ),
            select(Repo.id, literal("merge")).where(Repo.due_at <= now),
            *(
                select(table.repo_id, table.lane).where(
                    table.lane.in_(AT_ONCE), table.due_at <= now, table.repo_id.in_(served)
                )
                for table in (Note, Errand)
            ),
        ).subquery()
        known = select(Repo.id).where(Repo.id == query.c[0]).exists()
        async with self._services.database.session() as db:
            rows = (await db.execute(select(query, known))).all()
        due: set[Job] = {(row[0], row[1]) if row[2] else SURVEY for row in rows}
        return due | {SURVEY} if now >= (self._survey_at or 0) else due

    async def _guard(self, job: Job, work: Coroutine[Any, Any, bool]) -> None:
        clock = self._services.clock
        try:
            if not await work:  # another replica is at it
                self._not_before[job] = clock() + POLL_SECONDS
            self._failures.pop(job, None)
        except Exception as error:
            self._failures[job] = self._failures.get(job, 0) + 1
            self._not_before[job] = clock() + backoff(self._failures[job], 10)
            log.error(
                "visit failed", repo=job[0], why=str(error), exc_info=not isinstance(error, PASSING)
            )
        finally:
            del self._tasks[job]
            self.rouse()

    async def _visit(self, repo_id: int, lane: Lane) -> bool:
        services = self._services
        key = repo_id * 2 + (lane == "chores")
        async with self._seats[lane], try_lock(services.database, key) as lock:
            if lock:
                structlog.contextvars.bind_contextvars(repo=repo_id)
                app = await services.github.identity()
                tend_lane = tend if lane == "merge" else tend_chores
                await tend_lane(Visit(services, app, repo_id, lane, lock, services.memo.mark()))
            return lock is not None

    async def _survey(self) -> bool:
        services = self._services
        async with try_lock(services.database, NO_REPOSITORY) as lock:
            if lock:
                began = services.clock()
                await services.github.identity()
                async with lock.session() as db:
                    await survey(services, db, starting=not self.has_surveyed)
                self._survey_at = began + services.settings.sweep_seconds
            return lock is not None
