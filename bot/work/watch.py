"""The stored checks of the commits that the bot waits on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from sqlalchemy import select

from bot.facts import Check, Rules
from bot.gate.checks import CheckPolicy
from bot.gate.sources import lacks_app, pins_on
from bot.github.sources import with_apps
from bot.store.queue_tables import ACTIVE, Entry, Run
from bot.store.tables import CommitChecks
from bot.work.context import Work


async def stored_checks(work: Work, commit: str) -> tuple[Check, ...]:
    row = await work.db.get(CommitChecks, (work.repo.id, commit))
    return row.checks if row else ()


async def keep_checks(work: Work, commit: str, checks: tuple[Check, ...]) -> None:
    """Store what GitHub itself said, and take webhooks about this commit from now on."""
    row = next((r for r in work.db.new if isinstance(r, CommitChecks) and r.commit == commit), None)
    row = row or await work.db.get(CommitChecks, (work.repo.id, commit))
    if row is None:
        row = CommitChecks(repo_id=work.repo.id, commit=commit)
        work.db.add(row)
    row.checks, row.at = checks, work.now()


async def hinted_commits(work: Work) -> dict[str, CommitChecks]:
    query = select(CommitChecks).where(CommitChecks.repo_id == work.repo.id, CommitChecks.hinted)
    return {row.commit: row for row in await work.db.scalars(query)}


async def identify(
    work: Work,
    commit: str,
    checks: Sequence[Check],
    policy: CheckPolicy,
    rules: Rules | None = None,
) -> tuple[Check, ...]:
    """Fill in the Apps of checks that are required from one. Give `rules` for a PR's own checks."""
    if not any(lacks_app(it) and pins_on(it, policy.wanted) for it in checks):
        return tuple(checks)

    async def app_id(slug: str) -> int | None:
        return await work.services.memo.recall(("app", slug), partial(work.github.app_id, slug))

    seen = await stored_checks(work, commit)
    heads = [await stored_checks(work, head) for head in await _heads_in(work, commit)]
    return await with_apps(work.github, commit, checks, policy.wanted, rules, seen, app_id, heads)


async def _heads_in(work: Work, candidate: str) -> Sequence[str]:
    """Those of the PRs that wait for this commit, if it is a candidate."""
    runs = select(Run.entries).where(
        ~Run.retired, Run.repo_id == work.repo.id, Run.commit == candidate, Run.ref.is_not(None)
    )
    ids = [entry_id for entries in await work.db.scalars(runs) for entry_id in entries]
    waiting = select(Entry.head).where(Entry.id.in_(ids), Entry.state.in_(ACTIVE))
    return (await work.db.scalars(waiting)).all()
