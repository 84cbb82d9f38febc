"""Why a project's own policy refuses or holds a merge. `bot.messages.policy` words them."""

from __future__ import annotations

from bot.gate.reasons import Reason


class NoRuleCovers(Reason, frozen=True):
    closest: str | None  # None if the file has no rules
    uncovered: tuple[str, ...]
    approvers: tuple[str, ...]


class RuleUnapproved(Reason, frozen=True):
    rules: tuple[tuple[str, tuple[str, ...]], ...]  # each covering rule, and who can approve
    approved_by: tuple[str, ...]


class LabelMissing(Reason, frozen=True):
    patterns: tuple[str, ...]


class LabelUnchosen(Reason, frozen=True):
    labels: tuple[str, ...]  # they would let the PR through, had a writer chosen them


class LabelsForbidden(Reason, frozen=True):
    labels: tuple[str, ...]


class InternalReviewPending(Reason, frozen=True):
    revision: str
    check: str


class MergeBlocked(Reason, frozen=True):
    number: int
    title: str
    url: str
