"""Which of a PR's labels a writer chose. No other may excuse a check, pass a gate or start CI."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from bot.facts import PullRequest, User
from bot.github.topics import Topic
from bot.patterns import matches_name
from bot.work import lookups
from bot.work.context import Work
from bot.work.pulls import sight, sightings

CHOICE = "label choice"


async def chosen_labels(
    work: Work,
    pr: PullRequest | Topic,
    patterns: Sequence[str],
    since: int,
    *,
    if_unlisted: bool = False,
) -> tuple[str, ...]:
    """The PR's labels that fit a pattern and that a writer chose. If none fits, nothing is read.

    A writer chooses a label by putting it on, by asking the bot for it, or by opening a PR to
    which a bot's rule gives it. GitHub's answers are no older than the memo's mark `since`.
    `if_unlisted` is the answer for a label that the PR's timeline does not show yet.
    """
    fitting = [name for name in pr.labels if any(matches_name(p, name) for p in patterns)]
    if not fitting:
        return ()
    ask = partial(work.github.read.labellings, pr.number)
    key = "labellings", work.repo.id, pr.number, pr.labels
    events = await work.services.memo.recall(key, ask, since)
    choices = await sightings(work, pr.number, CHOICE)

    async def is_chosen(name: str) -> bool:
        event, choice = events.get(name), choices.get(name)
        if choice and (not event or work.app.is_user(event.actor) or choice.at >= event.at):
            return True
        if event is None:
            return if_unlisted
        if event.actor and event.actor.is_bot:
            return await is_writers_pull(work, pr.author, since)
        return await _is_writer(work, event.actor, since)

    return tuple([name for name in fitting if await is_chosen(name.lower())])


async def note_chosen(work: Work, number: int, names: Iterable[str]) -> None:
    """Call before adding labels for a writer: GitHub will show only that the bot added them."""
    for name in names:
        (await sight(work, number, CHOICE, name.lower(), work.now())).at = work.now()


async def is_writers_pull(work: Work, author: User | None, since: int) -> bool:
    """The bot opens a PR only when a writer asks for it."""
    return work.app.is_user(author) or await _is_writer(work, author, since)


async def _is_writer(work: Work, user: User | None, since: int) -> bool:
    return (
        user is not None and not user.is_bot and await lookups.access(work, user, since) != "none"
    )
