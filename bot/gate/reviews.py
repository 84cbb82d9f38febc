"""Whether a pull request has the reviews that its branch's rules ask for."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from bot.facts import PullRequest, Review, Rules, User
from bot.gate.reasons import (
    ChangesRequested,
    GitHubRefused,
    GitHubWantsReview,
    LastPushUnapproved,
    OwnersMissing,
    Reason,
    TooFewApprovals,
    TwinBlocked,
    UnresolvedThreads,
)

Membership = tuple[str, int]  # a lower-case `org/team`, and a user's id
COPILOT = ("copilot-swe-agent[bot]", "copilot[bot]")


def latest_reviews(pr: PullRequest, state: str) -> list[Review]:
    """Each writer's last review that was more than a comment, if it is in this state."""
    last = {
        review.author.id: review
        for review in sorted(pr.reviews, key=lambda review: (review.at, review.id))
        if review.author and review.by_writer and review.state != "COMMENTED"
    }
    author_id = pr.author and pr.author.id
    return [review for who, review in last.items() if review.state == state and who != author_id]


def reviewers(reviews: Sequence[Review]) -> list[User]:
    return [review.author for review in reviews if review.author]


def covers_user(name: str, user: User, memberships: Collection[Membership]) -> bool:
    """Whether a login or an `org/team`, with or without its `@`, covers the user."""
    name = name.removeprefix("@").lower()
    return name == user.login.lower() or (name, user.id) in memberships


def judge_reviews(
    pr: PullRequest,
    rules: Rules,
    owners: Mapping[str, tuple[str, ...]],
    memberships: Collection[Membership],
    last_push_approved: bool,
    trunk: str,
) -> list[Reason]:
    approvers = reviewers(latest_reviews(pr, "APPROVED"))
    reasons: list[Reason] = []
    if objectors := reviewers(latest_reviews(pr, "CHANGES_REQUESTED")):
        reasons.append(ChangesRequested(tuple(user.login for user in objectors)))
    elif _has_hidden_objector(pr):
        reasons.append(GitHubRefused("show me who requested changes", "no data"))
    if pr.blocked_twins:
        reasons.append(TwinBlocked(pr.blocked_twins))
    if len(approvers) < rules.approvals:
        reasons.append(TooFewApprovals(len(approvers), rules.approvals))
    elif rules.last_push_approval and not last_push_approved:
        reasons.append(LastPushUnapproved())
    silent = {
        names
        for names in set(owners.values())
        if names and not any(covers_user(n, user, memberships) for n in names for user in approvers)
    }
    # GitHub also knows e-mail addresses and lapsed rights. Its word will do where it enforces it.
    if silent and not (pr.approved_by_github and not rules.owners_bypassed):
        files = tuple(path for path, names in owners.items() if names in silent)
        reasons.append(OwnersMissing(files, tuple(sorted({n for names in silent for n in names}))))
    if not reasons and _github_wants_more(pr, rules, len(approvers), trunk):
        reasons.append(GitHubWantsReview())
    if rules.resolved_threads and pr.unresolved_threads is None:
        reasons.append(GitHubRefused("show me the PR's review conversations", "no data"))
    elif rules.resolved_threads and pr.unresolved_threads:
        reasons.append(UnresolvedThreads(pr.unresolved_threads))
    return reasons


def _has_hidden_objector(pr: PullRequest) -> bool:
    """Whether a request for changes by a hidden author may stand. Only GitHub can tell."""
    hidden = (review for review in pr.reviews if review.by_writer and not review.author)
    return not pr.approved_by_github and any(it.state == "CHANGES_REQUESTED" for it in hidden)


def _github_wants_more(pr: PullRequest, rules: Rules, approvals: int, trunk: str) -> bool:
    """Whether GitHub wants more approvals than the bot's count shows. Its verdict wins."""
    if pr.base == trunk and (pr.held_by_github or pr.approved_by_github):
        return pr.held_by_github
    # It has none for a PR up a stack. On Copilot's, any one approval may be the requester's.
    by_copilot = pr.author is not None and pr.author.login.lower() in COPILOT
    needs_extra = by_copilot or (rules.extra_approval_bypassed and pr.unattributed)
    return needs_extra and approvals == rules.approvals > 0
