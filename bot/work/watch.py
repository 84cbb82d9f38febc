"""The stored checks of the commits that the bot waits on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from sqlalchemy import select

from bot.facts import Check
from bot.gate.checks import CheckPolicy
from bot.gate.hints import unidentified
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


async def identify(work: Work, checks: Sequence[Check], policy: CheckPolicy) -> tuple[Check, ...]:
    """A status names its App by slug, and a rule by id."""
    slugs = {check.app_slug for check in unidentified(checks, policy) if check.kind == "status"}
    recall = work.services.memo.recall
    ids = {slug: await recall(("app", slug), partial(work.github.app_id, slug)) for slug in slugs}
    return tuple(
        replace(check, app_id=ids[check.app_slug])
        if check.kind == "status" and check.app_slug in ids
        else check
        for check in checks
    )
