"""The life of a pull request up to its merge."""

from bot.sandbox import events, guards, issues
from bot.sandbox.errors import invalid
from bot.sandbox.git.objects import ZERO
from bot.sandbox.model import HEADS, Account, Issue, Move, Pull, Repo, Review, TimelineEvent
from bot.sandbox.world import World


def open_from(world: World, repo: Repo, branch: str | None = None) -> list[Pull]:
    return [
        pull
        for home in world.network(repo)
        for pull in home.open_pulls
        if pull.head_repo is repo and branch in (None, pull.branch)
    ]


def check_proposal(
    world: World, repo: Repo, base: str, source: Repo, branch: str
) -> tuple[str, str]:
    """The tips of the base and the head, if a pull request between them may be opened."""
    base_sha, head = repo.tip(base), source.tip(branch)
    if not base_sha or not head:
        raise invalid("PullRequest", f"The branch {branch if base_sha else base} does not exist")
    if any((pull.repo, pull.base) == (repo, base) for pull in open_from(world, source, branch)):
        label = f"{source.owner.login}:{branch}"
        raise invalid("PullRequest", f"A pull request already exists for {label}.")
    if repo.git.contains(base_sha, head):
        raise invalid("PullRequest", f"No commits between {base} and {branch}")
    if not repo.git.merge_base(head, base_sha):
        raise invalid("PullRequest", f"The {branch} branch has no history in common with {base}")
    return base_sha, head


def publish_head(world: World, pull: Pull) -> None:
    world.faults.unless_lagging(
        "pull_ref", lambda: pull.repo.refs.update({f"refs/pull/{pull.number}/head": pull.head})
    )


def synchronize(world: World, user: Account, pull: Pull, move: Move) -> None:
    before = _reviewed(pull)
    pull.head, pull.pusher, pull.base_sha = move.new, user, pull.base_tip
    if move.forced or move.old == ZERO:
        event = TimelineEvent("HeadRefForcePushedEvent", user, world.now(), move.old, move.new)
        pull.timeline.append(event)
    publish_head(world, pull)
    issues.changed(world, user, pull, "synchronize", before=move.old, after=move.new)
    _dismiss_stale(world, user, pull, before)


def note_base_rewrite(world: World, user: Account, move: Move) -> None:
    event = TimelineEvent("BaseRefForcePushedEvent", user, world.now(), move.old, move.new)
    for pull in move.repo.open_pulls:
        if HEADS + pull.base == move.ref:
            pull.timeline.append(event)


def retarget(
    world: World, user: Account, pull: Pull, base: str, kind: str = "BaseRefChangedEvent"
) -> None:
    before = _reviewed(pull)
    changes = {"base": {"ref": {"from": pull.base}, "sha": {"from": pull.base_sha}}}
    pull.timeline.append(TimelineEvent(kind, user, world.now(), pull.base, base))
    pull.base = base
    pull.base_sha = pull.base_tip
    issues.changed(world, user, pull, "edited", changes=changes)
    _dismiss_stale(world, user, pull, before)


def _reviewed(pull: Pull) -> object:
    """What an approval covers: the merge base and the difference from it."""
    git = pull.repo.git
    return git.merge_base(pull.head, pull.base_tip), git.commit(pull.head).tree


def _dismiss_stale(world: World, user: Account, pull: Pull, before: object) -> None:
    rules = guards.binding(pull.repo, HEADS + pull.base)
    strict = any(rule.parameters.get("dismiss_stale_reviews_on_push") for rule in rules)
    if strict and _reviewed(pull) != before:
        for review in pull.reviews:
            if review.state == "APPROVED":
                dismiss(world, user, pull, review)


def dismiss(world: World, user: Account, pull: Pull, review: Review) -> None:
    review.state, pull.updated_at = "DISMISSED", world.now()
    events.review(world, user, pull, review, "dismissed")


def set_state(world: World, user: Account, issue: Issue, state: str | None) -> None:
    if state == "closed":
        issues.close(world, user, issue)
    elif state == "open" and issue.state == "closed":
        if isinstance(issue, Pull):
            if issue.merged:
                raise invalid("PullRequest", "state cannot be changed. It has been merged.")
            tips = check_proposal(world, issue.repo, issue.base, issue.head_repo, issue.branch)
            issue.base_sha, issue.head = tips
            publish_head(world, issue)
            issue.timeline.append(TimelineEvent("ReopenedEvent", user, world.now(), "", ""))
        issue.closed_at = None
        issues.changed(world, user, issue, "reopened")


def set_draft(world: World, user: Account, pull: Pull, draft: bool) -> None:
    if pull.draft != draft:
        pull.draft = draft
        issues.changed(world, user, pull, "converted_to_draft" if draft else "ready_for_review")
