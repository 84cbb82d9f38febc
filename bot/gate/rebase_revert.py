"""What stands against a rebase, a revert or a backport."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from bot.config.model import Config
from bot.facts import Access, PullRequest, Rules
from bot.gate.reasons import Reason
from bot.gate.route import branch_faults
from bot.gate.stacks import MAX_ENTRIES, ghstack_mode, retarget_voids_approval

# Whom a branch's rules keep from pushing a commit that has had no review and no CI.
Barred = Literal["nobody", "writers", "everyone"]

_STACK_ROW = re.compile(r"^[*-] (?:__->__ |\*\*)?#(\d{1,9})\b", re.MULTILINE)
# The link may share its line with Phabricator's `Summary:`.
_TRAILER = re.compile(
    r"^(?:Summary: *)?Pull[ -]Request(?:[ -]resolved)?:[ \t]*(\S+)[ \t\r]*$",
    re.IGNORECASE | re.MULTILINE,
)


class Landed(Struct, frozen=True):
    """What a PR added to `branch`: the commits `before`..`after`."""

    number: int
    branch: str
    before: str
    after: str
    # One plain commit, several, one merge commit, or a fast-forward over the PR's own merges.
    shape: Literal["commit", "line", "merge", "tangle"]


class Obstacle(Reason, frozen=True):
    pass


class NoSuchBranch(Obstacle, frozen=True):
    branch: str


class AlreadyHeld(Obstacle, frozen=True):
    branch: str


class IsGhstack(Obstacle, frozen=True):
    url: str
    trunk: str


class SharedBranch(Obstacle, frozen=True):
    branch: str


class ForkClosed(Obstacle, frozen=True):
    answer: str | None = None


class BeingMerged(Obstacle, frozen=True):
    pass


class ForeignCommits(Obstacle, frozen=True):
    onto: str
    base: str


class RebaseVoidsApproval(Obstacle, frozen=True):
    pass


class RebaseDropsSignatures(Obstacle, frozen=True):
    pass


class PushedMeanwhile(Obstacle, frozen=True):
    pass


class RebaseConflicts(Obstacle, frozen=True):
    files: tuple[str, ...]
    pr: PullRequest
    onto: str
    has_merges: bool


class NotLanded(Obstacle, frozen=True):
    is_open: bool


class AlreadyReverted(Obstacle, frozen=True):
    commit: str | None  # None if it was undone by other means


class BeingReverted(Obstacle, frozen=True):
    pull: int


class RevertConflicts(Obstacle, frozen=True):
    files: tuple[str, ...]
    landings: tuple[Landed, ...]  # newest first


class PickConflicts(Obstacle, frozen=True):
    files: tuple[str, ...]
    landed: Landed
    onto: str


class NeverLanded(Obstacle, frozen=True):
    waited: float


def resolves(message: str, url: str) -> bool:
    """Whether the last `Pull Request resolved` line names `url`. Earlier ones may be quoted."""
    return [link.lower() for link in _TRAILER.findall(message)[-1:]] == [url.lower()]


def listed_above(pr: PullRequest, number: int) -> list[int]:
    """The PRs above `number` in the list that ghstack keeps in a description."""
    stack = [int(row) for row in _STACK_ROW.findall(pr.body)[:MAX_ENTRIES]]
    return stack[: stack.index(number)] if ghstack_mode(pr) and number in stack else []


def tracker_of(branch: str, titles: Mapping[int, str]) -> int | None:
    """The issue that tracks `release/X`. 2.1 is neither 2.10 nor 12.1, but may be 2.1.3."""
    version = re.escape(branch.removeprefix("release/").removeprefix("v"))
    named = re.compile(rf"(?<!\d)(?<!\d\.){version}(?!\w)", re.IGNORECASE)
    return max((number for number, title in titles.items() if named.search(title)), default=None)


def rebase_voids_approval(pr: PullRequest, rules: Rules) -> bool:
    return rules.last_push_approval or retarget_voids_approval(pr, rules)


def may_skip_the_queue(access: Access, config: Config) -> bool:
    return config.queue.enabled and access in ("admin", config.permissions.direct_revert)


def could_push(access: Access, rules: Rules, barred: Barred) -> bool:
    """Whether both the App and this person are known to be free to push a revert."""
    if branch_faults(rules) or rules.signatures or not rules.app_may_push:
        return False
    if access == "admin":
        return barred != "everyone"
    return barred == "nobody" and rules.pushers is None
