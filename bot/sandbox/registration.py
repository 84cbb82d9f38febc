"""Making an App from a manifest. The new App takes the place of the sandbox's own."""

import re
import secrets
from urllib.parse import urlsplit

import msgspec

from bot.sandbox import auth, events
from bot.sandbox.api import Body
from bot.sandbox.errors import ApiError
from bot.sandbox.model import Account
from bot.sandbox.render import accounts
from bot.sandbox.world import APP_PERMISSIONS, World

LONGEST_NAME = 34
CODE_LIFETIME = 3600


class Hook(Body):
    url: str
    active: bool = True


class Manifest(Body):
    url: str
    redirect_url: str
    name: str = ""
    description: str = ""
    public: bool = False
    hook_attributes: Hook | None = None
    default_events: list[str] = msgspec.field(default_factory=list)
    default_permissions: dict[str, str] = msgspec.field(default_factory=dict)


def read_manifest(text: str) -> Manifest:
    try:
        manifest = msgspec.json.decode(text, type=Manifest)
    except msgspec.DecodeError as error:
        raise _invalid(str(error)) from None
    hook, permissions = manifest.hook_attributes, manifest.default_permissions
    if urlsplit(manifest.redirect_url).scheme not in ("http", "https"):
        raise _invalid("Redirect url must be a valid URL")
    if (hook or manifest.default_events) and not (hook and hook.url):
        raise _invalid("Hook url cannot be blank")
    for name, level in permissions.items():
        if name not in APP_PERMISSIONS or level not in ("read", "write"):
            raise _invalid(f"Default permission unsupported: {name}")
    for event in manifest.default_events:
        if event not in events.PERMISSIONS:
            raise _invalid(f"Default events unsupported: {event}")
        if events.PERMISSIONS[event] not in {"metadata", *permissions}:
            raise _invalid(f"Default events are not supported by permissions: {event}")
    return manifest


def register(world: World, owner: Account, name: str, manifest: Manifest) -> str:
    """Gives the code that can be exchanged, once, for the credentials."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    if not slug or len(name) > LONGEST_NAME:
        raise _invalid(f"Name must have 1 to {LONGEST_NAME} characters")
    if slug in world.apps or world.account(slug) not in (None, owner):
        raise _invalid("Name is already taken")
    hook = manifest.hook_attributes
    world.app = world.add_app(slug, owner, {"metadata": "read"} | manifest.default_permissions)
    world.key_number += 1
    world.subscriptions = set(manifest.default_events)
    world.webhooks.url = hook.url if hook and hook.active else None
    world.webhooks.secret = secrets.token_hex(20)
    world.webhooks.log.clear()
    credentials = accounts.app(world, world.app, manifest.default_events) | {
        "client_secret": secrets.token_hex(20),
        "webhook_secret": world.webhooks.secret if hook else None,
        "pem": auth.app_key_pem(world.key_number),
    }
    code = secrets.token_hex(20)
    world.conversions[code] = world.clock() + CODE_LIFETIME, credentials
    return code


def _invalid(why: str) -> ApiError:
    return ApiError(422, f"Invalid GitHub App configuration: {why}")
