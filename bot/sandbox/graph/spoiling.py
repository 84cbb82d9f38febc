"""GraphQL fields that a test has spoiled for the bot: forbidden, failing, null or absent."""

from collections.abc import Callable, Mapping
from typing import Any

import graphql
from graphql import DocumentNode, FieldNode, GraphQLSchema

from bot.sandbox.errors import NOT_ACCESSIBLE, ApiError
from bot.sandbox.faults import Spoil
from bot.sandbox.model import Json


def middleware(spoiled: Mapping[str, Spoil]) -> Callable[..., Any]:
    def resolve(inner: Callable[..., Any], root: Any, info: Any, **args: Any) -> Any:
        match spoiled.get(f"{info.parent_type.name}.{info.field_name}"):
            case "forbidden":
                raise ApiError(403, NOT_ACCESSIBLE)
            case "failing":
                raise ApiError(500, "Something went wrong.", type="SERVICE_UNAVAILABLE")
            case "null":
                return None
        return inner(root, info, **args)

    return resolve


def undefined_fields(
    schema: GraphQLSchema, document: DocumentNode, spoiled: Mapping[str, Spoil]
) -> list[Json]:
    """The errors with which a server that lacks a field refuses the whole request."""
    types, errors = graphql.TypeInfo(schema), []

    class Finder(graphql.Visitor):
        def enter_field(self, node: FieldNode, *_: object) -> None:
            owner, name = types.get_parent_type(), node.name.value
            is_absent = not types.get_field_def() or spoiled.get(f"{owner}.{name}") == "absent"
            if owner and is_absent:
                details = {"code": "undefinedField", "typeName": owner.name, "fieldName": name}
                message = f"Field '{name}' doesn't exist on type '{owner}'"
                errors.append({"message": message, "extensions": details})

    graphql.visit(document, graphql.TypeInfoVisitor(types, Finder()))
    return errors
