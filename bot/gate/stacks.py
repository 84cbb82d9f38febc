"""Recognises stacked pull requests."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Literal

from bot.facts import PullRequest, Rules
from bot.gate.reviews import standing

Ghstack = Literal["classic", "direct"]

MOST_ENTRIES = 100
LONG_LIVED = (
    *("main", "master", "trunk", "dev", "develop", "development", "next"),
    *("staging", "stable", "production", "release", "release[/-]*", "releases/*"),
)
_GHSTACK_HEAD = re.compile(r"(gh/[^/]+/\d+)/head")
_TRAILER = r"^Pull[ -]Request(?:[ -]resolved)?:[ \t]*\S+/{}/pull/(\d+)[ \t\r]*$"


def is_long_lived(branch: str, default_branch: str, *, protected: bool) -> bool:
    """A PR from such a branch is a release or a promotion, never part of a stack."""
    named = any(fnmatchcase(branch.lower(), pattern) for pattern in LONG_LIVED)
    return named or protected or branch == default_branch


def ghstack_branch(pr: PullRequest, part: str) -> str | None:
    """By the head branch alone, as backports copy ghstack's trailers."""
    found = _GHSTACK_HEAD.fullmatch(pr.head_branch)
    return f"{found[1]}/{part}" if found else None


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
    """GitHub takes an approval as stale once the PR's merge base changes."""
    needs_review = rules.approvals or (rules.code_owners and standing(pr, "APPROVED"))
    return bool(rules.dismiss_stale and needs_review)
