"""Closes the issues that a PR resolves. GitHub does so only for a PR that it shows as merged."""

from __future__ import annotations

from collections.abc import Sequence

from bot.facts import PullRequest
from bot.github import closing
from bot.github.errors import Refused
from bot.messages import merging
from bot.messages.description import resolved_issues
from bot.queue.authorship import with_agreed_words
from bot.store.queue_tables import Entry
from bot.store.tables import Errand, Sighting
from bot.work.context import Work
from bot.work.outbox import say
from bot.work.pulls import sight

CLOSE_ISSUE = "close issue"
RESOLVES = "resolves"
MOST_ISSUES = 100


async def note_resolved(work: Work, entry: Entry, pr: PullRequest) -> None:
    """Call just before landing: the author can still edit the description afterwards."""
    pr = await with_agreed_words(work, entry, pr)
    named = resolved_issues(pr.body, work.services.settings.web_url, work.repo.full_name)
    noted = await sight(work, entry.number, RESOLVES, str(entry.id), work.now())
    noted.value = " ".join(f"{home}#{number}" for home, number in named[:MOST_ISSUES])


async def close_resolved(work: Work, entry: Entry, linked: Sequence[tuple[str, int]]) -> None:
    """`linked` are the issues that a writer linked to the PR by hand."""
    noted = await work.db.get(Sighting, (work.repo.id, entry.number, RESOLVES, str(entry.id)))
    named = noted.value.split() if noted else []
    for issue in dict.fromkeys([*named, *(f"{home.lower()}#{number}" for home, number in linked)]):
        work.errand(CLOSE_ISSUE, entry.number, entry=entry.id, issue=issue)
        work.wake_at(work.now())


async def close_issue(work: Work, errand: Errand) -> None:
    entry = await work.db.get_one(Entry, errand.details["entry"])
    home, _, digits = errand.details["issue"].partition("#")
    number, is_here = int(digits), home == work.repo.full_name.lower()
    if not await closing.is_open(work.github.api, home, number):
        return
    if is_here:
        assert entry.landed_as
        told = merging.resolves(
            entry.number, entry.landed_as, work.url(f"commit/{entry.landed_as}")
        )
        await say(work, number, f"entry {entry.id} resolves {number}", told, urgent=False)
    elif not await _may_close_in(work, entry, home):
        return
    await work.record()
    await closing.close_issue(work.github.api, home, number)
    work.audit(work.handle, "closed issue", entry.number, entry.landed_as, errand.details["issue"])


async def _may_close_in(work: Work, entry: Entry, repository: str) -> bool:
    """As with the button, whoever merged must be able to write there."""
    try:
        return await work.github.access(entry.commander, repository) != "none"
    except Refused:  # the App is not installed there
        return False
