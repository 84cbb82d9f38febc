"""Moving refs: the one door for pushes, API writes and merges, and all that follows from them."""

import re

from bot.sandbox import auth, checks, events, issues, pulls, rules
from bot.sandbox.errors import ApiError
from bot.sandbox.git.objects import ZERO
from bot.sandbox.model import HEADS, Account, Activity, Actor, Move, Pull, Repo
from bot.sandbox.world import World

BAD_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[./]$")


class PushRefused(ApiError):
    """`reason` is git's one-line verdict, and `detail` what the remote prints."""

    def __init__(self, reason: str, detail: str = "", status: int = 422) -> None:
        super().__init__(status, detail or reason)
        self.reason = reason
        self.detail = detail


def may_push(world: World, actor: Actor, repo: Repo, ref: str | None = None) -> bool:
    """To a ref or, given none, to any. A fork's branch may be open to upstream's maintainers."""

    def writes(target: Repo) -> bool:
        if actor.app:
            return auth.installed_on(actor, target) and actor.holds("contents", "write")
        return target.lets(actor.account, "write")

    return not repo.archived and (
        writes(repo)
        or any(
            pull.maintainer_can_modify and ref in (None, HEADS + pull.branch) and writes(pull.repo)
            for pull in pulls.open_from(world, repo)
        )
    )


def check(world: World, actor: Actor, move: Move) -> None:
    repo, ref = move.repo, move.ref
    if not may_push(world, actor, repo, ref):
        raise PushRefused("permission denied", status=403)
    if ref.startswith("refs/pull/"):
        raise PushRefused("deny updating a hidden ref")
    if not re.match(r"refs/[^/]+/", ref) or BAD_REF.search(ref):
        raise PushRefused("funny refname")
    if (current := repo.refs.get(ref, ZERO)) != move.old:
        raise PushRefused(f"cannot lock ref '{ref}': is at {current} but expected {move.old}")
    if move.new == ZERO:
        if ref == HEADS + repo.default_branch:
            raise PushRefused(f"refusing to delete the current branch: {ref}")
    else:
        kind = repo.git.kind(move.new)
        if kind is None or (ref.startswith(HEADS) and kind != "commit"):
            raise PushRefused("missing necessary objects", "Object does not exist")
        for other in repo.refs if move.old == ZERO else ():
            if other.startswith(ref + "/") or ref.startswith(other + "/"):
                raise PushRefused(
                    f"cannot lock ref '{ref}': '{other}' exists; cannot create '{ref}'"
                )
    if refusal := rules.workflow_refusal(move, actor):
        raise PushRefused(refusal, status=403)
    if against := rules.objections(world, move, actor):
        listed = "\n".join(f"- {text}" for _, text in against)
        if all(rule.classic for rule, _ in against):
            detail = f"GH006: Protected branch update failed for {ref}.\n\n{listed}"
            raise PushRefused("protected branch hook declined", detail)
        detail = f"GH013: Repository rule violations found for {ref}.\n\n{listed}"
        raise PushRefused("push declined due to repository rule violations", detail)


def push(world: World, actor: Actor, repo: Repo, ref: str, new: str) -> None:
    move = Move(repo, ref, repo.refs.get(ref, ZERO), new)
    check(world, actor, move)
    apply(world, actor.account, move)


def apply(world: World, user: Account, move: Move) -> None:
    repo, ref = move.repo, move.ref
    if move.old == move.new:
        _notice_merges(world, user, move)  # a rebase can leave nothing to add
        return
    commits = move.commits
    if move.new == ZERO:
        del repo.refs[ref]
    else:
        repo.refs[ref] = move.new
    repo.pushed_at = world.now()
    if move.old == ZERO and "new_ref" in world.faults.lags:
        world.faults.unseen_refs.add((repo.id, ref))
    events.push(world, user, move, commits)
    if not ref.startswith(HEADS):
        return
    branch = ref.removeprefix(HEADS)
    activity = Activity(world.next_id(), ref, move.old, move.new, _kind(move), user, world.now())
    repo.activity.append(activity)
    if "activity" in world.faults.lags:
        world.faults.unseen_activity.add(activity.id)
    if move.new == ZERO:
        based = [pull for pull in repo.open_pulls if pull.base == branch]
        for pull in based + pulls.open_from(world, repo, branch):
            issues.close(world, user, pull)
        return
    if move.forced:
        pulls.note_base_rewrite(world, user, move)
    checks.open_suites(world, user, repo, move.new, branch)
    world.ci.on_push(user, move, commits)
    for pull in pulls.open_from(world, repo, branch):
        pulls.synchronize(world, user, pull, move)
    world.faults.unless_lagging("pull_open", lambda: _notice_merges(world, user, move))
    if branch == repo.default_branch:
        for commit in commits:
            issues.close_from(world, user, repo, issues.mentioned(world, repo, commit.message))


def _kind(move: Move) -> str:
    if ZERO in (move.old, move.new):
        return "branch_creation" if move.old == ZERO else "branch_deletion"
    return "pr_merge" if move.pull else "force_push" if move.forced else "push"


def _notice_merges(world: World, user: Account, move: Move) -> None:
    git = move.repo.git
    if move.pull and move.pull.state == "open":
        _merged(world, user, move.pull, move.old, move.new)
    for pull in move.repo.open_pulls:
        based_here = HEADS + pull.base == move.ref and move.old != ZERO
        if (
            based_here
            and git.contains(move.new, pull.head)
            and not git.contains(move.old, pull.head)
        ):
            joins = (each.sha for each in move.commits if pull.head in each.parents[1:])
            _merged(world, user, pull, move.old, next(joins, pull.head))


def _merged(world: World, user: Account, pull: Pull, base: str, commit: str) -> None:
    repo = pull.repo
    pull.merged_by, pull.merge_commit, pull.base_sha = user, commit, base
    issues.close(world, user, pull)
    issues.close_from(world, user, repo, issues.resolved_by(world, pull))
    removal = Move(repo, HEADS + pull.branch, pull.head, ZERO)
    if (
        repo.delete_branch_on_merge
        and pull.head_repo is repo
        and pull.branch != repo.default_branch
        and repo.tip(pull.branch) == pull.head
        and not pulls.open_from(world, repo, pull.branch)
        and not rules.objections(world, removal, None)
    ):
        for above in repo.open_pulls:
            if above.base == pull.branch:
                pulls.retarget(world, user, above, pull.base, "AutomaticBaseChangeSucceededEvent")
        apply(world, user, removal)
