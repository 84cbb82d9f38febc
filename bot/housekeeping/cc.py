"""Names each label's subscribers in the description, once.

GitHub has no conditional edit. So the description is read just before it is written, and the
webhook of the bot's own edit, which quotes the text that it replaced, shows what slipped between.
"""

from __future__ import annotations

from asyncio import to_thread
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.github.budget import Priority
from bot.github.issues import read_issue, write_body
from bot.housekeeping.cc_line import parse_subscriptions, subscribers, with_cc
from bot.housekeeping.context import IssueContext, digest, folded
from bot.housekeeping.updates import Updates
from bot.store.housekeeping_tables import Memory


def lost_edit(updates: Updates, memory: Memory) -> str | None:
    lost = [text for text in updates.overwritten if digest(text) not in memory.bodies_read]
    return lost[-1] if lost and memory.body_written else None


async def restore_lost_edit(subject: IssueContext) -> None:
    if (lost := lost_edit(subject.updates, subject.memory)) is None:
        return
    names = [name for name in subject.memory.names_cced if f"@{name}" in subject.issue.body]
    # A yet later edit is the author's last word.
    if digest(subject.issue.body) in (subject.memory.body_written, *subject.memory.bodies_read):
        await _write(subject, await to_thread(with_cc, lost, names))
    await subject.remember(
        bodies_read=subject.memory.bodies_read | folded(map(digest, subject.updates.overwritten))
    )


async def cc(subject: IssueContext) -> None:
    config, github, issue = subject.settings.config, subject.ctx.github, subject.issue
    new = folded(issue.labels) - subject.memory.labels_cced
    if not new or issue.closed_at is not None or not (config.cc or config.tracking_issue):
        return
    lists: list[Mapping[str, Sequence[str]]] = [config.cc]
    if config.tracking_issue and (
        tracker := await read_issue(github, config.tracking_issue, is_pull=False)
    ):
        lists.append(await to_thread(parse_subscriptions, tracker.body))
    names = subscribers(lists, new, issue.author.login if issue.author else "")
    if names and await to_thread(with_cc, issue.body, names) != issue.body:
        github.check_write_budget(Priority.ROUTINE)
        fresh = await read_issue(github, issue.number, is_pull=issue.pull is not None)
        subject.issue = replace(issue, body=(fresh or issue).body)
        await subject.remember(
            names_cced=tuple(dict.fromkeys((*subject.memory.names_cced, *names)))
        )
        await _write(subject, await to_thread(with_cc, subject.issue.body, names))
    await subject.remember(labels_cced=subject.memory.labels_cced | new)


async def _write(subject: IssueContext, body: str) -> None:
    if body != subject.issue.body:
        read = subject.memory.bodies_read | {digest(subject.issue.body)}
        await subject.remember(bodies_read=read, body_written=digest(body))
        await write_body(subject.ctx.github, subject.issue, body)
        subject.issue = replace(subject.issue, body=body)
