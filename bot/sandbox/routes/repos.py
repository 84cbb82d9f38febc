"""Repositories: creating, settings, forks, transfers and the activity log."""

from typing import Annotated, Literal

from msgspec import Meta

from bot.sandbox import codeowners, events, lifecycle
from bot.sandbox.api import Body, Call, route
from bot.sandbox.errors import ApiError, found, invalid
from bot.sandbox.model import HEADS, Account, Json, Repo
from bot.sandbox.render import accounts, repos
from bot.sandbox.routes.people import ROLE_OF
from bot.sandbox.world import iso

Name = Annotated[str, Meta(pattern=r"^[\w.-]{1,100}\Z")]
METHODS = "allow_merge_commit", "allow_squash_merge", "allow_rebase_merge"


class NewRepository(Body):
    name: Name
    description: str | None = None
    private: bool = False
    auto_init: bool = False


class Settings(Body):
    name: Name | None = None
    description: str | None = None
    private: bool | None = None
    visibility: Literal["public", "private"] | None = None
    archived: bool | None = None
    default_branch: str | None = None
    allow_merge_commit: bool | None = None
    allow_squash_merge: bool | None = None
    allow_rebase_merge: bool | None = None
    allow_auto_merge: bool | None = None
    allow_update_branch: bool | None = None
    delete_branch_on_merge: bool | None = None
    merge_commit_title: Literal["MERGE_MESSAGE", "PR_TITLE"] | None = None
    merge_commit_message: Literal["PR_TITLE", "PR_BODY", "BLANK"] | None = None
    squash_merge_commit_title: Literal["COMMIT_OR_PR_TITLE", "PR_TITLE"] | None = None
    squash_merge_commit_message: Literal["COMMIT_MESSAGES", "PR_BODY", "BLANK"] | None = None


class Fork(Body):
    name: Name | None = None
    organization: str | None = None
    default_branch_only: bool = False


class Transfer(Body):
    new_owner: str


def _full(call: Call, repo: Repo) -> Json:
    shown = repos.repository(call.world, repo)
    shown["permissions"] = {name: repo.lets(call.user, role) for name, role in ROLE_OF.items()}
    if repo.parent:
        shown["parent"] = repos.repository(call.world, repo.parent)
    return shown


def _home(call: Call, login: str | None) -> Account:
    """The account that is to own a new repository."""
    owner = found(call.world.account(login)) if login else call.user
    if owner.type == "Bot" or not (owner is call.user or call.user in owner.members):
        raise ApiError(403, f"You cannot create repositories in {owner.login}.")
    return owner


@route("POST /user/repos", "administration:write", status=201)
@route("POST /orgs/{org}/repos", "administration:write", status=201)
def create_repository(call: Call, body: NewRepository) -> Json:
    owner = _home(call, call.args.get("org"))
    repo = lifecycle.create(call.world, owner, body.name, body.private, body.auto_init)
    repo.description, repo.grants[call.user] = body.description, "admin"
    return _full(call, repo)


@route("GET ~", "metadata:read")
def get_repository(call: Call) -> Json:
    return _full(call, call.repo)


@route("PATCH ~", "administration:write")
def edit_repository(call: Call, body: Settings) -> Json:
    world, repo, given = call.world, call.repo, body.given()
    if visibility := given.pop("visibility", None):
        given["private"] = visibility == "private"
    if not any(given.get(name, getattr(repo, name)) for name in METHODS):
        raise invalid("Repository", "Sorry, you need to allow at least one merge strategy.")
    if body.default_branch and not repo.tip(body.default_branch):
        raise invalid("Repository", f"The branch {body.default_branch} was not found.")
    if (name := given.pop("name", repo.name)) != repo.name:
        lifecycle.rename(world, call.user, repo, name)
    for key, value in given.items():
        if value == (old := getattr(repo, key)):
            continue
        setattr(repo, key, value)
        if key == "private":
            events.repository(world, call.user, repo, "privatized" if value else "publicized")
        elif key == "archived":
            events.repository(world, call.user, repo, "archived" if value else "unarchived")
        elif key in ("default_branch", "description"):
            events.repository(world, call.user, repo, "edited", changes={key: {"from": old}})
    return _full(call, repo)


@route("DELETE ~", "administration:write", status=204)
def delete_repository(call: Call) -> None:
    lifecycle.delete(call.world, call.user, call.repo)


@route("POST ~/transfer", "administration:write", status=202)
def transfer_repository(call: Call, body: Transfer) -> Json:
    lifecycle.transfer(call.world, call.user, call.repo, found(call.world.account(body.new_owner)))
    return _full(call, call.repo)


@route("POST ~/forks", "administration:write", role="read", status=202)
def create_fork(call: Call, body: Fork) -> Json:
    world, parent, owner = call.world, call.repo, _home(call, body.organization)
    if existing := next((each for each in world.network(parent) if each.owner is owner), None):
        return _full(call, existing)
    lifecycle.claim_name(world, owner, body.name or parent.name)
    fork = world.add_repo(owner, body.name or parent.name, parent)
    fork.private, fork.default_branch = parent.private, parent.default_branch
    fork.refs = {
        HEADS + name: sha
        for name, sha in parent.branches.items()
        if name == parent.default_branch or not body.default_branch_only
    }
    return _full(call, fork)


@route("GET ~/forks", "metadata:read")
def list_forks(call: Call) -> list[Json]:
    forks = (each for each in call.world.repos.values() if each.parent is call.repo)
    return [repos.repository(call.world, fork) for fork in call.page(forks)]


@route("GET ~/codeowners/errors", "contents:read", query="ref")
def list_owner_errors(call: Call) -> Json:
    commit = found(call.repo.resolve(call.query.get("ref", "HEAD")))
    return {"errors": codeowners.errors(call.repo, commit, call.world.accounts.values())}


@route("GET ~/activity", "contents:read", query="ref actor activity_type direction after")
def list_activity(call: Call) -> list[Json]:
    ref = call.query.get("ref")
    rows = [
        each
        for each in call.repo.activity
        if ref in (None, each.ref, each.ref.removeprefix(HEADS))
        and each.id not in call.world.faults.unseen_activity
        and call.matches(actor=each.actor.login, activity_type=each.type)
    ]
    return [
        {
            **accounts.ids(each),
            "ref": each.ref,
            "before": each.before,
            "after": each.after,
            "activity_type": each.type,
            "timestamp": iso(each.time),
            "actor": None if each.actor.deleted else accounts.user(call.world, each.actor),
        }
        for each in call.page(rows if call.query.get("direction") == "asc" else rows[::-1], "after")
    ]
