"""Greets each new PR, once."""

from string import Template

from bot.housekeeping.context import IssueContext
from bot.step.outbox import say


async def welcome(subject: IssueContext) -> None:
    text, number, author = (
        subject.settings.config.welcome,
        subject.issue.number,
        subject.issue.author,
    )
    is_new = subject.updates.opened and subject.open_pull and not subject.memory.welcomed
    if text and is_new and author and not author.is_bot:
        body = Template(text).safe_substitute(author=author.login, number=number)
        await say(subject.ctx, number, f"welcome {number}", body, urgent=False)
        await subject.remember(welcomed=True)
