"""Sums up the webhooks about one issue or PR, for its next housekeeping task."""

from __future__ import annotations

from msgspec import Struct

from bot.facts import CANDIDATE_PREFIX, App
from bot.github.events import Event

_PULL_ACTIONS = {
    *("opened", "reopened", "closed", "synchronize", "edited"),
    *("ready_for_review", "converted_to_draft", "labeled", "unlabeled", "review_requested"),
}
_OFFERS = ("opened", "reopened", "ready_for_review")
_ACTIONS = {
    "pull_request": _PULL_ACTIONS,
    "pull_request_review": {"submitted"},
    "issues": {"opened", "labeled", "unlabeled", "edited"},
}


class Updates(Struct, omit_defaults=True):
    """What has happened to an issue or PR. Labels and logins are in lower case."""

    is_pull: bool = False
    changed: bool = False  # by more than the bot's own labels and edits
    opened: bool = False
    up_for_review: bool | None = None  # new changes were offered, or the PR was withdrawn
    closed_by_a_person: bool = False
    reviewed: bool = False
    taken_off: set[str] = set()
    own_labels: dict[str, bool] = {}  # whether the bot put each on, or took it off
    reviewers: set[str] = set()  # who has been asked, or has reviewed
    overwritten: list[str] = []  # the descriptions that the bot's edits replaced


def subject_of(name: str, event: Event) -> int | None:
    """The number of the issue or PR whose housekeeping the event concerns."""
    if event.action not in _ACTIONS.get(name, ()):
        return None
    if pull := event.pull_request:
        return None if pull.head.ref.startswith(CANDIDATE_PREFIX) else pull.number
    return event.issue.number if event.issue else None


def add_event(updates: Updates, event: Event, app: App) -> None:
    action, sender = event.action, event.sender.user if event.sender else None
    is_own = app.is_user(sender)
    updates.is_pull = event.pull_request is not None
    if event.review:
        updates.reviewed = True
        updates.reviewers |= {event.review.user.login.lower()} if event.review.user else set()
    elif action == "review_requested":
        if event.requested_reviewer:
            updates.reviewers.add(event.requested_reviewer.login.lower())
        if event.requested_team:
            updates.reviewers.add(f"/{event.requested_team.slug.lower()}")
    elif is_own and event.label:
        updates.own_labels[event.label.name.lower()] = action == "labeled"
    elif is_own and event.changes and event.changes.body:
        updates.overwritten.append(event.changes.body.text or "")
    elif updates.is_pull or action != "edited":
        updates.changed = True
        updates.opened |= action == "opened"
        if action in ("closed", "converted_to_draft"):
            updates.up_for_review = False
        elif action in _OFFERS or (action == "synchronize" and not is_own):
            updates.up_for_review = True
        updates.closed_by_a_person |= action == "closed" and bool(sender and not sender.is_bot)
        if action == "unlabeled" and event.label:
            updates.taken_off.add(event.label.name.lower())
