"""The commits that GitHub makes itself: merges, squashes, rebases and test merges."""

from dataclasses import replace

from bot.sandbox import button, guards, pushes, rules
from bot.sandbox.errors import ApiError
from bot.sandbox.git.objects import Commit, Signature
from bot.sandbox.model import HEADS, Actor, Move, Pull, Repo
from bot.sandbox.world import World

NOT_MERGEABLE = "Pull Request is not mergeable"


def signed_commit(
    world: World, repo: Repo, tree: str, parents: list[str], author: Signature, message: str
) -> str:
    committer = replace(world.signature(), time=author.time)
    sha = repo.git.write_commit(tree, parents, author, committer, message)
    repo.git.signed.add(sha)
    return sha


def trial_merge(world: World, pull: Pull) -> str | None:
    """The commit at `refs/pull/N/merge`, or None while the pull request conflicts."""
    repo, base = pull.repo, pull.base_tip
    tree = repo.git.merged_tree(base, pull.head)
    if tree is None:
        return None
    author = replace(world.signature(pull.user), time=pull.created_at)
    sha = signed_commit(
        world, repo, tree, [base, pull.head], author, f"Merge {pull.head} into {base}"
    )
    repo.refs[f"refs/pull/{pull.number}/merge"] = sha
    return sha


def _is_being_judged(world: World, pull: Pull) -> bool:
    """Whether the job that works out `mergeable` is still at work since the base last moved."""
    seconds, ref = world.faults.mergeability_seconds, HEADS + pull.base
    moves = (it.time for it in reversed(pull.repo.activity) if it.ref == ref)
    return bool(seconds) and world.clock() < next(moves, -seconds) + seconds


def merge_state(world: World, pull: Pull) -> str:
    """The first look after the base has moved only starts the job."""
    judged_on, pull.judged_on = pull.judged_on or pull.base_sha, pull.base_tip
    lagging = "mergeable" in world.faults.lags or _is_being_judged(world, pull)
    if pull.state != "open" or lagging or judged_on != pull.base_tip:
        return "unknown"
    repo, ref = pull.repo, HEADS + pull.base
    if not repo.git.merged_tree(pull.base_tip, pull.head):
        return "dirty"
    if pull.draft:
        return "draft"
    if any(rules.is_behind(pull, rule) for rule in guards.binding(repo, ref)):
        return "behind"
    if rules.objections(world, Move(repo, ref, pull.base_tip, pull.base_tip, pull), None):
        return "blocked"
    results = [check.conclusion for check in repo.latest_checks(pull.head)]
    results += [status.state for status in repo.latest_statuses(pull.head)]
    return "clean" if set(results) <= set(rules.PASSING) else "unstable"


def replayed(world: World, actor: Actor, repo: Repo, history: list[Commit], tip: str) -> str:
    git, commits = repo.git, [each for each in history if len(each.parents) == 1]
    for commit in commits:
        tree = git.picked_tree(tip, commit)
        if tree is None or len(commits) > 100:
            raise ApiError(405, "This branch can't be rebased")
        if tree != git.commit(tip).tree:
            committer = world.signature(actor.account)
            tip = git.write_commit(tree, [tip], commit.author, committer, commit.message)
    return tip


def _result(
    world: World, actor: Actor, pull: Pull, method: str, title: str | None, text: str | None
) -> str:
    repo, base = pull.repo, pull.base_tip
    tree = repo.git.merged_tree(base, pull.head)
    if tree is None:
        raise ApiError(405, NOT_MERGEABLE)
    if method == "rebase":
        return replayed(world, actor, repo, pull.commits, base)
    subject, body = button.default_message(pull, method)
    parents, author = (
        ([base, pull.head], actor.account) if method == "merge" else ([base], pull.user)
    )
    message = f"{title or subject}\n\n{body if text is None else text}"
    return signed_commit(world, repo, tree, parents, world.signature(author), message)


def merge(
    world: World,
    actor: Actor,
    pull: Pull,
    method: str,
    sha: str | None,
    title: str | None,
    text: str | None,
) -> str:
    repo = pull.repo
    if pull.state != "open" or pull.merge_commit:
        raise ApiError(405, NOT_MERGEABLE)
    if sha not in (None, pull.head):
        raise ApiError(409, "Head branch was modified. Review and try the merge again.")
    if pull.draft:
        raise ApiError(405, "Pull Request is still a draft")
    allowed, name = {
        "merge": (repo.allow_merge_commit, "Merge commits"),
        "squash": (repo.allow_squash_merge, "Squash merges"),
        "rebase": (repo.allow_rebase_merge, "Rebase merges"),
    }[method]
    if not allowed:
        raise ApiError(405, f"{name} are not allowed on this repository.")
    if _is_being_judged(world, pull):
        raise ApiError(405, NOT_MERGEABLE)
    if "base_modified" in world.faults.lags:
        world.faults.lags.remove("base_modified")
        raise ApiError(405, "Base branch was modified. Review and try the merge again.")
    new = _result(world, actor, pull, method, title, text)
    move = Move(repo, HEADS + pull.base, pull.base_tip, new, pull, method)
    if refusal := rules.workflow_refusal(move, actor):
        raise ApiError(403, refusal)
    if method == "squash" and actor.account is not pull.user:
        binding = guards.binding(repo, move.ref, actor, merging=True)
        if any(rule.type == "required_signatures" for rule in binding):
            raise ApiError(
                405, "Only the author may squash onto a branch that requires signatures."
            )
    if against := rules.objections(world, move, actor):
        lead = (
            [] if all(rule.classic for rule, _ in against) else ["Repository rule violations found"]
        )
        raise ApiError(405, "\n\n".join(lead + [reason for _, reason in against]))
    pull.merge_commit = new
    pushes.apply(world, actor.account, move)
    return new


def merge_into(
    world: World, actor: Actor, repo: Repo, branch: str, head: str, text: str
) -> str | None:
    """Merge a commit into a branch. None if they conflict."""
    tip = repo.refs[HEADS + branch]
    tree = repo.git.merged_tree(tip, head)
    if tree is None:
        return None
    sha = signed_commit(world, repo, tree, [tip, head], world.signature(actor.account), text)
    pushes.push(world, actor, repo, HEADS + branch, sha)
    return sha
