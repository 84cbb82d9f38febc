"""Which merge rule lets a pull request in, or which comes closest."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

import re2  # type: ignore[import-untyped]

from bot.config.known_checks import CONTRIBUTOR_AGREEMENTS
from bot.config.merge_rules import MergeRule
from bot.facts import Check, PullRequest, User
from bot.gate.checks import CheckPolicy, Wanted, tally
from bot.gate.reasons import NoRuleCovers, RuleUnapproved
from bot.gate.reviews import Membership, covers_user
from bot.patterns import matches_name

_GLOBS_AT_ONCE = 40  # keeps each expression within RE2's memory budget
_WILDCARDS = {"*": "[^/]*", "?": "[^/]"}


def uncovered(rule: MergeRule, files: Sequence[str]) -> tuple[str, ...]:
    """The files that the rule misses. Globs match a path's start; a leading `-` excludes."""
    taken = _compile(tuple(glob for glob in rule.patterns if not glob.startswith("-")))
    left = _compile(tuple(glob[1:].strip() for glob in rule.patterns if glob.startswith("-")))

    def covers(path: bytes) -> bool:
        return any(each.match(path) for each in taken) and not any(e.match(path) for e in left)

    return tuple(path for path in files if not covers(path.encode(errors="replace")))


def covering(rules: Sequence[MergeRule], files: Sequence[str]) -> list[MergeRule] | NoRuleCovers:
    """The rules that each cover all the files by themselves, or else the closest miss."""
    misses = [(rule, uncovered(rule, files)) for rule in rules]
    if found := [rule for rule, missed in misses if not missed]:
        return found
    if not misses:
        return NoRuleCovers(None, (), ())
    closest, missed = min(misses, key=lambda pair: len(pair[1]))
    return NoRuleCovers(closest.name, missed, closest.approved_by)


def approvers(pr: PullRequest) -> list[User]:
    """The users whose last review approves. A rule names them, so they need no write access."""
    last = {
        review.author: review.state
        for review in sorted(pr.reviews, key=lambda review: (review.at, review.id))
        if review.author and review.author != pr.author and review.state != "COMMENTED"
    }
    return [user for user, state in last.items() if state == "APPROVED"]


def is_approved(
    rule: MergeRule, users: Sequence[User], memberships: Collection[Membership] = ()
) -> bool:
    return not rule.approved_by or any(
        covers_user(name, user, memberships) for name in rule.approved_by for user in users
    )


def choose(
    rules: Sequence[MergeRule],
    users: Sequence[User],
    memberships: Collection[Membership],
    checks: Sequence[Check],
    *,
    forced: bool,
) -> MergeRule | RuleUnapproved:
    """Of the covering `rules`, the first approved one whose checks are nearest to passing."""

    def distance(rule: MergeRule) -> tuple[bool, ...]:
        results = tally(checks, CheckPolicy(mandatory(rule, forced=forced), ignored=("*",)))
        failed = bool(results.failed)
        hopeless = failed and not rule.ignore_flaky_failures
        return hopeless, bool(results.missing), failed, bool(results.pending)

    if approved := [rule for rule in rules if is_approved(rule, users, memberships)]:
        return min(approved, key=distance)
    listed = tuple((rule.name, rule.approved_by) for rule in rules)
    return RuleUnapproved(listed, tuple(user.login for user in users))


def mandatory(rule: MergeRule, *, forced: bool) -> tuple[Wanted, ...]:
    names = (name for name in rule.mandatory_checks_name if not forced or is_agreement(name))
    return tuple(Wanted(name, substring=True) for name in names)


def is_agreement(name: str) -> bool:
    """Whether a check's name is that of a CLA or DCO, which nothing skips or excuses."""
    return bool(re.search(r"(?<![A-Z])(?:CLA|DCO)(?![A-Z])", name)) or any(
        matches_name(pattern, name) for pattern in CONTRIBUTOR_AGREEMENTS
    )


@lru_cache(maxsize=1_024)
def _compile(globs: tuple[str, ...]) -> list[re2._Regexp]:
    parts = [re.sub(r"\*+|\?|[^*?]+", _translate, glob) for glob in globs]
    batches = (parts[at : at + _GLOBS_AT_ONCE] for at in range(0, len(parts), _GLOBS_AT_ONCE))
    return [re2.compile(f"(?s){'|'.join(batch)}".encode()) for batch in batches]


def _translate(part: re.Match[str]) -> str:
    return ".*" if part[0].startswith("**") else _WILDCARDS.get(part[0]) or re2.escape(part[0])
