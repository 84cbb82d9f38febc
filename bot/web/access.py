"""Tells the team from anonymous readers. The team has the token, or a cookie got with it."""

from __future__ import annotations

import hmac
import secrets
from dataclasses import dataclass

import jwt
from aiohttp import web

from bot.facts import Clock
from bot.settings import Settings

COOKIE = "trunkline_session"
SESSION_SECONDS = 30 * 86_400


@dataclass(frozen=True, slots=True)
class Session:
    id: str
    until: float


class Access:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        token = settings.dashboard_token
        self._token = _bytes(token.get_secret_value()) if token else b""
        # A cookie reveals nothing of the token, and a new token ends every session.
        self._key = hmac.digest(settings.secret(), b"dashboard session " + self._token, "sha256")
        self._clock = clock

    @property
    def has_token(self) -> bool:
        return bool(self._token)

    def accepts(self, token: str) -> bool:
        return self.has_token and hmac.compare_digest(_bytes(token), self._token)

    def is_team(self, request: web.Request) -> bool:
        """Whether the team asks. A wrong Bearer token raises, lest a scraper get half the data."""
        if (token := _bearer(request)) is None:
            return self.session(request) is not None
        if not self.accepts(token):
            raise web.HTTPUnauthorized(
                text="That is not the dashboard's token.\n", headers={"WWW-Authenticate": "Bearer"}
            )
        return True

    def start_session(self, request: web.Request, response: web.Response) -> None:
        claims = {"id": secrets.token_hex(16), "until": self._clock() + SESSION_SECONDS}
        response.set_cookie(
            COOKIE,
            jwt.encode(claims, self._key, "HS256"),
            max_age=SESSION_SECONDS,
            httponly=True,
            samesite="Lax",
            # The browser knows of TLS that a proxy has ended.
            secure=request.headers.get("Origin", "").startswith("https:"),
        )

    def session(self, request: web.Request) -> Session | None:
        """The session in the request's cookie. Only the database knows if it was signed out of."""
        try:
            claims = jwt.decode(_bytes(request.cookies.get(COOKIE, "")), self._key, ["HS256"])
        except jwt.InvalidTokenError:
            return None
        is_valid = self.has_token and "id" in claims and claims["until"] > self._clock()
        return (
            Session(claims["id"], claims["until"])
            if is_valid and _bearer(request) is None
            else None
        )


def _bearer(request: web.Request) -> str | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else None


def _bytes(text: str) -> bytes:
    return text.strip().encode(errors="replace")
