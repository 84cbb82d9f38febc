"""The REST routes, one module an area. Importing a module registers its routes."""

from bot.sandbox.routes import (
    actions,
    apps,
    checks,
    comments,
    contents,
    history,
    issues,
    people,
    protection,
    pulls,
    refs,
    repos,
    reviews,
    rulesets,
)

__all__ = [
    "actions",
    "apps",
    "checks",
    "comments",
    "contents",
    "history",
    "issues",
    "people",
    "protection",
    "pulls",
    "refs",
    "repos",
    "reviews",
    "rulesets",
]
