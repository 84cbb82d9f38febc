"""Connections, with GitHub's limits on `first` and `last`."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from bot.sandbox.errors import ApiError
from bot.sandbox.model import Json

T = TypeVar("T")


class Info(Protocol):
    """What graphql-core passes to each field's function."""

    @property
    def field_name(self) -> str: ...

    @property
    def field_nodes(self) -> Sequence[Any]: ...


def page(
    info: Info,
    rows: Sequence[T],
    show: Callable[[T], Json],
    first: int | None = None,
    last: int | None = None,
    after: str | None = None,
    before: str | None = None,
) -> Json:
    name, sizes = info.field_name, [size for size in (first, last) if size is not None]
    if not sizes and _only_counts(info):
        return {"totalCount": len(rows)}
    if len(sizes) != 1:
        message = f"You must provide a `first` or `last` value to paginate the `{name}` connection."
        raise ApiError(422, message, type="MISSING_PAGINATION_BOUNDARIES")
    if not 1 <= sizes[0] <= 100:
        message = f"Requesting {sizes[0]} records on the `{name}` connection is outside 1 to 100."
        raise ApiError(422, message, type="EXCESSIVE_PAGINATION")
    start = _position(after) + 1 if after else 0
    end = min(_position(before), len(rows)) if before else len(rows)
    start, end = (start, min(end, start + first)) if first else (max(start, end - sizes[0]), end)
    return {
        "totalCount": len(rows),
        "nodes": lambda _: [show(row) for row in rows[start:end]],
        "pageInfo": {
            "hasPreviousPage": start > 0,
            "hasNextPage": end < len(rows),
            "startCursor": f"cursor:{start}" if start < end else None,
            "endCursor": f"cursor:{end - 1}" if start < end else None,
        },
    }


def _only_counts(info: Info) -> bool:
    asked = (part for node in info.field_nodes for part in node.selection_set.selections)
    return all(part.kind == "field" and part.name.value == "totalCount" for part in asked)


def _position(cursor: str) -> int:
    if not (number := cursor.partition("cursor:")[2]).isdecimal():
        message = f"`{cursor}` does not appear to be a valid cursor."
        raise ApiError(422, message, type="INVALID_CURSOR_ARGUMENTS")
    return int(number)


def connection(rows: Callable[[], Sequence[T]], show: Callable[[T], Json]) -> Callable[..., Any]:
    return lambda info, **paging: page(info, rows(), show, **paging)
