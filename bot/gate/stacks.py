"""Recognises stacked pull requests."""

from __future__ import annotations

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Literal

from bot.facts import BranchUse, PullRequest, Rules, User
from bot.gate.reasons import Doubt
from bot.gate.reviews import latest_reviews

Ghstack = Literal["classic", "direct"]

MAX_ENTRIES = 100
OLD = 14 * 86_400  # seconds
LONG_LIVED = (
    *("main", "master", "trunk", "dev", "develop", "development", "next"),
    *("staging", "stable", "production", "prod", "preprod", "qa", "uat", "integration"),
    *("release", "release/*", "release-[0-9]*", "release-v[0-9]*", "releases/*"),
    *("alpha", "beta", "canary", "nightly", "unstable", "gh-pages"),
)
_SERIES = (
    r"(?:stable|maint|maintenance|support|lts|series|branch|rel|release|version|dev|develop"
    r"|main|master|next|legacy|hotfix|alpha|beta|rc|preview)"
)
_VERSION = re.compile(
    rf"(?:{_SERIES}[-_/]?)?v?\d+(?:[._](?:\d+|x))*(?:[-_/.]{_SERIES})?"
    r"|(?:stable|support|lts)/.+|release-.+",
    re.IGNORECASE,
)
_GHSTACK_HEAD = re.compile(r"(gh/[^/]+/\d+)/head")
_TRAILER = r"^Pull[ -]Request(?:[ -]resolved)?:[ \t]*\S+/{}/pull/(\d+)[ \t\r]*$"


def is_long_lived(branch: str, default_branch: str, *, protected: bool) -> bool:
    """Whether the branch is long-lived. A PR from one is a release, never part of a stack."""
    named = any(fnmatchcase(branch.lower(), pattern) for pattern in LONG_LIVED)
    return named or protected or branch == default_branch


def names_a_version(branch: str) -> bool:
    """Whether the name is like `2.x`, `v3` or `1.4-stable`: a reason to ask, never to land."""
    return not branch.isdigit() and bool(_VERSION.fullmatch(branch))


def doubts(
    upper: PullRequest,
    lower: PullRequest,
    use: BranchUse,
    *,
    pushers: Collection[User | None],
    other_writers: Collection[str],
    proposed_before: bool,
    begun_at: float,
) -> tuple[Doubt, ...]:
    """The signs of a stack that two chained PRs lack. `use` and the rest are the lower branch's."""
    lacking: dict[Doubt, bool] = {
        "authors": upper.author is None or upper.author != lower.author,
        "writers": bool(other_writers) or any(user != lower.author for user in pushers),
        "other pulls": any(number != upper.number for number in use.numbers),
        "proposed before": proposed_before,
        "version": names_a_version(lower.head_branch),
        "old": upper.opened_at - begun_at > OLD,
    }
    return tuple(doubt for doubt, is_lacking in lacking.items() if is_lacking)


def ghstack_branch(pr: PullRequest, part: str) -> str | None:
    """The PR's ghstack branch `part`. Its head's name decides, as backports copy trailers."""
    found = _GHSTACK_HEAD.fullmatch(pr.head_branch)
    return f"{found[1]}/{part}" if found else None


def is_ghstack_head(branch: str) -> bool:
    return bool(_GHSTACK_HEAD.fullmatch(branch))


def ghstack_mode(pr: PullRequest) -> Ghstack | None:
    if (base := ghstack_branch(pr, "base")) is None:
        return None
    return "classic" if pr.base == base else "direct"


def named_pull(message: str, repository: str) -> int | None:
    """The one PR of this repository that a ghstack commit stands for."""
    pattern = _TRAILER.format(re.escape(repository))
    numbers = set(re.findall(pattern, message, re.IGNORECASE | re.MULTILINE))
    return int(numbers.pop()) if len(numbers) == 1 else None


def retarget_voids_approval(pr: PullRequest, rules: Rules) -> bool:
    """Whether a new base would void a needed approval, as it changes the merge base."""
    needs_review = rules.approvals or (rules.code_owners and latest_reviews(pr, "APPROVED"))
    return bool(rules.dismiss_stale and needs_review)
