"""A repository's labels, and those on its issues and PRs."""

from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote

from bot.github.client import RepositoryClient
from bot.github.errors import NotFound

MAX_LABELS = 100  # on one issue or PR


async def defined_labels(github: RepositoryClient) -> list[str]:
    return [label["name"] for label in await github.api.pages(f"{github.path}/labels")]


async def add_labels(
    github: RepositoryClient, number: int, names: Iterable[str], *, urgent: bool = False
) -> list[str]:
    """Gives all the labels that are on now, as the repository spells them."""
    path = f"{github.path}/issues/{number}/labels"
    found = await github.api.write("POST", path, {"labels": list(names)}, urgent=urgent)
    return [label["name"] for label in found]


async def remove_label(github: RepositoryClient, number: int, name: str) -> None:
    path = f"{github.path}/issues/{number}/labels/{quote(name, safe='')}"
    with suppress(NotFound):
        await github.api.write("DELETE", path, urgent=False)
