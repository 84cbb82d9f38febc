"""Which commit and base a command meant. GitHub does not record what the commenter saw."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.facts import App, PullRequest, Push, Review, User
from bot.gate.reasons import (
    BaseChanged,
    HeadMoved,
    HeadNotApproved,
    HeadUnproven,
    Reason,
    WrongSha,
)

READING_SECONDS = 5  # another writer's push this recent was not read before the comment


@dataclass(frozen=True, slots=True)
class Arrival:
    """When the head became the PR's head: exactly, or at the latest."""

    at: float
    exact: bool
    pusher: User | None = None
    by_writer: bool = False


@dataclass(frozen=True, slots=True)
class CommandFacts:
    """What is known of a command, for deciding which head it meant."""

    actor: User
    is_writer: bool
    at: float
    sha: str | None
    reviewed: str | None  # the commit under review, if the command came in a review
    head_then: str | None  # the head at the time, by the branch's log
    after_last_retarget: bool  # proven by other means than the clock


def find_arrival(
    pr: PullRequest, pushes: Sequence[Push], observation: Push | None
) -> Arrival | None:
    """Find when the head came: from GitHub's log `pushes`, or else the bot's `observation`."""
    forced_at = pr.force_push.at if pr.force_push else 0
    if pushes and pushes[0].commit == pr.head and pushes[0].at >= forced_at - READING_SECONDS:
        return Arrival(pushes[0].at, exact=True, pusher=pushes[0].pusher)
    if observation:
        return Arrival(
            math.floor(max(observation.at, forced_at)), exact=False, pusher=observation.pusher
        )
    return None


def approvals_of_head(
    approvals: Sequence[Review], head: str, arrival: Arrival | None, witnessed: Collection[int]
) -> list[Review]:
    """The approvals that a webhook or their time ties to this head.

    A review's commit is no proof, as a force push can re-point it.
    """
    return [
        review
        for review in approvals
        if review.id in witnessed or (review.commit == head and arrival and review.at > arrival.at)
    ]


def judge_pin(
    command: CommandFacts,
    pr: PullRequest,
    app: App,
    arrival: Arrival | None,
    head_approvals: Sequence[Review],
    other_heads: Collection[str],
) -> list[Reason]:
    """What stands against taking the PR's present head and base as the ones commanded."""
    approved = any(review.at <= command.at for review in head_approvals)
    reasons = _head(command, pr.head, arrival, approved, other_heads)
    if not command.is_writer and not approved:
        reasons = [HeadNotApproved(pr.head)]
    for retarget in pr.retargets:
        same_second = retarget.at == command.at and not command.after_last_retarget
        if (retarget.at > command.at or same_second) and not app.is_user(retarget.actor):
            return [*reasons, BaseChanged(retarget.previous, retarget.current)]
    return reasons


def pin_broken(pr: PullRequest, app: App, head: str, base: str, since: float) -> list[Reason]:
    """How the head or base has changed since it was pinned, even if that was undone."""
    reasons: list[Reason] = []
    forced = pr.force_push
    if pr.head != head or (forced and forced.at > since and not app.is_user(forced.pusher)):
        reasons.append(HeadMoved(head, pr.head))
    later = [r for r in pr.retargets if r.at > since and not (r.automatic or app.is_user(r.actor))]
    if pr.base != base or later:
        reasons.append(BaseChanged(base, pr.base if pr.base != base else later[0].current))
    return reasons


def _head(
    command: CommandFacts,
    head: str,
    arrival: Arrival | None,
    approved: bool,
    other_heads: Collection[str],
) -> list[Reason]:
    if command.sha and not head.startswith(command.sha):
        known = next((other for other in other_heads if other.startswith(command.sha)), None)
        came_later = known and arrival and arrival.at >= command.at
        return [HeadMoved(known, head) if came_later else WrongSha(command.sha, head)]
    if command.sha == head:
        return []
    if command.reviewed not in (None, head) and not command.sha:
        return [HeadMoved(command.reviewed, head)]
    if arrival and arrival.exact and arrival.at > command.at:
        return [HeadMoved(command.head_then, head)]
    if command.sha:  # a short id is cheap to forge
        forged = any(other != head and other.startswith(command.sha) for other in other_heads)
        return [HeadUnproven(head, "ambiguous")] if forged else []
    if approved:
        return []
    if arrival is None or arrival.pusher is None or arrival.at > command.at:
        return [HeadUnproven(head, "unknown")]
    if not arrival.by_writer:
        return [HeadUnproven(head, "outsider")]
    margin = 1 if arrival.pusher.id == command.actor.id else READING_SECONDS
    return [] if command.at - arrival.at >= margin else [HeadUnproven(head, "just pushed")]
