"""Pull requests: opening, reading, editing, updating and merging."""

from typing import Literal

from bot.sandbox import issues, merging, pulls
from bot.sandbox.api import Body, Call, route
from bot.sandbox.errors import ApiError, invalid
from bot.sandbox.model import Json, Pull
from bot.sandbox.render import commits
from bot.sandbox.render import issues as render
from bot.sandbox.routes.issues import Text, Title, listed, require_author_or

READ, WRITE = "pull_requests:read", "pull_requests:write"


class NewPull(Body):
    title: Title
    head: str
    base: str
    head_repo: str | None = None
    body: Text | None = None
    draft: bool = False
    maintainer_can_modify: bool = True


class PullEdit(Body):
    title: Title | None = None
    body: Text | None = None
    state: Literal["open", "closed"] | None = None
    base: str | None = None
    maintainer_can_modify: bool | None = None


class Merge(Body):
    sha: str | None = None
    merge_method: Literal["merge", "squash", "rebase"] = "merge"
    commit_title: str | None = None
    commit_message: str | None = None


class BranchUpdate(Body):
    expected_head_sha: str | None = None


def _open_to_maintainers(pull: Pull, wanted: bool) -> None:
    personal_fork = pull.head_repo is not pull.repo and pull.head_repo.owner.type == "User"
    pull.maintainer_can_modify = wanted and personal_fork


@route("GET ~/pulls", READ, query="state head base sort direction")
def list_pulls(call: Call) -> list[Json]:
    owner, _, branch = call.query.get("head", "").partition(":")  # without `owner:` it is ignored
    rows = (
        pull
        for pull in call.repo.pulls
        if call.matches(base=pull.base)
        and (
            not branch
            or (owner.lower(), branch) == (pull.head_repo.owner.login.lower(), pull.branch)
        )
    )
    return [render.listed_pull(call.world, pull) for pull in listed(call, rows)]


@route("POST ~/pulls", WRITE, role="read", status=201)
def create_pull(call: Call, body: NewPull) -> Json:
    world, repo, now = call.world, call.repo, call.world.now()
    source, branch = world.labelled(repo, body.head)
    if not source:
        raise invalid("PullRequest", f"No repository holds {body.head}")
    base_sha, head = pulls.check_proposal(world, repo, body.base, source, branch)
    pull = Pull(
        world.next_id(),
        repo=repo,
        number=len(repo.issues) + 1,
        user=call.user,
        title=body.title,
        body=body.body,
        created_at=now,
        updated_at=now,
        head_repo=source,
        branch=branch,
        head=head,
        base=body.base,
        base_sha=base_sha,
        pusher=source.last_pusher(branch) or call.user,
        draft=body.draft,
    )
    _open_to_maintainers(pull, body.maintainer_can_modify)
    repo.issues[pull.number] = world.keep(pull)
    pulls.publish_head(world, pull)
    issues.changed(world, call.user, pull, "opened")
    return render.pull(world, pull)


@route("GET ~/pulls/{number}", READ)
def get_pull(call: Call) -> Json:
    world, pull = call.world, call.pull
    shown, state = render.pull(world, pull), merging.merge_state(world, pull)
    if state == "unknown":
        return shown
    trial = merging.trial_merge(world, pull)
    return shown | {"mergeable": bool(trial), "mergeable_state": state, "merge_commit_sha": trial}


@route("PATCH ~/pulls/{number}", WRITE, role="read")
def edit_pull(call: Call, body: PullEdit) -> Json:
    world, pull = call.world, call.pull
    require_author_or(call, pull, "write")
    if body.base and body.base != pull.base:
        if pull.state == "closed":
            raise invalid("PullRequest", "Cannot change the base branch of a closed pull request.")
        if pull.stack:
            locked = "Cannot change the base branch because the pull request is part of a stack."
            raise invalid("PullRequest", locked)
        pulls.check_proposal(world, pull.repo, body.base, pull.head_repo, pull.branch)
        pulls.retarget(world, call.user, pull, body.base)
    pulls.set_state(world, call.user, pull, body.state)
    issues.edit(world, call.user, pull, title=body.title, body=body.body)
    if body.maintainer_can_modify is not None:
        _open_to_maintainers(pull, body.maintainer_can_modify)
    return render.pull(world, pull)


@route("GET ~/pulls/{number}/files", READ)
def list_files(call: Call) -> list[Json]:
    return call.page(render.pull_files(call.world, call.pull)[:3000])


@route("GET ~/pulls/{number}/commits", READ)
def list_commits(call: Call) -> list[Json]:
    return [
        commits.commit(call.world, call.repo, it.sha) for it in call.page(call.pull.commits[:250])
    ]


@route("GET ~/pulls/{number}/merge", READ, status=204)
def check_merged(call: Call) -> None:
    if not call.pull.merged:
        raise ApiError(404, "Not Found")


@route("PUT ~/pulls/{number}/merge", "contents:write")
def merge(call: Call, body: Merge) -> Json:
    if call.pull.stack:
        raise ApiError(403, "Merging stacked PRs via this endpoint is not supported.")
    sha = merging.merge(
        call.world,
        call.actor,
        call.pull,
        body.merge_method,
        body.sha,
        body.commit_title,
        body.commit_message,
    )
    return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}


@route("PUT ~/pulls/{number}/update-branch", WRITE, role="read", status=202)
def update_branch(call: Call, body: BranchUpdate) -> Json:
    world, pull = call.world, call.pull
    if pull.state == "closed":
        raise ApiError(422, "The pull request is closed.")
    if body.expected_head_sha not in (None, pull.head):
        raise ApiError(422, "expected head sha didn't match current head ref.")
    if pull.repo.git.contains(pull.head, pull.base_tip):
        raise ApiError(422, "There are no new commits on the base branch.")
    message = f"Merge branch '{pull.base}' into {pull.branch}"
    if not merging.merge_into(
        world, call.actor, pull.head_repo, pull.branch, pull.base_tip, message
    ):
        raise ApiError(422, "merge conflict between base and head")
    return {"message": "Updating pull request branch.", "url": render.page(world, pull)}
