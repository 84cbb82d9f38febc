"""The web pages on which an App is made and installed. The visitor counts as `admin`."""

from collections.abc import Mapping
from urllib.parse import parse_qsl

from aiohttp import web
from jinja2 import Template
from yarl import URL

from bot.sandbox import lifecycle, registration
from bot.sandbox.errors import ApiError, found
from bot.sandbox.model import Account
from bot.sandbox.world import World

PAGE = Template(
    """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{{ title }}</title>
<h1>{{ title }}</h1>
{% if button %}<form method="post">
{% if manifest %}<input type="hidden" name="manifest" value="{{ manifest }}">
<p><label>GitHub App name <input name="name" value="{{ name }}"></label>{% endif %}
{% for repo in repos %}
<p><label><input type="checkbox" name="{{ repo.id }}" checked> {{ repo.full_name }}</label>
{% endfor %}
<p><button>{{ button }}</button></form>{% endif %}
""",
    autoescape=True,
)


def answer(world: World, request: web.BaseRequest, raw: bytes) -> web.Response | None:
    """None if the request is for none of these pages."""
    form = dict(parse_qsl(raw.decode(errors="replace"), keep_blank_values=True))
    match request.method, request.path.split("/")[1:]:
        case "POST", ["settings", "apps", "new"]:
            return _create(world, found(world.account("admin")), request.query, form)
        case "POST", ["organizations", login, "settings", "apps", "new"]:
            org = found(world.account(login))
            owner = found(org if org.type == "Organization" else None)
            return _create(world, owner, request.query, form)
        case "GET" | "POST", ["apps", world.app.slug, "installations", "new"]:
            return _install(world, form if request.method == "POST" else None)
    return None


def _create(
    world: World, owner: Account, query: Mapping[str, str], form: Mapping[str, str]
) -> web.Response:
    manifest = registration.read_manifest(form.get("manifest", ""))
    if "name" not in form:
        button = f"Create GitHub App for {owner.login}"
        return _page(
            "Create GitHub App", button=button, manifest=form["manifest"], name=manifest.name
        )
    reply = {"code": registration.register(world, owner, form["name"], manifest)}
    reply |= {"state": query["state"]} if "state" in query else {}
    location = URL(manifest.redirect_url).update_query(reply)
    return web.Response(status=302, headers={"Location": str(location)})


def _install(world: World, form: Mapping[str, str] | None) -> web.Response:
    app = world.app
    repos = [repo for repo in world.repos.values() if repo.owner is app.owner]
    if form is None:
        return _page(f"Install {app.slug}", button="Install", repos=repos)
    chosen = [repo for repo in repos if str(repo.id) in form]
    if not chosen:
        raise ApiError(422, f"Choose at least one repository of {app.owner.login}.")
    for repo in chosen:
        lifecycle.install(world, app, repo)
    return _page(f"{app.slug} is installed")


def _page(title: str, **values: object) -> web.Response:
    return web.Response(text=PAGE.render(title=title, **values), content_type="text/html")
