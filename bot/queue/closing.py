"""Closes the issues that a PR resolves. GitHub does so only for a PR that it shows as merged."""

from __future__ import annotations

from collections.abc import Sequence

from bot.facts import PullRequest
from bot.github.errors import Refused
from bot.lookups.pulls import observe
from bot.messages import merging
from bot.messages.description import resolved_issues
from bot.queue.authorship import with_agreed_words
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.queue_tables import Entry
from bot.store.tables import Observation, Task

CLOSE_ISSUE = "close issue"
RESOLVES = "resolves"
MAX_ISSUES = 100


async def note_resolved(ctx: StepContext, entry: Entry, pr: PullRequest) -> None:
    """Note the issues that the PR closes, just before it lands: its text can change later."""
    pr = await with_agreed_words(ctx, entry, pr)
    named = resolved_issues(pr.body, ctx.services.settings.web_url, ctx.repo.full_name)
    noted = await observe(ctx, entry.number, RESOLVES, str(entry.id), ctx.now())
    noted.value = " ".join(f"{home}#{number}" for home, number in named[:MAX_ISSUES])


async def close_resolved(ctx: StepContext, entry: Entry, linked: Sequence[tuple[str, int]]) -> None:
    """Add a task to close each resolved issue. `linked` are those that a writer linked by hand."""
    noted = await ctx.db.get(Observation, (ctx.repo.id, entry.number, RESOLVES, str(entry.id)))
    named = noted.value.split() if noted else []
    for issue in dict.fromkeys([*named, *(f"{home.lower()}#{number}" for home, number in linked)]):
        ctx.add_task(CLOSE_ISSUE, entry.number, entry=entry.id, issue=issue)
        ctx.wake_at(ctx.now())


async def close_issue(ctx: StepContext, task: Task) -> None:
    entry = await ctx.db.get_one(Entry, task.details["entry"])
    home, _, digits = task.details["issue"].partition("#")
    number, is_here = int(digits), home == ctx.repo.full_name.lower()
    if not await ctx.github.is_issue_open(home, number):
        return
    if is_here:
        assert entry.landed_as
        told = merging.resolves(entry.number, entry.landed_as, ctx.url(f"commit/{entry.landed_as}"))
        await say(ctx, number, f"entry {entry.id} resolves {number}", told, urgent=False)
    elif not await _may_close_in(ctx, entry, home):
        return
    await ctx.record()
    await ctx.github.close_issue(home, number)
    ctx.audit(ctx.handle, "closed issue", entry.number, entry.landed_as, task.details["issue"])


async def _may_close_in(ctx: StepContext, entry: Entry, repository: str) -> bool:
    """Whether the commander can write in that repository, as the merge button requires."""
    try:
        return await ctx.github.access(entry.commander, repository) != "none"
    except Refused:  # the App is not installed there
        return False
