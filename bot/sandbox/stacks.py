"""GitHub's own stacks, and the asynchronous merge that they need."""

from itertools import pairwise

from bot.sandbox import merging, pulls, pushes
from bot.sandbox.errors import ApiError, invalid
from bot.sandbox.model import HEADS, Actor, AsyncMerge, Move, Pull, Repo
from bot.sandbox.world import World


def stackable(repo: Repo, numbers: list[int], onto: list[Pull]) -> list[Pull]:
    """The pull requests with these numbers, if they can go on top of the others."""
    free = {it.number: it for it in repo.open_pulls if it.head_repo is repo and not it.stack}
    if len(free.keys() & numbers) < len(numbers):
        raise invalid("PullRequestStack", "Each must be open, in no stack, and not from a fork.")
    added = [free[number] for number in numbers]
    if any(upper.base != lower.branch for lower, upper in pairwise(onto[-1:] + added)):
        raise invalid("PullRequestStack", "Each base must be the head of the pull request below.")
    return added


def run_merge(world: World, actor: Actor, pull: Pull, job: AsyncMerge) -> None:
    try:
        sha = _merge_with_those_below(world, actor, pull, job)
    except ApiError as refusal:
        job.result = {"status": "failed", "details": {"message": refusal.message}}
    else:
        job.result = merged(sha)


def merged(sha: str | None) -> dict[str, object]:
    return {"status": "merged", "details": {"message": "Pull request was merged.", "sha": sha}}


def _merge_with_those_below(world: World, actor: Actor, pull: Pull, job: AsyncMerge) -> str:
    if pull.head != job.head:
        raise ApiError(409, "Head branch was modified. Review and try the merge again.")
    if not pull.stack:
        return merging.merge(world, actor, pull, job.method, None, job.title, job.text)
    unmerged = [each for each in pull.stack.pulls if not each.merged]
    *below, _ = group = unmerged[: unmerged.index(pull) + 1]
    if not all(pull.repo.git.contains(each.head, each.base_tip) for each in group):
        raise ApiError(405, "The stack must be rebased before it can be merged.")
    for each in group:
        words = (None, None) if each in below else (job.title, job.text)
        sha = merging.merge(world, actor, each, job.method, None, *words)
        above = unmerged[unmerged.index(each) + 1 :]
        _restack(world, actor, each, [it for it in above if it.state == "open"])
    return sha


def _restack(world: World, actor: Actor, landed: Pull, above: list[Pull]) -> None:
    """Rebase what is left, as far as it goes without conflict, and point it at the trunk."""
    repo, old, new = landed.repo, landed.head, landed.merge_commit or ""
    if above and above[0].base != landed.base:
        pulls.retarget(
            world, actor.account, above[0], landed.base, "AutomaticBaseChangeSucceededEvent"
        )
    for pull in above:
        try:
            new = merging.replayed(world, actor, repo, repo.git.commits(pull.head, [old]), new)
        except ApiError:
            return
        old = pull.head
        pushes.apply(world, actor.account, Move(repo, HEADS + pull.branch, old, new))
