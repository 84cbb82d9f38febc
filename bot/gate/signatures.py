"""What a branch that requires signed commits lets land.

The bot holds no key. GitHub signs the merge or squash commit that its merge API makes, and
nothing else.
"""

from __future__ import annotations

from collections.abc import Sequence

from bot.facts import Method, PullRequest, Rules, User
from bot.gate.reasons import Reason, RepositoryFault, SquashNeedsAuthor, UnsignedCommits


def signing_faults(rules: Rules, method: Method, land: str, *, own_pr: bool) -> list[Reason]:
    """What stands against a route, whoever asks. `own_pr` is one that the App opened."""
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
