"""Puts on the labels that the rules call for, in one request. One that was taken off stays off."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.github.issues import MAX_LABELS, PullDetails, add_labels, remove_label
from bot.housekeeping import label_rules
from bot.housekeeping.context import IssueContext, folded
from bot.lookups.labels import chosen_labels, is_writers_pull, note_chosen


async def label(job: IssueContext) -> None:
    if job.issue.closed_at is not None:
        return
    await _take_off_outdated(job)
    present = job.issue.labels
    seen = job.memory.labels_seen | folded(present)
    await job.remember(labels_seen=seen)
    earned = await _earned(job, job.issue.pull) if job.issue.pull else []
    wanted = list({name.lower(): name for name in earned if name.lower() not in seen}.values())
    wanted += await _implied(job, (*present, *wanted), seen)
    if wanted := wanted[: max(0, MAX_LABELS - len(present))]:
        await job.remember(labels_given=job.memory.labels_given | folded(wanted))
        now_on = await add_labels(job.ctx.github, job.issue.number, wanted)
        job.issue = replace(job.issue, labels=tuple(now_on))
        await job.remember(labels_seen=seen | folded(wanted))


async def _earned(job: IssueContext, pull: PullDetails) -> list[str]:
    settings, seen = job.settings, job.memory.labels_seen
    earned: list[str] = []
    # An author can type any title or branch name, so those earn no protected label but a writer's.
    claimed = label_rules.title_labels(settings.config.title_labels, job.issue.title)
    if settings.labeler:
        _, files = await job.changes(pull)
        rules = await asyncio.to_thread(
            label_rules.matching_rules, settings.labeler, pull, files, seen
        )
        for rule in rules:
            if label_rules.reads_head_branch(rule):
                claimed.append(rule.label)
            elif not settings.permitting.covers(rule.label) or await _is_writers(job):
                earned.append(rule.label)
    for name in claimed:
        if name.lower() not in seen and (
            not settings.protection.covers(name) or await job.by_a_writer()
        ):
            earned.append(name)
    newcomer = settings.config.contributor_label
    if newcomer and job.updates.opened and job.by_a_person and not await job.by_a_writer():
        earned.append(newcomer)
    return earned


async def _implied(job: IssueContext, labels: Sequence[str], seen: frozenset[str]) -> list[str]:
    """A label that permits follows only from those that a writer chose."""
    ctx, rules = job.ctx, job.settings.implications
    implied = label_rules.implied_labels(rules, labels, seen)
    permitting = folded(filter(job.settings.permitting.covers, implied))
    if not permitting or not job.issue.pull:
        return implied
    is_writers = await _is_writers(job)
    chosen = [name for name in labels if is_writers and job.was_earned(name)]
    if len(chosen) < len(labels):
        chosen += await chosen_labels(
            ctx, job.issue, ["*"], ctx.cycle.began, if_unlisted=is_writers
        )
    granted = folded(label_rules.implied_labels(rules, chosen, seen))
    await note_chosen(ctx, job.issue.number, granted & permitting)
    return label_rules.implied_labels(rules, labels, seen | (permitting - granted))


async def _is_writers(job: IssueContext) -> bool:
    return await is_writers_pull(job.ctx, job.issue.author, job.ctx.cycle.began)


async def _take_off_outdated(job: IssueContext) -> None:
    """Only what the bot gave is taken off, and it may come back."""
    if not (job.settings.labeler and job.issue.pull):
        return
    outdated = label_rules.outdated_labels(job.settings.labeler, draft=job.issue.pull.draft)
    for name in job.issue.labels:
        if (key := name.lower()) in outdated & job.memory.labels_given:
            await job.remember(labels_seen=job.memory.labels_seen - {key})
            await remove_label(job.ctx.github, job.issue.number, name)
            kept = tuple(each for each in job.issue.labels if each != name)
            job.issue = replace(job.issue, labels=kept)
            await job.remember(labels_given=job.memory.labels_given - {key})
