"""Which of a PR's labels a writer chose. No other may excuse a check, pass a gate or start CI."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from bot import lookups
from bot.facts import PullRequest, User
from bot.github.issues import IssueOrPull
from bot.lookups.pulls import observations, observe
from bot.patterns import matches_name
from bot.step.context import StepContext

CHOICE = "label choice"


async def chosen_labels(
    ctx: StepContext,
    pr: PullRequest | IssueOrPull,
    patterns: Sequence[str],
    since: int,
    *,
    if_unlisted: bool = False,
) -> tuple[str, ...]:
    """The PR's labels that fit a pattern and that a writer chose. If none fits, nothing is read.

    A writer chooses a label by putting it on, by asking the bot for it, or by opening a PR to
    which a bot's rule gives it. GitHub's answers are no older than the cache's mark `since`.
    `if_unlisted` is the answer for a label that the PR's timeline does not show yet.
    """
    fitting = [name for name in pr.labels if any(matches_name(p, name) for p in patterns)]
    if not fitting:
        return ()
    ask = partial(ctx.github.read.labellings, pr.number)
    key = "labellings", ctx.repo.id, pr.number, pr.labels
    events = await ctx.services.cache.get_or_load(key, ask, since)
    choices = await observations(ctx, pr.number, CHOICE)

    async def is_chosen(name: str) -> bool:
        event, choice = events.get(name), choices.get(name)
        if choice and (not event or ctx.app.is_user(event.actor) or choice.at >= event.at):
            return True
        if event is None:
            return if_unlisted
        if event.actor and event.actor.is_bot:
            return await is_writers_pull(ctx, pr.author, since)
        return await _is_writer(ctx, event.actor, since)

    return tuple([name for name in fitting if await is_chosen(name.lower())])


async def note_chosen(ctx: StepContext, number: int, names: Iterable[str]) -> None:
    """Record that a writer chose these labels. GitHub will show only that the bot added them."""
    for name in names:
        (await observe(ctx, number, CHOICE, name.lower(), ctx.now())).at = ctx.now()


async def is_writers_pull(ctx: StepContext, author: User | None, since: int) -> bool:
    """Whether a writer opened the PR, or the bot, which does so only when a writer asks."""
    return ctx.app.is_user(author) or await _is_writer(ctx, author, since)


async def _is_writer(ctx: StepContext, user: User | None, since: int) -> bool:
    return user is not None and not user.is_bot and await lookups.access(ctx, user, since) != "none"
