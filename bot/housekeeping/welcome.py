"""Greets each new PR, once."""

from string import Template

from bot.housekeeping.round import Round
from bot.step.outbox import say


async def welcome(job: Round) -> None:
    text, number, author = job.setup.chores.welcome, job.topic.number, job.topic.author
    is_new = job.news.opened and job.open_pull and not job.memory.welcomed
    if text and is_new and author and not author.is_bot:
        body = Template(text).safe_substitute(author=author.login, number=number)
        await say(job.ctx, number, f"welcome {number}", body, urgent=False)
        await job.remember(welcomed=True)
