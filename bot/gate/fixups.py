"""What stands against a rebase, a revert or a backport. `bot.messages.fixups` has the words."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct

from bot.config.model import Config
from bot.facts import Access, PullRequest, Rules
from bot.gate.reasons import Reason
from bot.gate.reviews import standing
from bot.gate.route import branch_faults

# Whom a branch's rules keep from pushing a commit that has had no review and no CI.
Barred = Literal["nobody", "writers", "everyone"]

_GHSTACK_HEAD = re.compile(r"gh/[^/]+/\d+/head")


class Landed(Struct, frozen=True):
    """`before`..`after` is what a PR added to `branch`."""

    number: int
    branch: str
    before: str
    after: str
    shape: Literal["line", "merge", "tangle"]  # plain commits, one merge commit, or anything else


class FixupReason(Reason, frozen=True):
    pass


class NoSuchBranch(FixupReason, frozen=True):
    branch: str


class AlreadyHeld(FixupReason, frozen=True):
    branch: str


class IsGhstack(FixupReason, frozen=True):
    url: str
    trunk: str


class SharedBranch(FixupReason, frozen=True):
    branch: str


class ForkClosed(FixupReason, frozen=True):
    answer: str | None = None


class BeingMerged(FixupReason, frozen=True):
    pass


class ForeignCommits(FixupReason, frozen=True):
    onto: str
    base: str


class RebaseVoidsApproval(FixupReason, frozen=True):
    pass


class PushedMeanwhile(FixupReason, frozen=True):
    pass


class RebaseConflicts(FixupReason, frozen=True):
    files: tuple[str, ...]
    number: int
    remote: str
    onto: str


class NotLanded(FixupReason, frozen=True):
    is_open: bool


class AlreadyReverted(FixupReason, frozen=True):
    commit: str | None  # None if it was undone by other means


class BeingReverted(FixupReason, frozen=True):
    pull: int


class RevertConflicts(FixupReason, frozen=True):
    files: tuple[str, ...]
    landings: tuple[Landed, ...]  # newest first


class PickConflicts(FixupReason, frozen=True):
    files: tuple[str, ...]
    landed: Landed
    onto: str


class NeverLanded(FixupReason, frozen=True):
    waited: float


def is_ghstack(pr: PullRequest) -> bool:
    """By the branch alone: a backport may carry the trailers of a stack."""
    return not pr.from_fork and bool(_GHSTACK_HEAD.fullmatch(pr.head_branch))


def rebase_voids_approval(pr: PullRequest, rules: Rules) -> bool:
    needs_review = rules.approvals or (rules.code_owners and standing(pr, "APPROVED"))
    return rules.last_push_approval or bool(rules.dismiss_stale and needs_review)


def may_skip_the_queue(access: Access, config: Config) -> bool:
    return config.queue.enabled and access in ("admin", config.permissions.direct_revert)


def could_push(access: Access, rules: Rules, barred: Barred) -> bool:
    """Whether both the App and this person are known to be free to push a revert."""
    if branch_faults(rules) or not rules.app_may_push:
        return False
    if access == "admin":
        return barred != "everyone"
    return barred == "nobody" and rules.pushers is None
