"""What the App needs from GitHub, and how one is made from a manifest."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote, urlencode

from bot.github.errors import Refused, Unavailable
from bot.github.events import WANTED
from bot.github.shapes import Json
from bot.github.transport import Transport

LONGEST_NAME = 34


@dataclass(frozen=True, slots=True)
class Permission:
    key: str
    title: str  # as on the App's settings page
    level: Literal["read", "write"]
    purpose: str
    essential: bool = True  # without it, merging itself breaks


PERMISSIONS = (
    Permission("metadata", "Metadata", "read", "see repositories, rulesets and who may write"),
    Permission("contents", "Contents", "write", "fetch code, push candidates and land them"),
    Permission("pull_requests", "Pull requests", "write", "reply, label, and open candidate PRs"),
    Permission("issues", "Issues", "write", "hear comments, on PRs too, and do chores on issues"),
    Permission("checks", "Checks", "write", "read check runs, and show the Trunkline check"),
    Permission("statuses", "Commit statuses", "read", "read results from CI that reports statuses"),
    Permission("actions", "Actions", "write", "read runs and logs, and rerun or cancel runs"),
    Permission("administration", "Administration", "read", "read classic branch protection"),
    Permission("members", "Members", "read", "tell who is in a team, such as a code owner"),
    Permission(
        "workflows", "Workflows", "write", "land PRs that change .github/workflows", essential=False
    ),
)
# GitHub sends these two unasked, and refuses a manifest that names them.
EVENTS = tuple(sorted(WANTED - {"installation", "installation_repositories"}))
RENAMES = "installation_target"  # without it, a new name is found later


@dataclass(frozen=True, slots=True)
class Registration:
    """An App, as GitHub describes it to itself."""

    id: int
    slug: str
    owner: str
    permissions: dict[str, str]
    events: tuple[str, ...]
    install_url: str
    settings_url: str


@dataclass(frozen=True, slots=True)
class Credentials:
    app: Registration
    private_key: bytes = field(repr=False)
    webhook_secret: str | None = field(repr=False)


def manifest(name: str, homepage: str, redirect_url: str, webhook_url: str | None) -> Json:
    fields = {
        "name": name,
        "url": homepage,
        "description": "A merge queue",
        "redirect_url": redirect_url,
        "public": False,
        "default_permissions": {each.key: each.level for each in PERMISSIONS},
    }
    # GitHub refuses a hook without a public URL, even an inactive one, and events without a hook.
    if not webhook_url:
        return fields
    return fields | {"hook_attributes": {"url": webhook_url}, "default_events": EVENTS}


def creation_url(web_url: str, org: str | None, state: str) -> str:
    """Where a browser posts the manifest."""
    return f"{_apps_page(web_url, org)}/new?{urlencode({'state': state})}"


async def is_free(transport: Transport, slug: str) -> bool:
    """Whether no App or account is seen to have this name. A private App shows as its bot user."""
    for login in slug, f"{slug}[bot]":
        if (await transport.send("GET", f"/users/{quote(login, safe='')}", {})).status != 404:
            return False
    return True


async def convert(transport: Transport, web_url: str, code: str) -> Credentials:
    reply = await transport.send("POST", f"/app-manifests/{quote(code, safe='')}/conversions", {})
    if reply.status >= 500:
        raise Unavailable(f"GitHub answered {reply.status}: {reply.message}")
    if reply.status != 201:
        raise Refused(reply.status, reply.message)
    found = reply.json()
    return Credentials(
        registration(found, web_url), found["pem"].encode(), found.get("webhook_secret")
    )


def registration(app: Json, web_url: str) -> Registration:
    owner = app["owner"]
    org = owner["login"] if owner.get("type") == "Organization" else None
    return Registration(
        id=app["id"],
        slug=app["slug"],
        owner=account_name(owner),
        permissions=app["permissions"],
        events=tuple(app["events"]),
        install_url=f"{app['html_url']}/installations/new",
        settings_url=f"{_apps_page(web_url, org)}/{app['slug']}",
    )


def account_name(account: Json) -> str:
    return str(account.get("login") or account["slug"])  # an enterprise has no login


def _apps_page(web_url: str, org: str | None) -> str:
    return f"{web_url}{f'/organizations/{org}' if org else ''}/settings/apps"
