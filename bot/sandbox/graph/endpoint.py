"""Parses, validates and runs GraphQL requests."""

import functools
import re
from importlib.resources import files

import graphql
import msgspec
from graphql import DocumentNode, GraphQLError, GraphQLSchema

from bot.sandbox.api import Body
from bot.sandbox.auth import ANONYMOUS
from bot.sandbox.errors import ApiError
from bot.sandbox.graph import spoiling
from bot.sandbox.graph.mutations import Mutations
from bot.sandbox.graph.root import Root
from bot.sandbox.model import Actor, Json
from bot.sandbox.world import World


class Request(Body):
    query: str
    variables: Json | None = None
    operation_name: str | None = msgspec.field(default=None, name="operationName")

    @property
    def operation(self) -> str:
        named = re.search(r"^\s*(?:query|mutation)\s+(\w+)", self.query, re.MULTILINE)
        return self.operation_name or (named[1] if named else "")


@functools.cache
def schema() -> GraphQLSchema:
    parts = (files(__package__) / f"{name}.graphql" for name in ("schema", "details", "mutations"))
    text = "\n".join(part.read_text("utf-8") for part in parts)
    text = text.replace("PAGING", "first: Int, last: Int, after: String, before: String")
    for node in dict.fromkeys(re.findall(r": (\w+)Connection\b", text)):
        if f"type {node}Connection " not in text:
            fields = f"nodes: [{node}] pageInfo: PageInfo! totalCount: Int!"
            text += f"type {node}Connection {{ {fields} }}\n"
    return graphql.build_schema(text, no_location=True, assume_valid=True)


@functools.lru_cache(256)
def _document(query: str) -> DocumentNode | list[Json]:
    try:
        document = graphql.parse(query)
    except GraphQLError as error:
        return [_error(error)]
    if not (errors := graphql.validate(schema(), document)):
        return document
    return spoiling.undefined_fields(schema(), document, {}) or list(map(_error, errors))


def _error(error: GraphQLError) -> Json:
    cause = error.original_error
    if isinstance(cause, ApiError):
        kind = {403: "FORBIDDEN", 404: "NOT_FOUND"}.get(cause.status, "UNPROCESSABLE")
        return {**error.formatted, "message": cause.message, "type": cause.body.get("type", kind)}
    if cause and error.path and not isinstance(cause, GraphQLError):
        raise cause  # a fault in the sandbox, which must not pass for GitHub's answer
    return dict(error.formatted)


def execute(world: World, actor: Actor, request: Request) -> Json:
    if actor is ANONYMOUS or (actor.app and not actor.installation):
        raise ApiError(401, "This endpoint requires you to be authenticated.")
    if world.traffic is not None:
        asked = {"graphql": request.query, "variables": request.variables}
        world.traffic.append({"by": actor.account.login, **asked})
    document = _document(request.query)
    if isinstance(document, list):
        return {"errors": document}
    spoiled = world.faults.spoiled if actor.app is world.app else {}
    if spoiled and (undefined := spoiling.undefined_fields(schema(), document, spoiled)):
        return {"errors": undefined}
    result = graphql.execute_sync(
        schema(),
        document,
        Root(world, actor).fields() | Mutations(world, actor).fields(),
        variable_values=request.variables,
        operation_name=request.operation_name,
        middleware=[spoiling.middleware(spoiled)] if spoiled else None,
    )
    errors = {"errors": [_error(error) for error in result.errors]} if result.errors else {}
    return {"data": result.data, **errors}
