"""Classic branch protection."""

from typing import Annotated

import msgspec
from msgspec import Meta, field

from bot.sandbox import guards
from bot.sandbox.api import Body, Call, route
from bot.sandbox.errors import found, invalid
from bot.sandbox.model import Json
from bot.sandbox.render import accounts

PROTECTION = "~/branches/{branch*}/protection"
SWITCHES = (
    "enforce_admins",
    "required_linear_history",
    "allow_force_pushes",
    "allow_deletions",
    "block_creations",
    "required_conversation_resolution",
    "lock_branch",
    "allow_fork_syncing",
)


class Actors(Body):
    users: list[str] = field(default_factory=list)
    teams: list[str] = field(default_factory=list)
    apps: list[str] = field(default_factory=list)


class Check(Body):
    context: str
    app_id: int | None = None


class Checks(Body):
    strict: bool
    contexts: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)


class Reviews(Body):
    required_approving_review_count: Annotated[int, Meta(ge=0, le=6)] = 1
    dismiss_stale_reviews: bool = False
    require_code_owner_reviews: bool = False
    require_last_push_approval: bool = False
    dismissal_restrictions: Actors | None = None
    bypass_pull_request_allowances: Actors | None = None


class Protection(Body):
    required_status_checks: Checks | None
    enforce_admins: bool | None
    required_pull_request_reviews: Reviews | None
    restrictions: Actors | None
    required_linear_history: bool = False
    allow_force_pushes: bool | None = False
    allow_deletions: bool = False
    block_creations: bool = False
    required_conversation_resolution: bool = False
    lock_branch: bool = False
    allow_fork_syncing: bool = False


def _resolve(call: Call, names: Actors | None) -> Json | None:
    if names is None:
        return None
    world, owner = call.world, call.repo.owner
    if owner.type != "Organization":
        raise invalid(
            "Protection", "Only organization repositories can have users and team restrictions"
        )
    return {
        "users": [found(world.account(login)) for login in names.users],
        "teams": [found(owner.teams.get(slug)) for slug in names.teams],
        "apps": [found(world.apps.get(slug)) for slug in names.apps],
    }


def _actors(call: Call, actors: Json) -> Json:
    return {
        "users": [accounts.user(call.world, user) for user in actors["users"]],
        "teams": [accounts.team(call.world, team) for team in actors["teams"]],
        "apps": [accounts.app(call.world, app) for app in actors["apps"]],
    }


def _last_reporter(call: Call, name: str) -> int | None:
    """A required check that names no App is pinned to the one that last reported it."""
    apps = {app.bot: app.id for app in call.world.apps.values()}
    statuses = (status for history in call.repo.statuses.values() for status in history)
    reports = {it.id: apps.get(it.creator) for it in statuses if it.context.lower() == name.lower()}
    reports |= {it.id: it.suite.app.id for it in call.repo.checks.values() if it.name == name}
    return reports[max(reports)] if reports else None


def _settings(call: Call) -> Json:
    found(call.repo.tip(call.args["branch"]), "Branch not found")
    return found(guards.protection(call.repo, call.args["branch"]), "Branch not protected")


@route(f"GET {PROTECTION}", "administration:read")
def get_protection(call: Call) -> Json:
    settings, url = _settings(call), call.world.api_url + call.path
    shown: Json = {"url": url} | {name: {"enabled": bool(settings[name])} for name in SWITCHES}
    for name in "enforce_admins", "required_signatures":
        shown[name] = {"enabled": bool(settings[name]), "url": f"{url}/{name}"}
    if checks := settings["required_status_checks"]:
        shown["required_status_checks"] = checks | {
            "contexts": [check["context"] for check in checks["checks"]],
            "url": url + "/required_status_checks",
            "contexts_url": url + "/required_status_checks/contexts",
        }
    if reviews := settings["required_pull_request_reviews"]:
        shown["required_pull_request_reviews"] = {"url": url + "/required_pull_request_reviews"} | {
            name: _actors(call, value) if isinstance(value, dict) else value
            for name, value in reviews.items()
            if value is not None
        }
    if allowed := settings["restrictions"]:
        links = {f"{kind}_url": f"{url}/restrictions/{kind}" for kind in allowed}
        shown["restrictions"] = _actors(call, allowed) | links | {"url": url + "/restrictions"}
    return shown


@route(f"PUT {PROTECTION}", "administration:write")
def protect(call: Call, body: Protection) -> Json:
    repo, branch, settings = call.repo, call.args["branch"], msgspec.to_builtins(body)
    found(repo.tip(branch), "Branch not found")
    for kept in "required_signatures", "merge_queue":
        settings[kept] = repo.protections.get(branch, {}).get(kept)
    settings["restrictions"] = _resolve(call, body.restrictions)
    if checks := settings["required_status_checks"]:
        plain = [{"context": context, "app_id": None} for context in checks.pop("contexts")]
        checks["checks"] = [
            each | {"app_id": each["app_id"] or _last_reporter(call, str(each["context"]))}
            for each in checks["checks"] or plain
        ]
    if body.required_pull_request_reviews:
        reviews = settings["required_pull_request_reviews"]
        del reviews["dismissal_restrictions"]
        allowances = body.required_pull_request_reviews.bypass_pull_request_allowances
        reviews["bypass_pull_request_allowances"] = _resolve(call, allowances)
    repo.protections[branch] = settings
    return get_protection(call)


@route(f"DELETE {PROTECTION}", "administration:write", status=204)
def unprotect(call: Call) -> None:
    found(call.repo.protections.pop(call.args["branch"], None), "Branch not protected")


@route(f"POST {PROTECTION}/required_signatures", "administration:write")
@route(f"POST {PROTECTION}/enforce_admins", "administration:write")
def switch_on(call: Call) -> Json:
    _settings(call)[call.path.rpartition("/")[2]] = True
    return {"enabled": True, "url": call.world.api_url + call.path}


@route(f"DELETE {PROTECTION}/required_signatures", "administration:write", status=204)
@route(f"DELETE {PROTECTION}/enforce_admins", "administration:write", status=204)
def switch_off(call: Call) -> None:
    _settings(call)[call.path.rpartition("/")[2]] = False
