"""Names each label's subscribers in the description, once.

GitHub has no conditional edit. So the description is read just before it is written, and the
webhook of the bot's own edit, which quotes the text that it replaced, shows what slipped between.
"""

from __future__ import annotations

from asyncio import to_thread
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.github.issues import read_issue, write_body
from bot.housekeeping.cc_line import parse_subscriptions, subscribers, with_cc
from bot.housekeeping.context import IssueContext, digest, folded
from bot.housekeeping.updates import Updates
from bot.store.housekeeping_tables import Memory


def lost_edit(updates: Updates, memory: Memory) -> str | None:
    lost = [text for text in updates.overwritten if digest(text) not in memory.bodies_read]
    return lost[-1] if lost and memory.body_written else None


async def restore_lost_edit(job: IssueContext) -> None:
    if (lost := lost_edit(job.updates, job.memory)) is None:
        return
    names = [name for name in job.memory.names_cced if f"@{name}" in job.issue.body]
    # A yet later edit is the author's last word.
    if digest(job.issue.body) in (job.memory.body_written, *job.memory.bodies_read):
        await _write(job, await to_thread(with_cc, lost, names))
    await job.remember(
        bodies_read=job.memory.bodies_read | folded(map(digest, job.updates.overwritten))
    )


async def cc(job: IssueContext) -> None:
    config, github, issue = job.settings.config, job.ctx.github, job.issue
    new = folded(issue.labels) - job.memory.labels_cced
    if not new or issue.closed_at is not None or not (config.cc or config.tracking_issue):
        return
    lists: list[Mapping[str, Sequence[str]]] = [config.cc]
    if config.tracking_issue and (
        tracker := await read_issue(github, config.tracking_issue, is_pull=False)
    ):
        lists.append(await to_thread(parse_subscriptions, tracker.body))
    names = subscribers(lists, new, issue.author.login if issue.author else "")
    if names and await to_thread(with_cc, issue.body, names) != issue.body:
        github.check_write_budget(urgent=False)
        fresh = await read_issue(github, issue.number, is_pull=issue.pull is not None)
        job.issue = replace(issue, body=(fresh or issue).body)
        await job.remember(names_cced=tuple(dict.fromkeys((*job.memory.names_cced, *names))))
        await _write(job, await to_thread(with_cc, job.issue.body, names))
    await job.remember(labels_cced=job.memory.labels_cced | new)


async def _write(job: IssueContext, body: str) -> None:
    if body != job.issue.body:
        read = job.memory.bodies_read | {digest(job.issue.body)}
        await job.remember(bodies_read=read, body_written=digest(body))
        await write_body(job.ctx.github, job.issue, body)
        job.issue = replace(job.issue, body=body)
