"""Prometheus metrics. Those of repositories come from the database, so all replicas agree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.facts import Clock
from bot.store import reports
from bot.store.database import Database
from bot.store.queue_tables import Entry
from bot.store.reports import Scope
from bot.store.stats import DAY
from bot.store.tables import Delivery
from bot.store.views import RepositoryView
from bot.web.figures import OUTCOMES
from bot.web.page_cache import Page

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
STATES = ("checking", "queued", "testing", "cancelling")


class Metrics:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock
        self._answers = Counter({202: 0, 401: 0, 503: 0})

    def counting(self, webhook: Handler) -> Handler:
        async def receive(request: web.Request) -> web.StreamResponse:
            response = await webhook(request)
            self._answers[response.status] += 1
            return response

        return receive

    async def page(self, scope: Scope) -> Page:
        now, registry = self._clock(), CollectorRegistry()
        async with self._database.session() as db:
            repos = [repo for repo in await reports.repositories(db, scope, now) if repo.active]
            families = [*_queues(repos, now), *_health(repos), *await _day(db, scope, repos, now)]
            if scope.private:  # these also move with what private repositories do
                families += [self._webhooks(), *await _inbox(db, now)]
                ProcessCollector(registry=registry)
        registry.register(_Collected(families))
        return Page(generate_latest(registry), 200, CONTENT_TYPE)

    def _webhooks(self) -> Metric:
        answers = CounterMetricFamily(
            "trunkline_webhooks", "Webhooks that this process answered.", labels=["status"]
        )
        for status, count in self._answers.items():
            answers.add_metric([str(status)], count)
        return answers


class _Collected(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"trunkline_{name}", meaning, labels=labels)


def _queues(repos: Sequence[RepositoryView], now: float) -> Iterator[Metric]:
    where = "repository", "branch"
    pulls = _gauge("queue_pulls", "PRs in a queue.", *where, "state")
    oldest = _gauge("queue_oldest_seconds", "Time since the oldest waiting command.", *where)
    runs = _gauge("queue_runs", "Candidates in CI.", *where)
    held = _gauge("queue_held", "1 while a queue is paused or otherwise held.", *where)
    for repo in repos:
        for queue in repo.queues:
            labels, states = [repo.name, queue.branch], Counter(e.state for e in queue.entries)
            for state in STATES:
                pulls.add_metric([*labels, state], states[state])
            oldest.add_metric(labels, now - min([now, *(e.commanded_at for e in queue.entries)]))
            runs.add_metric(labels, sum(run.state == "running" for run in queue.runs))
            paused = any(pause.branch in (None, queue.branch) for pause in repo.pauses)
            held.add_metric(labels, paused or bool(queue.hold))
    yield from (pulls, oldest, runs, held)


def _health(repos: Sequence[RepositoryView]) -> Iterator[Metric]:
    stuck = _gauge("repository_stuck", "1 if its work failed or is overdue.", "repository")
    pending = _gauge("commands_pending", "Commands without an outcome.", "repository")
    for repo in repos:
        stuck.add_metric([repo.name], bool(repo.trouble or repo.unattended_since))
        pending.add_metric([repo.name], len(repo.pending))
    yield from (stuck, pending)


async def _day(
    db: AsyncSession, scope: Scope, repos: Sequence[RepositoryView], now: float
) -> list[Metric]:
    ended = (
        select(
            Entry.repo_id, Entry.state, func.count(), func.avg(Entry.ended_at - Entry.commanded_at)
        )
        .where(reports.each(scope, Entry.repo_id), Entry.ended_at >= now - DAY)
        .group_by(Entry.repo_id, Entry.state)
    )
    found = {(repo, state): (count, mean) for repo, state, count, mean in await db.execute(ended)}
    merges = _gauge("day_merges", "Merges that ended in 24 hours.", "repository", "outcome")
    wait = _gauge(
        "day_wait_seconds", "Mean time from command to landing in 24 hours.", "repository"
    )
    for repo in repos:
        for outcome in OUTCOMES:
            count, mean = found.get((repo.id, outcome), (0, 0))
            merges.add_metric([repo.name, outcome], count)
            if outcome == "landed" and count:
                wait.add_metric([repo.name], mean)
    return [merges, wait]


async def _inbox(db: AsyncSession, now: float) -> list[Metric]:
    unread = select(func.count(), func.min(Delivery.received_at)).where(Delivery.state == "new")
    count, since = (await db.execute(unread)).one()
    waiting = _gauge("inbox_webhooks", "Webhooks that are stored and not yet read.")
    oldest = _gauge("inbox_oldest_seconds", "The age of the oldest of them.")
    waiting.add_metric([], count)
    oldest.add_metric([], now - (since or now))
    return [waiting, oldest]
