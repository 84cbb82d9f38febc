"""The stored checks of the commits that the bot waits on."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial

from sqlalchemy import select

from bot.facts import Check, Rules
from bot.gate.check_apps import lacks_app, pins_on
from bot.gate.checks import CheckPolicy
from bot.github.check_apps import with_apps
from bot.step.context import StepContext
from bot.store.queue_tables import ACTIVE, Entry, Run
from bot.store.tables import CommitChecks


async def load_cached_checks(ctx: StepContext, commits: Collection[str]) -> None:
    """Fetch these commits' rows in one query, for `cached_checks` to find."""
    if missing := {commit for commit in commits if commit not in ctx.checks}:
        here = CommitChecks.repo_id == ctx.repo.id, CommitChecks.commit.in_(missing)
        ctx.checks |= {
            row.commit: row for row in await ctx.db.scalars(select(CommitChecks).where(*here))
        }


async def cached_row(ctx: StepContext, commit: str) -> CommitChecks | None:
    await load_cached_checks(ctx, [commit])
    return ctx.checks.get(commit)


async def cached_checks(ctx: StepContext, commit: str) -> tuple[Check, ...]:
    row = await cached_row(ctx, commit)
    return row.checks if row else ()


async def cache_checks(ctx: StepContext, commit: str, checks: tuple[Check, ...]) -> None:
    """Store what GitHub itself said, and take webhooks about this commit from now on."""
    if (row := await cached_row(ctx, commit)) is None:
        row = ctx.checks[commit] = CommitChecks(repo_id=ctx.repo.id, commit=commit)
        ctx.db.add(row)
    row.checks, row.at = checks, ctx.now()


async def changed_commits(ctx: StepContext) -> dict[str, CommitChecks]:
    query = select(CommitChecks).where(CommitChecks.repo_id == ctx.repo.id, CommitChecks.changed)
    return {row.commit: row for row in await ctx.db.scalars(query)}


async def fill_app_ids(
    ctx: StepContext,
    commit: str,
    checks: Sequence[Check],
    policy: CheckPolicy,
    rules: Rules | None = None,
) -> tuple[Check, ...]:
    """Fill in the Apps of checks that are required from one. Give `rules` for a PR's own checks."""
    if not any(lacks_app(it) and pins_on(it, policy.wanted) for it in checks):
        return tuple(checks)

    async def app_id(slug: str) -> int | None:
        return await ctx.services.cache.get_or_load(("app", slug), partial(ctx.github.app_id, slug))

    seen = await cached_checks(ctx, commit)
    heads = [await cached_checks(ctx, head) for head in await _heads_in(ctx, commit)]
    return await with_apps(ctx.github, commit, checks, policy.wanted, rules, seen, app_id, heads)


async def _heads_in(ctx: StepContext, candidate: str) -> Sequence[str]:
    """The heads of the PRs that wait for this commit, if it is a candidate."""
    runs = select(Run.entries).where(
        ~Run.retired, Run.repo_id == ctx.repo.id, Run.commit == candidate, Run.ref.is_not(None)
    )
    ids = [entry_id for entries in await ctx.db.scalars(runs) for entry_id in entries]
    waiting = select(Entry.head).where(Entry.id.in_(ids), Entry.state.in_(ACTIVE))
    return (await ctx.db.scalars(waiting)).all()
