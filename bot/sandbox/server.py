"""The HTTP side: the REST and GraphQL APIs, git, and the sandbox's own switches."""

import hashlib
import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from email.utils import formatdate
from urllib.parse import unquote

import msgspec
from aiohttp import web

from bot.sandbox import api, app_pages, auth, pushes, routes, smart_http
from bot.sandbox.api import Body, Reply
from bot.sandbox.errors import ApiError, found
from bot.sandbox.git.objects import ZERO
from bot.sandbox.graph import endpoint
from bot.sandbox.model import Actor, Json
from bot.sandbox.world import World

__all__ = ["Server", "routes"]

GIT = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)")
VERSION = "2022-11-28"


class WebhookSwitch(Body):
    deliver: bool


class Server:
    def __init__(self, world: World) -> None:
        self.world = world

    async def handle(self, request: web.BaseRequest) -> web.Response:
        try:
            raw = await request.content.read()  # aiohttp has undone any gzip
        except ConnectionError:
            return web.Response(status=400)
        if request.path.startswith("/api/"):
            response = await self._api(request, raw)
        else:
            try:
                git = GIT.fullmatch(request.path)
                response = (
                    await self._git(request, raw, git[1], git[2])
                    if git
                    else self._own(request, raw)
                )
            except ApiError as error:
                response = web.Response(
                    status=error.status, text=error.message, headers=error.headers
                )
                if error.status == 401:
                    response.headers["WWW-Authenticate"] = 'Basic realm="GitHub"'
        if self.world.enterprise_version:
            response.headers["X-GitHub-Enterprise-Version"] = self.world.enterprise_version
        response.headers["Date"] = formatdate(self.world.clock(), usegmt=True)
        return response

    def _own(self, request: web.BaseRequest, raw: bytes) -> web.Response:
        match request.method, request.path:
            case "GET", "/_sandbox/requests":
                return web.json_response(self.world.requests)
            case "PUT", "/_sandbox/webhooks":
                deliver, webhooks = api.decode(raw, WebhookSwitch).deliver, self.world.webhooks
                webhooks.resume() if deliver else webhooks.drop()
                return web.json_response({"deliver": deliver})
        if (page := app_pages.answer(self.world, request, raw)) is not None:
            return page
        return web.Response(text=found(self.world.downloads.get(request.path)))

    def _faults(self, actor: Actor, request: str) -> AbstractAsyncContextManager[None]:
        return self.world.faults.around(request) if actor.app is self.world.app else nullcontext()

    async def _api(self, request: web.BaseRequest, raw: bytes) -> web.Response:
        world, header = self.world, request.headers.get("Authorization")
        entry: Json = {"method": request.method, "path": request.raw_path.removeprefix("/api/v3")}
        try:
            if not request.headers.get("User-Agent"):
                raise ApiError(403, "Please make sure your request has a User-Agent header.")
            if request.headers.get("X-GitHub-Api-Version", VERSION) != VERSION:
                raise ApiError(400, f"The only API version supported here is {VERSION}.")
            actor = auth.authenticate(world, header)
            if request.path == "/api/graphql" and request.method == "POST":
                reply = await self._graphql(actor, api.decode(raw, endpoint.Request))
            else:
                reply = await self._rest(actor, request, entry["path"], raw)
        except ApiError as error:
            reply = Reply(error.status, error.body, error.headers)
        if auth.is_the_app(world, header):
            world.requests.append(entry | {"status": reply.status})
        if reply.body is None:
            return web.Response(status=reply.status, headers=reply.headers)
        return web.Response(
            status=reply.status,
            headers=reply.headers,
            body=msgspec.json.encode(reply.body),
            content_type="application/json",
            charset="utf-8",
        )

    def _meter(self, actor: Actor, resource: str) -> Callable[[int], dict[str, str]]:
        installation = actor.installation if actor.app is self.world.app else None
        return lambda cost: (
            self.world.faults.spend(installation.id, resource, cost) if installation else {}
        )

    async def _graphql(self, actor: Actor, request: endpoint.Request) -> Reply:
        async with self._faults(actor, f"graphql {request.operation}"):
            try:
                headers = self._meter(actor, "graphql")(1)
            except ApiError as limit:
                errors = [{"type": "RATE_LIMITED", "message": limit.message}]
                return Reply(200, {"errors": errors}, limit.headers)
            return Reply(200, endpoint.execute(self.world, actor, request), headers)

    async def _rest(self, actor: Actor, request: web.BaseRequest, target: str, raw: bytes) -> Reply:
        world, method, spend = self.world, request.method, self._meter(actor, "core")
        async with self._faults(actor, f"{method} {unquote(target)}"):
            if method != "GET":
                limits = spend(1)
                if actor.installation and actor.app is world.app:
                    world.faults.spend_write(actor.installation.id)
            reply = api.dispatch(world, actor, method, target, raw)
            if method == "GET":
                if reply.status == 200:
                    etag = f'W/"{hashlib.sha1(msgspec.json.encode(reply.body)).hexdigest()}"'
                    if request.headers.get("If-None-Match") == etag:
                        reply = Reply(304)
                    reply.headers["ETag"] = etag
                limits = spend(reply.status != 304)
            reply.headers |= limits
            return reply

    async def _git(
        self, request: web.BaseRequest, raw: bytes, name: str, step: str
    ) -> web.Response:
        world, protocol = self.world, request.headers.get("Git-Protocol", "")
        service = request.query.get("service") if step == "info/refs" else step
        if service not in ("git-upload-pack", "git-receive-pack"):
            raise ApiError(403, "Only git's smart protocol is served.")
        actor = auth.authenticate(world, request.headers.get("Authorization"))
        repo, pushing = world.repo_names.get(name.lower()), service == "git-receive-pack"
        visible = repo and auth.can_see(actor, repo)
        if actor is auth.ANONYMOUS and (pushing or not visible):
            raise ApiError(401, "Authentication required")
        repo = found(repo if visible else None, "Repository not found.")
        auth.require(actor, repo, "contents:read")
        if pushing and not pushes.may_push(world, actor, repo):
            raise ApiError(
                403, f"Permission to {repo.full_name}.git denied to {actor.account.login}."
            )
        if step == "info/refs":
            async with self._faults(
                actor, f"git {'connect' if pushing else 'fetch'} {repo.full_name}"
            ):
                body, kind = await smart_http.advertise(repo, service, protocol), "advertisement"
        elif pushing:
            push = smart_http.Push(repo, raw)
            what = (f"{'delete ' * (move.new == ZERO)}{move.ref}" for move in push.moves)
            label = " ".join(["git push" if push.moves else "git connect", repo.full_name, *what])
            async with self._faults(actor, label):
                body, kind = push.receive(world, actor), "result"
        else:
            body, kind = await smart_http.upload_pack(repo, protocol, raw), "result"
        headers = {"Content-Type": f"application/x-{service}-{kind}", "Cache-Control": "no-cache"}
        return web.Response(body=body, headers=headers)
