"""Puts on the labels that the rules call for, in one request. One that was taken off stays off."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.github.labels import MAX_LABELS, add_labels, remove_label
from bot.github.topics import Proposal
from bot.housekeeping import label_rules
from bot.housekeeping.round import Round, folded
from bot.lookups.labels import chosen_labels, is_writers_pull, note_chosen


async def label(job: Round) -> None:
    if job.topic.closed_at is not None:
        return
    await _take_off_outdated(job)
    present = job.topic.labels
    seen = job.memory.labels_seen | folded(present)
    await job.remember(labels_seen=seen)
    earned = await _earned(job, job.topic.pull) if job.topic.pull else []
    wanted = list({name.lower(): name for name in earned if name.lower() not in seen}.values())
    wanted += await _implied(job, (*present, *wanted), seen)
    if wanted := wanted[: max(0, MAX_LABELS - len(present))]:
        await job.remember(labels_given=job.memory.labels_given | folded(wanted))
        now_on = await add_labels(job.ctx.github, job.topic.number, wanted)
        job.topic = replace(job.topic, labels=tuple(now_on))
        await job.remember(labels_seen=seen | folded(wanted))


async def _earned(job: Round, pull: Proposal) -> list[str]:
    setup, seen = job.setup, job.memory.labels_seen
    earned: list[str] = []
    # An author can type any title or branch name, so those earn no protected label but a writer's.
    claimed = label_rules.title_labels(setup.chores.title_labels, job.topic.title)
    if setup.labeler:
        _, files = await job.changes(pull)
        rules = await asyncio.to_thread(
            label_rules.matching_rules, setup.labeler, pull, files, seen
        )
        for rule in rules:
            if label_rules.reads_head_branch(rule):
                claimed.append(rule.label)
            elif not setup.permitting.covers(rule.label) or await _is_writers(job):
                earned.append(rule.label)
    for name in claimed:
        if name.lower() not in seen and (
            not setup.protection.covers(name) or await job.by_a_writer()
        ):
            earned.append(name)
    newcomer = setup.chores.contributor_label
    if newcomer and job.news.opened and job.by_a_person and not await job.by_a_writer():
        earned.append(newcomer)
    return earned


async def _implied(job: Round, labels: Sequence[str], seen: frozenset[str]) -> list[str]:
    """A label that permits follows only from those that a writer chose."""
    ctx, rules = job.ctx, job.setup.implications
    implied = label_rules.implied_labels(rules, labels, seen)
    permitting = folded(filter(job.setup.permitting.covers, implied))
    if not permitting or not job.topic.pull:
        return implied
    is_writers = await _is_writers(job)
    chosen = [name for name in labels if is_writers and job.was_earned(name)]
    if len(chosen) < len(labels):
        chosen += await chosen_labels(
            ctx, job.topic, ["*"], ctx.cycle.began, if_unlisted=is_writers
        )
    granted = folded(label_rules.implied_labels(rules, chosen, seen))
    await note_chosen(ctx, job.topic.number, granted & permitting)
    return label_rules.implied_labels(rules, labels, seen | (permitting - granted))


async def _is_writers(job: Round) -> bool:
    return await is_writers_pull(job.ctx, job.topic.author, job.ctx.cycle.began)


async def _take_off_outdated(job: Round) -> None:
    """Only what the bot gave is taken off, and it may come back."""
    if not (job.setup.labeler and job.topic.pull):
        return
    outdated = label_rules.outdated_labels(job.setup.labeler, draft=job.topic.pull.draft)
    for name in job.topic.labels:
        if (key := name.lower()) in outdated & job.memory.labels_given:
            await job.remember(labels_seen=job.memory.labels_seen - {key})
            await remove_label(job.ctx.github, job.topic.number, name)
            kept = tuple(each for each in job.topic.labels if each != name)
            job.topic = replace(job.topic, labels=kept)
            await job.remember(labels_given=job.memory.labels_given - {key})
