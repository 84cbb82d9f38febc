"""Users, collaborators and teams. Invitations count as accepted at once."""

from typing import Literal

from bot.sandbox.api import Body, Call, route
from bot.sandbox.errors import ApiError, found, invalid
from bot.sandbox.model import Account, Json, Team
from bot.sandbox.render import accounts

ROLE_OF = {
    "pull": "read",
    "triage": "triage",
    "push": "write",
    "maintain": "maintain",
    "admin": "admin",
}
TEAM = "/orgs/{org}/teams/{slug}"


class Grant(Body):
    permission: Literal["pull", "triage", "push", "maintain", "admin"] = "push"


class NewTeam(Body):
    name: str
    description: str | None = None
    privacy: Literal["secret", "closed"] | None = None
    parent_team_id: int | None = None
    maintainers: list[str] | None = None


class Membership(Body):
    role: Literal["member", "maintainer"] = "member"


def _named(call: Call) -> Account:
    return found(call.world.account(call.args["login"]))


@route("GET /user", "metadata:read")
def get_self(call: Call) -> Json:
    if call.actor.app:
        raise ApiError(403, "Resource not accessible by integration")
    return accounts.profile(call.world, call.user)


@route("GET /users/{login}", None)
def get_user(call: Call) -> Json:
    return accounts.profile(call.world, _named(call))


def _collaborator(call: Call, user: Account) -> Json:
    rights = {name: call.repo.lets(user, role) for name, role in ROLE_OF.items()}
    return accounts.user(call.world, user) | {
        "role_name": call.repo.role(user),
        "permissions": rights,
    }


@route("GET ~/collaborators", "metadata:read", role="write")
def list_collaborators(call: Call) -> list[Json]:
    repo, everyone = call.repo, call.world.accounts.values()
    users = (
        u for u in everyone if u.type == "User" and (u in repo.grants or repo.lets(u, "triage"))
    )
    return [_collaborator(call, user) for user in call.page(users)]


@route("GET ~/collaborators/{login}/permission", "metadata:read", role="write")
def get_permission(call: Call) -> Json:
    user = _collaborator(call, _named(call))
    role = user["role_name"]
    permission = {"maintain": "write", "triage": "read"}.get(role, role)
    return {"permission": permission, "role_name": role, "user": user}


@route("PUT ~/collaborators/{login}", "administration:write", status=204)
def add_collaborator(call: Call, body: Grant) -> None:
    call.repo.grants[_named(call)] = ROLE_OF[body.permission]


@route("DELETE ~/collaborators/{login}", "administration:write", status=204)
def remove_collaborator(call: Call) -> None:
    call.repo.grants.pop(_named(call), None)


def _org(call: Call, managing: bool = False) -> Account:
    org, installation = found(call.world.account(call.args["org"])), call.actor.installation
    if not (installation.account is org if installation else call.user in org.members):
        raise ApiError(404, "Not Found")
    if managing and not installation and org.members[call.user] != "admin":
        raise ApiError(403, "You must be an organization owner to do that.")
    return org


def _team(call: Call, managing: bool = False) -> Team:
    return found(_org(call, managing).teams.get(call.args["slug"].lower()))


@route("POST /orgs/{org}/teams", "members:write", status=201)
def create_team(call: Call, body: NewTeam) -> Json:
    org, slug = _org(call, managing=True), "-".join(body.name.lower().split())
    if slug in org.teams:
        raise invalid("Team", "Name must be unique for this org")
    parent = next((team for team in org.teams.values() if team.id == body.parent_team_id), None)
    members = {found(call.world.account(login)) for login in body.maintainers or ()}
    team = call.world.add_team(org, slug, parent)
    team.members = members
    return accounts.full_team(call.world, team)


@route("GET /orgs/{org}/teams", "members:read")
def list_teams(call: Call) -> list[Json]:
    return [accounts.team(call.world, team) for team in call.page(_org(call).teams.values())]


@route(f"GET {TEAM}", "members:read")
def get_team(call: Call) -> Json:
    return accounts.full_team(call.world, _team(call))


@route(f"DELETE {TEAM}", "members:write", status=204)
def delete_team(call: Call) -> None:
    team = _team(call, managing=True)
    team.members.clear()
    del team.org.teams[team.slug]


@route(f"GET {TEAM}/members", "members:read")
def list_members(call: Call) -> list[Json]:
    members = filter(_team(call).includes, call.world.accounts.values())
    return [accounts.user(call.world, user) for user in call.page(members)]


@route(f"GET {TEAM}/memberships/{{login}}", "members:read")
def get_membership(call: Call) -> Json:
    if not _team(call).includes(_named(call)):
        raise ApiError(404, "Not Found")
    return {"role": "member", "state": "active", "url": call.world.api_url + call.path}


@route(f"PUT {TEAM}/memberships/{{login}}", "members:write")
def add_member(call: Call, body: Membership) -> Json:
    team, user = _team(call, managing=True), _named(call)
    team.members.add(user)
    team.org.members.setdefault(user, "member")
    return get_membership(call) | {"role": body.role}


@route(f"DELETE {TEAM}/memberships/{{login}}", "members:write", status=204)
def remove_member(call: Call) -> None:
    _team(call, managing=True).members.discard(_named(call))


@route(f"PUT {TEAM}/repos/{{owner}}/{{repo}}", "administration:write", status=204)
def grant_team(call: Call, body: Grant) -> None:
    call.repo.grants[_team(call)] = ROLE_OF[body.permission]
