"""The App itself: installations, their tokens, and the log of webhook deliveries."""

from bot.sandbox import auth
from bot.sandbox.api import Body, Call, route
from bot.sandbox.errors import NOT_ACCESSIBLE, ApiError, found
from bot.sandbox.events import subscribed
from bot.sandbox.model import Actor, Installation, Json
from bot.sandbox.render import accounts, repos
from bot.sandbox.webhooks import Delivery
from bot.sandbox.world import iso


class TokenRequest(Body):
    permissions: dict[str, str] | None = None
    repositories: list[str] | None = None
    repository_ids: list[int] | None = None


def _installations(call: Call) -> dict[int, Installation]:
    return {key: it for key, it in call.world.installations.items() if it.app is call.actor.app}


@route("GET /app", "jwt")
def get_own_app(call: Call) -> Json:
    shown = accounts.app(call.world, call.world.app, subscribed(call.world))
    return shown | {"installations_count": len(_installations(call))}


@route("GET /apps/{slug}", None)
def get_app(call: Call) -> Json:
    app = found(call.world.apps.get(call.args["slug"]))
    if not app.is_seen_by(call.actor):
        raise ApiError(403, NOT_ACCESSIBLE) if call.actor.app else ApiError(404, "Not Found")
    return accounts.app(call.world, app)


@route("GET /app/installations", "jwt")
def list_installations(call: Call) -> list[Json]:
    rows = call.page(_installations(call).values())
    return [accounts.installation(call.world, each, subscribed(call.world)) for each in rows]


@route("GET /app/installations/{id}", "jwt")
def get_installation(call: Call) -> Json:
    installation = found(_installations(call).get(call.id))
    return accounts.installation(call.world, installation, subscribed(call.world))


@route("GET ~/installation", "jwt")
def get_repository_installation(call: Call) -> Json:
    installation = found(call.world.installation(call.world.app, call.repo))
    return accounts.installation(call.world, installation, subscribed(call.world))


@route("POST /app/installations/{id}/access_tokens", "jwt", status=201)
def create_token(call: Call, body: TokenRequest) -> Json:
    world, installation = call.world, found(_installations(call).get(call.id))
    if installation.suspended_at:
        raise ApiError(403, "This installation has been suspended")
    actor = Actor(world.app.bot, world.app, installation, dict(installation.permissions))
    actor.expires_at = world.now() + 3600
    if body.permissions:
        if not all(actor.holds(name, level) for name, level in body.permissions.items()):
            raise ApiError(422, "The permissions requested are not granted to this installation.")
        actor.permissions = body.permissions | {"metadata": "read"}
    if wanted := {*(body.repositories or ()), *(body.repository_ids or ())}:
        actor.only = [repo for repo in installation.repos if {repo.name, repo.id} & wanted]
        if len(actor.only) < len(wanted):
            raise ApiError(422, "There is at least one repository that is not accessible.")
    return {
        "token": world.add_token(actor),
        "expires_at": iso(actor.expires_at),
        "permissions": actor.permissions,
        "repository_selection": "selected",
    }


@route("GET /installation/repositories", "metadata:read")
def list_repositories(call: Call) -> Json:
    if not call.actor.installation:
        raise ApiError(403, "You must authenticate with an installation access token.")
    reached = [
        repo for repo in call.actor.installation.repos if auth.installed_on(call.actor, repo)
    ]
    shown = [repos.repository(call.world, repo) for repo in call.page(reached)]
    return {"total_count": len(reached), "repository_selection": "selected", "repositories": shown}


@route("GET /app/hook/config", "jwt")
def get_hook_config(call: Call) -> Json:
    url = call.world.webhooks.url
    config = {"content_type": "json", "insecure_ssl": "0", "secret": "********"}
    return config | ({"url": url} if url else {})


def _succeeded(delivery: Delivery) -> bool:
    return 200 <= (delivery.status or 0) < 300


def _delivery(it: Delivery) -> Json:
    failure = f"Invalid HTTP Response: {it.status}" if it.status else "failed to connect to host"
    return {
        "id": it.id,
        "guid": it.guid,
        "delivered_at": iso(it.time),
        "redelivery": it.redelivery,
        "duration": 0,
        "status": "OK" if _succeeded(it) else failure,
        "status_code": it.status,
        "event": it.event,
        "action": it.payload.get("action"),
        "installation_id": it.payload.get("installation", {}).get("id"),
        "repository_id": it.payload.get("repository", {}).get("id"),
    }


def _attempted(call: Call) -> dict[int, Delivery]:
    since = call.world.clock() - 3 * 86400
    log = reversed(call.world.webhooks.log)
    return {each.id: each for each in log if each.status is not None and each.time >= since}


@route("GET /app/hook/deliveries", "jwt", query="cursor status")
def list_deliveries(call: Call) -> list[Json]:
    log = _attempted(call).values()
    rows = (it for it in log if call.matches(status="success" if _succeeded(it) else "failure"))
    return [_delivery(each) for each in call.page(rows, "cursor")]


@route("GET /app/hook/deliveries/{id}", "jwt")
def get_delivery(call: Call) -> Json:
    it = found(_attempted(call).get(call.id))
    request = {"headers": {"X-GitHub-Event": it.event}, "payload": it.payload}
    return _delivery(it) | {"request": request, "response": {"headers": {}, "payload": None}}


@route("POST /app/hook/deliveries/{id}/attempts", "jwt", status=202)
def redeliver(call: Call) -> Json:
    call.world.webhooks.redeliver(found(_attempted(call).get(call.id)))
    return {}
