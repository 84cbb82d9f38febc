"""How a pull request can land, given the branch's rules and the App's rights, or why it cannot.

The bot holds no signing key. GitHub signs the merge or squash commit that its merge API makes, and
nothing else.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from bot.config.model import Config
from bot.facts import Method, PullRequest, Rules, User
from bot.gate.reasons import (
    MethodForbidden,
    Reason,
    RepositoryFault,
    SquashNeedsAuthor,
    UnjudgedRules,
    UnsignedCommits,
)
from bot.gate.stacks import Ghstack

WORKFLOWS = ".github/workflows"


class Route(Struct, frozen=True):
    method: Method
    land: Literal["push", "api"]
    # The rules want the PR itself up to date, so it is updated and lands on its own checks.
    update_first: bool = False


def choose_route(
    config: Config,
    rules: Rules,
    repository_allows: Iterable[Method],
    ghstack: Ghstack | None = None,
    *,
    own_pr: bool = False,
) -> tuple[Route, list[Reason]]:
    """The route that would be taken, and what makes it impossible."""
    allowed = tuple(method for method in repository_allows if method not in rules.forbidden_methods)
    # The commits on a ghstack PR's own branches must never land.
    asked: Method | None = "squash" if ghstack else config.merge.method
    method = asked or next(iter(allowed), "merge")
    if rules.signatures and own_pr and not asked and "squash" in allowed:
        method = "squash"  # the App's commits are not signed, and GitHub's squash of them is
    reasons: list[Reason] = []
    if method not in allowed:
        reasons.append(MethodForbidden(asked, allowed))
    land = config.merge.land
    if land == "auto":
        may_push = rules.app_may_push and not rules.signatures
        land = "push" if (method == "merge" or ghstack) and may_push else "api"
    reasons += signing_faults(rules, method, land, own_pr=own_pr)
    if ghstack == "classic" and land == "api":
        reasons.append(RepositoryFault("ghstack needs push"))
    if land == "push" and not rules.app_may_push:
        reasons.append(RepositoryFault("app may not push"))
    route = Route(method, land, update_first=land == "api" and rules.must_be_current)
    return route, reasons + branch_faults(rules)


def branch_faults(rules: Rules) -> list[Reason]:
    """What keeps the bot from moving this branch in any way."""
    faults = [
        (rules.locked, RepositoryFault("locked")),
        (rules.updates_restricted, RepositoryFault("updates restricted")),
        (rules.merge_queue, RepositoryFault("merge queue")),
        (rules.unreadable, RepositoryFault("protection unreadable")),
        (
            rules.pushers and not rules.pushers.includes_app,
            RepositoryFault("app not among pushers"),
        ),
        (rules.unjudged, UnjudgedRules(rules.unjudged)),
    ]
    return [fault for holds, fault in faults if holds]


def missing_permissions(granted: Mapping[str, str], files: Collection[str]) -> list[Reason]:
    if granted.get("contents") != "write":
        return [RepositoryFault("no contents permission")]
    if granted.get("workflows") != "write" and any(f.startswith(WORKFLOWS + "/") for f in files):
        return [RepositoryFault("no workflows permission")]
    return []


def signing_faults(rules: Rules, method: Method, land: str, *, own_pr: bool) -> list[Reason]:
    """Why a route cannot meet a rule on signed commits. `own_pr` is one that the App opened."""
    faults = [
        (land == "push", RepositoryFault("unsigned push")),
        (method == "rebase", RepositoryFault("unsigned rebase")),
        (
            method == "squash" and rules.signatures_bind_app and not own_pr,
            RepositoryFault("unsigned squash"),
        ),
    ]
    return [fault for holds, fault in faults if holds and rules.signatures]


def judge_signatures(
    pr: PullRequest,
    rules: Rules,
    method: Method,
    commander: User,
    unsigned: Sequence[str],
    *,
    own_pr: bool,
) -> list[Reason]:
    if not rules.signatures:
        return []
    if method == "merge" and unsigned:
        return [UnsignedCommits(tuple(unsigned))]
    is_author = own_pr or (pr.author is not None and pr.author.id == commander.id)
    if method == "squash" and not rules.signatures_bind_app and not is_author:
        return [SquashNeedsAuthor()]  # the App's bypass is not for lending
    return []
