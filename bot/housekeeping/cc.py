"""Names each label's subscribers in the description, once.

GitHub has no conditional edit. So the description is read just before it is written, and the
webhook of the bot's own edit, which quotes the text that it replaced, shows what slipped between.
"""

from __future__ import annotations

from asyncio import to_thread
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.github.topics import read_topic, write_body
from bot.housekeeping.cc_line import parse_subscriptions, subscribers, with_cc
from bot.housekeeping.news import News
from bot.housekeeping.round import Round, digest, folded
from bot.store.chore_tables import Memory


def lost_edit(news: News, memory: Memory) -> str | None:
    lost = [text for text in news.overwritten if digest(text) not in memory.bodies_read]
    return lost[-1] if lost and memory.body_written else None


async def restore_lost_edit(job: Round) -> None:
    if (lost := lost_edit(job.news, job.memory)) is None:
        return
    names = [name for name in job.memory.names_cced if f"@{name}" in job.topic.body]
    # A yet later edit is the author's last word.
    if digest(job.topic.body) in (job.memory.body_written, *job.memory.bodies_read):
        await _write(job, await to_thread(with_cc, lost, names))
    await job.remember(
        bodies_read=job.memory.bodies_read | folded(map(digest, job.news.overwritten))
    )


async def cc(job: Round) -> None:
    chores, github, topic = job.setup.chores, job.ctx.github, job.topic
    new = folded(topic.labels) - job.memory.labels_cced
    if not new or topic.closed_at is not None or not (chores.cc or chores.tracking_issue):
        return
    lists: list[Mapping[str, Sequence[str]]] = [chores.cc]
    if chores.tracking_issue and (
        issue := await read_topic(github, chores.tracking_issue, is_pull=False)
    ):
        lists.append(await to_thread(parse_subscriptions, issue.body))
    names = subscribers(lists, new, topic.author.login if topic.author else "")
    if names and await to_thread(with_cc, topic.body, names) != topic.body:
        github.check_write_budget(urgent=False)
        fresh = await read_topic(github, topic.number, is_pull=topic.pull is not None)
        job.topic = replace(topic, body=(fresh or topic).body)
        await job.remember(names_cced=tuple(dict.fromkeys((*job.memory.names_cced, *names))))
        await _write(job, await to_thread(with_cc, job.topic.body, names))
    await job.remember(labels_cced=job.memory.labels_cced | new)


async def _write(job: Round, body: str) -> None:
    if body != job.topic.body:
        read = job.memory.bodies_read | {digest(job.topic.body)}
        await job.remember(bodies_read=read, body_written=digest(body))
        await write_body(job.ctx.github, job.topic, body)
        job.topic = replace(job.topic, body=body)
