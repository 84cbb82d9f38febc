"""Where the service calls into this package."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from sqlalchemy import select

from bot.github.events import Event
from bot.housekeeping.ci_retry import failed_first_attempt, retry_workflow
from bot.housekeeping.label_command import give_labels
from bot.housekeeping.reconcile import reconcile_issue
from bot.housekeeping.settings import note_source
from bot.housekeeping.updates import Updates, add_event, subject_of
from bot.lookups.blocks import MERGE_TAGS
from bot.queue.authorship import note_editor
from bot.step.context import Listener, StepContext, TaskHandler
from bot.store.tables import Task

RECONCILE, RETRY, LABEL = "housekeeping", "retry workflow", "label"


async def listen(ctx: StepContext, heard: Sequence[tuple[str, Event]]) -> None:
    """Turn webhooks into housekeeping tasks. Nothing here calls GitHub."""
    by_number: dict[int, list[Event]] = defaultdict(list)
    default_branch, moved = None, False
    for name, event in heard:
        branch = event.repository.default_branch if event.repository else None
        if number := subject_of(name, event):
            by_number[number].append(event)
        elif details := failed_first_attempt(event):
            ctx.add_task(RETRY, 0, lane="housekeeping", **details)
        elif name == "push" and event.ref == f"refs/heads/{branch}":
            moved = True
        else:
            continue
        default_branch = branch or default_branch
    if default_branch:
        await note_source(ctx, default_branch, moved=moved)
    if by_number:
        await _schedule(ctx, by_number)


async def note_editors(ctx: StepContext, heard: Sequence[tuple[str, Event]]) -> None:
    """Record who edited each PR's words, which a reading of the PR does not show."""
    for name, event in heard:
        pull, editor = event.pull_request, event.sender and event.sender.user
        is_edit = (name, event.action) == ("pull_request", "edited")
        if is_edit and pull and editor and not editor.is_bot:
            await note_editor(ctx, pull.number, editor)


async def _schedule(ctx: StepContext, by_number: dict[int, list[Event]]) -> None:
    """Keep one task for each issue or PR. With no events, the PR is handled in full."""
    query = select(Task).where(
        Task.lane == "housekeeping",
        Task.repo_id == ctx.repo.id,
        Task.kind == RECONCILE,
        Task.number.in_(by_number),
    )
    planned = {task.number: task for task in await ctx.db.scalars(query)}
    for number, events in by_number.items():
        task = planned.get(number)
        updates = msgspec.convert(task.details, Updates) if task else Updates()
        if not events:
            updates.is_pull = updates.changed = True
        for event in events:
            add_event(updates, event, ctx.app)
        if task:
            task.details, task.due_at = msgspec.to_builtins(updates), ctx.now()
        else:
            ctx.add_task(RECONCILE, number, lane="housekeeping", **msgspec.to_builtins(updates))


async def _tag_for_merge(ctx: StepContext, task: Task) -> None:
    """Schedule a PR's housekeeping for the merge lane, which must not touch these tasks."""
    await note_source(ctx, task.details["branch"], moved=False)
    await _schedule(ctx, {task.number: []})


LISTENERS: tuple[Listener, ...] = (listen, note_editors)
TASKS: dict[str, TaskHandler] = {
    RECONCILE: reconcile_issue,
    RETRY: retry_workflow,
    LABEL: give_labels,
    MERGE_TAGS: _tag_for_merge,
}
