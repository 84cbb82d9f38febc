"""Greets each new PR, once."""

from string import Template

from bot.housekeeping.context import IssueContext
from bot.step.outbox import say


async def welcome(job: IssueContext) -> None:
    text, number, author = job.settings.config.welcome, job.issue.number, job.issue.author
    is_new = job.updates.opened and job.open_pull and not job.memory.welcomed
    if text and is_new and author and not author.is_bot:
        body = Template(text).safe_substitute(author=author.login, number=number)
        await say(job.ctx, number, f"welcome {number}", body, urgent=False)
        await job.remember(welcomed=True)
