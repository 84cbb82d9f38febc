"""Starts a cycle for each repository that has work due. The database says which those are."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog
from sqlalchemy.ext.asyncio import AsyncSession

from bot.github.budget import Spender, spender
from bot.service.cycle import reconcile_repository
from bot.service.deliveries import BATCH
from bot.service.housekeeping import reconcile_housekeeping
from bot.service.mirrors import tidy_mirrors
from bot.service.pruning import prune
from bot.service.removal import close_out
from bot.service.scan import InstallationScan
from bot.service.steps import FATAL, within
from bot.step.context import Cycle, Lane, Services
from bot.step.errors import TRANSIENT_ERRORS
from bot.step.retries import Retries
from bot.store.agenda import due_cycles, repo_status
from bot.store.listening import listen
from bot.store.locks import try_lock
from bot.store.tables import NO_REPOSITORY
from bot.store.write_log import WriteLog

POLL_SECONDS = 0.5  # for timers, and for what the CLI has stored in SQLite
FLOOD = 8  # webhooks since the last round
LULL_SECONDS = 0.025
AT_ONCE: dict[Lane, int] = {"merge": 16, "housekeeping": 4}
STOP_SECONDS = 20
UPKEEP_AFTER = 300  # seconds from the start, when there is catching up to do
log = structlog.get_logger()

Job = tuple[int, str]  # a repository and a lane, or one of these duties
SCAN, PRUNE, TIDY = ((NO_REPOSITORY, name) for name in ("scan", "prune", "tidy"))
DUTY_LOCKS = {SCAN: 0, PRUNE: 1}  # a repository's are 2 * id and 2 * id + 1


class Scheduler:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._started_at = services.clock()
        self._scan = InstallationScan(services)
        self._woken = asyncio.Event()
        self._wake_ups = 0
        self._stopping = False
        self._tasks: dict[Job, asyncio.Task[None]] = {}
        self._seats = {lane: asyncio.Semaphore(most) for lane, most in AT_ONCE.items()}
        self._retries = Retries[Job]()
        self._locked_until: dict[Job, float] = {}  # another replica is at these
        upkeep_at = self._started_at + UPKEEP_AFTER
        self._duties: dict[Job, float] = {SCAN: 0, PRUNE: upkeep_at, TIDY: upkeep_at}
        if services.database.is_shared:
            services.github.ledgers = partial(partial, WriteLog(services.database).enter)

    @property
    def has_scanned(self) -> bool:
        return self._scan.has_run

    @property
    def is_polling(self) -> bool:
        return self._scan.is_polling

    def wake(self) -> None:
        self._wake_ups += 1
        self._woken.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            if self._services.database.is_shared:
                group.create_task(listen(self._services.database, self.wake))
            while True:
                await self._round()

    async def _round(self) -> None:
        await self._await_lull()
        self._woken.clear()
        self._wake_ups = 0
        try:
            await self.start_due()
        except Exception as error:
            log.error("the database cannot be read", why=str(error))
            await asyncio.sleep(POLL_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._woken.wait()

    async def _await_lull(self) -> None:
        """A cycle costs as much as hundreds of webhooks, so in a flood each should take many."""
        seen = FLOOD
        for _ in range(round(POLL_SECONDS / LULL_SECONDS)):
            if not seen < self._wake_ups < BATCH // 2:
                return
            seen = self._wake_ups
            await asyncio.sleep(LULL_SECONDS)

    async def start_due(self) -> bool:
        """Start the jobs that are due. Gives whether any work is now under way."""
        if self._stopping:
            return False
        await self._services.github.confirm_time()
        # A job that ends during the query may have done what the query saw.
        under_way = set(self._tasks)
        due, now = await self._due(), self._services.clock()
        for job in due - under_way - self._tasks.keys():
            if now >= self._locked_until.get(job, 0) and self._retries.is_due(job, now):
                self._tasks[job] = asyncio.create_task(self._guard(job))
        return bool(under_way or self._tasks)

    async def drain(self) -> None:
        """Work until nothing more is due."""
        while self._tasks or await self.start_due():
            if self._tasks:
                await asyncio.wait(self._tasks.values())

    async def stop(self, timeout: float = STOP_SECONDS) -> None:
        """Let cycles under way finish. One that is cut short is taken up at the next start."""
        self._stopping = True
        if tasks := list(self._tasks.values()):
            await asyncio.wait(tasks, timeout=timeout)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self._tasks.clear()  # one that never began has not struck itself off

    async def _due(self) -> set[Job]:
        now = self._services.clock()
        async with self._services.database.session() as db:
            cycles = await due_cycles(db, now)
        duties = {duty for duty, at in self._duties.items() if now >= at}
        if not self._services.github.clock.is_confirmed:  # what is deleted cannot be put right
            duties.discard(PRUNE)
        if self._scan.may_list(now) and not all(known for _, _, known in cycles):
            duties.add(SCAN)
        return duties | {(repo, lane) for repo, lane, known in cycles if known}

    async def _guard(self, job: Job) -> None:
        clock = self._services.clock
        self._locked_until.pop(job, None)
        try:
            if not await self._do(job):
                self._locked_until[job] = clock() + POLL_SECONDS
            self._retries.note(job, None, clock())
        except Exception as error:
            self._retries.note(job, error, clock())
            is_fault = not isinstance(error, TRANSIENT_ERRORS + FATAL)
            log.error("cycle failed", job=job[1], why=str(error), exc_info=is_fault)
        finally:
            self._tasks.pop(job, None)
            self._woken.set()

    async def _do(self, job: Job) -> bool:
        if job == SCAN:
            return await self._shared_duty(job, self._scan.run)
        if job == PRUNE:
            return await self._shared_duty(job, lambda db: prune(db, self._services.clock()))
        if job == TIDY:
            self._duties[job] = await tidy_mirrors(self._services)
            return True
        lane: Lane = "merge" if job[1] == "merge" else "housekeeping"
        async with self._seats[lane]:
            return self._stopping or await self._reconcile(job[0], lane)

    async def _shared_duty(self, job: Job, do: Callable[[AsyncSession], Awaitable[float]]) -> bool:
        async with try_lock(self._services.database, DUTY_LOCKS[job]) as lock:
            if lock:
                async with lock.session() as db:
                    self._duties[job] = await do(db)
            return lock is not None

    async def _reconcile(self, repo_id: int, lane: Lane) -> bool:
        services = self._services
        structlog.contextvars.bind_contextvars(repo=repo_id)
        async with try_lock(services.database, repo_id * 2 + (lane == "housekeeping")) as lock:
            if lock is None:
                return False
            if lock.changed_hands:
                services.cache.forget(repo_id)
            async with lock.session() as db:
                repo = await repo_status(db, repo_id)
                if lock.changed_hands:  # the last holder may have done it all just now
                    due = await due_cycles(db, services.clock(), repo_id)
                    if (repo_id, lane, True) not in due:
                        return True
            if repo.swept_at > self._started_at:  # if not by this replica, then by another
                services.caught_up.add(repo_id)
            structlog.contextvars.bind_contextvars(repository=repo.full_name)
            spender.set(Spender(repo_id, repo.has_neighbours, can_wait=lane == "housekeeping"))
            app = await services.github.identity()
            cycle = Cycle(services, app, repo_id, lane, lock, services.cache.mark())
            await (reconcile_repository if lane == "merge" else reconcile_housekeeping)(cycle)
            if lane == "merge" and repo.is_removed:
                await within(cycle, close_out)
            return True
