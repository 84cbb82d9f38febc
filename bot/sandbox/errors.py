"""Refusals, in the shape of GitHub's error replies."""

from typing import Any, TypeVar

T = TypeVar("T")
NOT_ACCESSIBLE = "Resource not accessible by integration"


class ApiError(Exception):
    def __init__(
        self, status: int, message: str, headers: dict[str, str] | None = None, **more: Any
    ) -> None:
        super().__init__(f"{status} {message} {more or ''}".strip())
        self.status = status
        self.message = message
        self.headers = headers or {}
        self.body = {
            "message": message,
            **more,
            "documentation_url": "https://docs.github.com/rest",
            "status": str(status),
        }


def invalid(resource: str, message: str) -> ApiError:
    errors = [{"resource": resource, "code": "custom", "message": message}]
    return ApiError(422, "Validation Failed", errors=errors)


def found(value: T | None, message: str = "Not Found") -> T:
    if value is None:
        raise ApiError(404, message)
    return value
