"""The REST machinery: declaring routes, checking requests and paging lists."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_type_hints
from urllib.parse import parse_qsl, unquote, urlencode

import msgspec

from bot.sandbox import auth
from bot.sandbox.errors import ApiError, found
from bot.sandbox.model import Account, Actor, Issue, Json, Pull, Repo
from bot.sandbox.world import World

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., Any])
REPO = "/repos/{owner}/{repo}"


class Body(msgspec.Struct, forbid_unknown_fields=True):
    """A request body. Annotate a handler's `body` parameter with a subclass."""

    def given(self) -> Json:
        fields = msgspec.structs.asdict(self)
        return {name: value for name, value in fields.items() if value is not None}


@dataclass
class Reply:
    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Call:
    world: World
    actor: Actor
    path: str
    args: dict[str, str]
    query: dict[str, str]
    repository: Repo | None
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def user(self) -> Account:
        return self.actor.account

    @property
    def repo(self) -> Repo:
        return found(self.repository)

    @property
    def id(self) -> int:
        return int(self.args["id"])

    @property
    def issue(self) -> Issue:
        return found(self.repo.issues.get(int(self.args["number"])))

    @property
    def pull(self) -> Pull:
        issue = self.issue
        return found(issue if isinstance(issue, Pull) else None)

    def commit(self, name: str) -> str:
        if sha := self.repo.resolve(name):
            return sha
        raise ApiError(422, f"No commit found for SHA: {name}")

    def matches(self, **values: object) -> bool:
        """Whether these values pass the query's filters of the same names."""
        return all(self.query.get(name, str(value)) == str(value) for name, value in values.items())

    def _number(self, name: str, default: int) -> int:
        text = self.query.get(name, "")
        return (int(text) if text.isdecimal() else 0) or default

    def page(self, items: Iterable[T], cursor: str | None = None) -> list[T]:
        """The page asked for. Sets `Link`, by page number or by the named cursor parameter."""
        rows, size = list(items), min(self._number("per_page", 30), 100)
        if cursor:  # counts the rows left, so that new rows at the front shift nothing
            start = max(0, len(rows) - self._number(cursor, len(rows)))
            left = len(rows) - start - size
            links = {"next": left} if left > 0 else {}
        else:
            page, last = self._number("page", 1), -(-len(rows) // size)
            start = (page - 1) * size
            links = {"next": page + 1, "last": last} if page < last else {}
            links |= {"prev": page - 1, "first": 1} if page > 1 else {}
        if links:
            url = self.world.api_url + self.path
            self.headers["Link"] = ", ".join(
                f'<{url}?{urlencode({**self.query, cursor or "page": to})}>; rel="{rel}"'
                for rel, to in links.items()
            )
        return rows[start : start + size]


@dataclass(frozen=True)
class Route:
    method: str
    template: str
    pattern: re.Pattern[str]
    needs: str | None
    role: str | None
    query: frozenset[str]
    status: int
    body: Any
    handler: Callable[..., Any]


ROUTES: list[Route] = []


def route(
    line: str, needs: str | None, *, role: str | None = None, query: str = "", status: int = 200
) -> Callable[[Handler], Handler]:
    """Serve `METHOD path`. In the path, `~` is a repository and `{name*}` may hold slashes.

    `needs` is an App permission, `jwt`, or None for anybody. People need the matching role in the
    repository, unless `role` names another. `query` lists the parameters besides paging.
    """
    method, template = line.replace("~", REPO).split()

    def group(match: re.Match[str]) -> str:
        shape = r"\d{1,19}" if match[1] in ("id", "number") else ".*" if match[2] else "[^/]+"
        return f"(?P<{match[1]}>{shape})"

    def register(handler: Handler) -> Handler:
        pattern = re.compile(re.sub(r"\{(\w+)(\*?)\}", group, template))
        known = frozenset([*query.split(), "page", "per_page"])
        body = get_type_hints(handler).get("body")
        ROUTES.append(Route(method, template, pattern, needs, role, known, status, body, handler))
        ROUTES.sort(key=lambda each: each.template.endswith("*}"))  # the greedy ones go last
        return handler

    return register


def find_route(method: str, path: str) -> tuple[Route, dict[str, str]]:
    for each in ROUTES:
        if each.method == method and (match := each.pattern.fullmatch(path)):
            return each, {name: unquote(value) for name, value in match.groupdict().items()}
    raise ApiError(404, "Not Found")


def by_name(world: World, path: str) -> str:
    """The path, with `/repositories/ID` spelt as `/repos/OWNER/NAME`."""
    match = re.match(r"/repositories/(\d{1,19})", path)
    if match and (repo := world.repos.get(int(match[1]))):
        return f"/repos/{repo.full_name}{path[match.end() :]}"
    return path


def dispatch(world: World, actor: Actor, method: str, target: str, raw: bytes) -> Reply:
    """Answer one request. `target` is the path below the API's root, with its query."""
    try:
        reply = _answer(world, actor, method, target, raw)
    except ApiError as error:
        reply = Reply(error.status, error.body, dict(error.headers))
    if world.traffic is not None:
        world.traffic.append(
            {
                "by": actor.account.login,
                "method": method,
                "path": by_name(world, target),
                "request": raw,
                "status": reply.status,
                "reply": reply.body,
            }
        )
    return reply


def _answer(world: World, actor: Actor, method: str, target: str, raw: bytes) -> Reply:
    path, _, query = target.partition("?")
    chosen, args = find_route(method, by_name(world, path.removesuffix("/")))
    is_jwt = bool(actor.app and not actor.installation)
    if is_jwt != (chosen.needs == "jwt"):
        raise ApiError(
            401, "Bad credentials" if is_jwt else "A JSON web token could not be decoded"
        )
    repo = None
    if "repo" in args:
        name = f"{args['owner']}/{args['repo']}".lower()
        repo = found(world.repo_names.get(name))
        if not (is_jwt or auth.can_see(actor, repo)):
            raise ApiError(404, "Not Found")
        if name != repo.full_name.lower():
            rest = re.sub(r"^/repos/[^/]+/[^/?]+", "", target)
            url = f"{world.api_url}/repositories/{repo.id}{rest}"
            status = 301 if method == "GET" else 307
            raise ApiError(status, "Moved Permanently", {"Location": url}, url=url)
        if repo.archived and method != "GET" and chosen.template != REPO:
            raise ApiError(403, "Repository was archived so is read-only.")
    if chosen.needs and not is_jwt:
        auth.require(actor, repo, chosen.needs, chosen.role)
    call = Call(world, actor, path, args, dict(parse_qsl(query)), repo)
    if unknown := call.query.keys() - chosen.query:
        raise ApiError(422, f"Invalid request.\n\nUnknown parameters: {', '.join(sorted(unknown))}")
    body = decode(raw, chosen.body or Body)
    result = chosen.handler(call, body) if chosen.body else chosen.handler(call)
    return result if isinstance(result, Reply) else Reply(chosen.status, result, call.headers)


def decode(raw: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(b"{}" if raw in (b"", b"null") else raw, type=shape)
    except msgspec.ValidationError as error:
        raise ApiError(422, f"Invalid request.\n\n{error}") from None
    except ValueError:
        raise ApiError(400, "Problems parsing JSON") from None
