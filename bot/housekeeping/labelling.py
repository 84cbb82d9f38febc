"""Puts on the labels that the rules call for, in one request. One that was taken off stays off."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.github.issues import MAX_LABELS, PullDetails, add_labels, remove_label
from bot.housekeeping import label_rules
from bot.housekeeping.context import IssueContext, folded
from bot.lookups.labels import chosen_labels, is_writers_pull, note_chosen


async def label(subject: IssueContext) -> None:
    if subject.issue.closed_at is not None:
        return
    await _take_off_outdated(subject)
    present = subject.issue.labels
    seen = subject.memory.labels_seen | folded(present)
    await subject.remember(labels_seen=seen)
    earned = await _earned(subject, subject.issue.pull) if subject.issue.pull else []
    wanted = list({name.lower(): name for name in earned if name.lower() not in seen}.values())
    wanted += await _implied(subject, (*present, *wanted), seen)
    if wanted := wanted[: max(0, MAX_LABELS - len(present))]:
        await subject.remember(labels_given=subject.memory.labels_given | folded(wanted))
        now_on = await add_labels(subject.ctx.github, subject.issue.number, wanted)
        subject.issue = replace(subject.issue, labels=tuple(now_on))
        await subject.remember(labels_seen=seen | folded(wanted))


async def _earned(subject: IssueContext, pull: PullDetails) -> list[str]:
    settings, seen = subject.settings, subject.memory.labels_seen
    earned: list[str] = []
    # An author can type any title or branch name, so those earn no protected label but a writer's.
    claimed = label_rules.title_labels(settings.config.title_labels, subject.issue.title)
    if settings.labeler:
        _, files = await subject.changes(pull)
        rules = await asyncio.to_thread(
            label_rules.matching_rules, settings.labeler, pull, files, seen
        )
        for rule in rules:
            if label_rules.reads_head_branch(rule):
                claimed.append(rule.label)
            elif not settings.permitting.covers(rule.label) or await _is_writers(subject):
                earned.append(rule.label)
    for name in claimed:
        if name.lower() not in seen and (
            not settings.protection.covers(name) or await subject.by_a_writer()
        ):
            earned.append(name)
    newcomer = settings.config.contributor_label
    if (
        newcomer
        and subject.updates.opened
        and subject.by_a_person
        and not await subject.by_a_writer()
    ):
        earned.append(newcomer)
    return earned


async def _implied(subject: IssueContext, labels: Sequence[str], seen: frozenset[str]) -> list[str]:
    """The labels that follow from these. One that permits follows only from a writer's choice."""
    ctx, rules = subject.ctx, subject.settings.implications
    implied = label_rules.implied_labels(rules, labels, seen)
    permitting = folded(filter(subject.settings.permitting.covers, implied))
    if not permitting or not subject.issue.pull:
        return implied
    is_writers = await _is_writers(subject)
    chosen = [name for name in labels if is_writers and subject.was_earned(name)]
    if len(chosen) < len(labels):
        chosen += await chosen_labels(
            ctx, subject.issue, ["*"], ctx.cycle.began, if_unlisted=is_writers
        )
    granted = folded(label_rules.implied_labels(rules, chosen, seen))
    await note_chosen(ctx, subject.issue.number, granted & permitting)
    return label_rules.implied_labels(rules, labels, seen | (permitting - granted))


async def _is_writers(subject: IssueContext) -> bool:
    return await is_writers_pull(subject.ctx, subject.issue.author, subject.ctx.cycle.began)


async def _take_off_outdated(subject: IssueContext) -> None:
    """Remove the outdated labels that the bot gave. They may come back."""
    if not (subject.settings.labeler and subject.issue.pull):
        return
    outdated = label_rules.outdated_labels(subject.settings.labeler, draft=subject.issue.pull.draft)
    for name in subject.issue.labels:
        if (key := name.lower()) in outdated & subject.memory.labels_given:
            await subject.remember(labels_seen=subject.memory.labels_seen - {key})
            await remove_label(subject.ctx.github, subject.issue.number, name)
            kept = tuple(each for each in subject.issue.labels if each != name)
            subject.issue = replace(subject.issue, labels=kept)
            await subject.remember(labels_given=subject.memory.labels_given - {key})
