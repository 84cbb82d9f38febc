"""Who is calling, and what they may do."""

import base64

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.sandbox.errors import NOT_ACCESSIBLE, ApiError
from bot.sandbox.model import Account, Actor, Repo
from bot.sandbox.world import World

ANONYMOUS = Actor(Account(0, "anonymous"))
_KEYS: dict[int, rsa.RSAPrivateKey] = {}  # slow to make, so all sandboxes share them


def app_key(number: int = 0) -> rsa.RSAPrivateKey:
    if number not in _KEYS:
        _KEYS[number] = rsa.generate_private_key(65537, 2048)
    return _KEYS[number]


def app_key_pem(number: int) -> str:
    return (
        app_key(number)
        .private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        .decode()
    )


def is_the_app(world: World, header: str | None) -> bool:
    """Whether a request claims to come from the App, be its credentials good or not."""
    return (header or "").partition(" ")[2].startswith(("eyJ", f"ghs_{world.app.id}_"))


def authenticate(world: World, header: str | None) -> Actor:
    if header is None:
        return ANONYMOUS
    scheme, _, token = header.partition(" ")
    if scheme.lower() == "basic":
        try:
            user, _, password = base64.b64decode(token).decode().partition(":")
        except ValueError:
            raise ApiError(401, "Bad credentials") from None
        token = password or user
    elif scheme.lower() == "bearer" and token.startswith("eyJ"):
        return _app(world, token)
    actor = world.tokens.get(token)
    if not actor or actor.account.deleted or world.clock() >= actor.expires_at:
        raise ApiError(401, "Bad credentials")
    if actor.installation and actor.installation.suspended_at:
        raise ApiError(403, "This installation has been suspended")
    return actor


def _app(world: World, token: str) -> Actor:
    try:
        claims = jwt.decode(
            token,
            app_key(world.key_number).public_key(),
            ["RS256"],
            # Times are judged below, by the sandbox's clock.
            options={"verify_exp": False, "verify_iat": False, "require": ["exp", "iat", "iss"]},
        )
    except jwt.PyJWTError:
        raise ApiError(401, "A JSON web token could not be decoded") from None
    issued, expires, now = claims["iat"], claims["exp"], world.clock()
    if str(claims["iss"]) != str(world.app.id):
        raise ApiError(401, "'Issuer' claim ('iss') must be the App's id")
    if not isinstance(issued, int) or issued > now:
        raise ApiError(401, "'Issued at' claim ('iat') must be an integer time in the past")
    if not isinstance(expires, int) or expires <= now:
        raise ApiError(401, "'Expiration time' claim ('exp') must be a time in the future")
    if expires > now + 600:
        raise ApiError(401, "'Expiration time' claim ('exp') is too far in the future")
    return Actor(world.app.bot, world.app)


def installed_on(actor: Actor, repo: Repo) -> bool:
    if not actor.installation:
        return False
    return repo in actor.installation.repos and (actor.only is None or repo in actor.only)


def can_see(actor: Actor, repo: Repo) -> bool:
    return not repo.deleted and (
        repo.lets(actor.account, "read") or installed_on(actor, repo) or not repo.private
    )


def require(actor: Actor, repo: Repo | None, needs: str, role: str | None = None) -> None:
    """Check an App's permission, such as `issues|pull_requests:write`, or a person's role."""
    names, _, level = needs.partition(":")
    if actor is ANONYMOUS and (level == "write" or not repo):
        raise ApiError(401, "Requires authentication")
    if actor.app:
        if repo and not installed_on(actor, repo):
            allowed = level == "read" and names != "administration" and not role
        else:
            allowed = any(actor.holds(name, level) for name in names.split("|"))
        if not allowed:
            accepted = "; ".join(f"{name}={level}" for name in names.split("|"))
            headers = {"X-Accepted-GitHub-Permissions": accepted}
            raise ApiError(403, NOT_ACCESSIBLE, headers)
    elif repo:
        role = role or ("admin" if names == "administration" else level)
        if not repo.lets(actor.account, role):
            raise ApiError(403, f"Must have {role} access to the repository.")
