"""Decides from webhooks which summaries to refresh, and how soon."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import or_, select

from bot.facts import CANDIDATE_PREFIX, OWN_CHECK, Check
from bot.gate.hints import with_hints
from bot.github.events import Event, check_of
from bot.store.summary_tables import Summary
from bot.store.tables import Errand
from bot.summary.refresh import REFRESH, sort_checks
from bot.work import lookups
from bot.work.context import Work

# Seconds before a refresh. All that happens meanwhile shares its one write.
NEWS = 2
PROGRESS = 60
ASKED = "summary asked for"
_NEW_HEAD = ("opened", "reopened", "synchronize")
_MAY_MATTER = ("edited", "labeled", "unlabeled", "closed")
_REVIEWED = ("submitted", "dismissed")  # an approval decides which merge rule applies


async def hear(work: Work, heard: Sequence[tuple[str, Event]]) -> None:
    delays: dict[int, float] = {}
    hints: dict[str, list[Check]] = defaultdict(list)
    issues: set[int] = set()
    for name, event in heard:
        if name == "issues" and event.issue:
            issues.add(event.issue.number)
        if (reported := check_of(event)) and reported[1].name != OWN_CHECK:
            hints[reported[0]].append(reported[1])
        pull = event.pull_request
        is_candidate = pull and pull.head.ref.startswith(CANDIDATE_PREFIX)
        if pull is None or is_candidate:
            continue
        if name == "pull_request" and event.action in (*_NEW_HEAD, *_MAY_MATTER):
            delays[pull.number] = NEWS
        elif event.action in _REVIEWED:
            delays.setdefault(pull.number, PROGRESS)
    concerned = select(Summary).where(
        Summary.repo_id == work.repo.id,
        or_(Summary.head.in_(hints), Summary.base.in_(hints), Summary.block.in_(issues)),
    )
    rows = list(await work.db.scalars(concerned)) if hints or issues else []
    if not (delays or rows) or not (await lookups.config(work)).config.summary.enabled:
        return
    for row in rows:
        if row.head in hints or row.block in issues:
            delays.setdefault(row.number, PROGRESS)
        if row.head in hints:
            before, row.checks = row.checks, with_hints(row.checks, hints[row.head])
            if _gist(before) != _gist(row.checks):
                delays[row.number] = NEWS
        if any(check.state == "failure" for check in hints.get(row.base or "", ())):
            delays[row.number] = NEWS
    await refresh_in(work, delays)


async def refresh_in(work: Work, delays: Mapping[int, float]) -> None:
    """A PR has one refresh at a time, at the earliest moment asked for."""
    planned = select(Errand).where(
        Errand.repo_id == work.repo.id, Errand.kind == REFRESH, Errand.number.in_(delays)
    )
    errands = {errand.number: errand for errand in await work.db.scalars(planned)}
    for number, delay in delays.items():
        if errand := errands.get(number):
            errand.due_at = min(errand.due_at, work.now() + delay)
        else:
            work.errand(REFRESH, number, lane="chores", delay=delay)


def _gist(checks: tuple[Check, ...]) -> object:
    """What a reader waits to learn: what failed, what needs approval, and whether CI is done."""
    results = sort_checks(checks)
    held = {check.name for check in results.pending if check.state == "held"}
    failed = {(check.name, check.id) for check in results.failed}
    return failed, held, bool(results.pending), bool(checks)


async def refresh_on_request(work: Work, errand: Errand) -> None:
    """Commands run in the other lane, which must not touch this lane's errands."""
    await refresh_in(work, {errand.number: 0})
