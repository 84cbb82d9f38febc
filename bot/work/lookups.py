"""Rules, rights and files of a repository, read no more often than needed."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from bot.config.load import ConfigError, parse_config
from bot.config.model import CONFIG_PATH, Config
from bot.config.yaml_tree import MAX_BYTES
from bot.facts import Access, Check, Push, Rules, Trunk, User
from bot.gate import codeowners
from bot.gate.codeowners import CodeOwners
from bot.gate.reasons import InvalidConfig
from bot.gate.reviews import Membership
from bot.gate.route import WORKFLOWS
from bot.github.errors import Unavailable
from bot.work.context import Work
from bot.workflows.model import Workflows
from bot.workflows.parse import parse_workflows

T = TypeVar("T")
NO_WORKFLOWS = Workflows()


@dataclass(frozen=True, slots=True)
class Loaded:
    """An invalid file gives the defaults and a fault, and nothing may land while there is one."""

    config: Config
    digest: str
    fault: InvalidConfig | None = None


async def rules(work: Work, branch: str, since: int) -> Rules:
    ask = partial(work.github.rules, branch)
    return await work.services.memo.recall(("rules", work.repo.id, branch), ask, since)


async def access(work: Work, user: User, since: int) -> Access:
    if not user.id:  # the operator, acting as nobody on GitHub
        return "admin"
    ask = partial(work.github.access, user)
    return await work.services.memo.recall(("access", work.repo.id, user), ask, since)


async def pushes(work: Work, repository: str, branch: str, head: str, since: int) -> list[Push]:
    ask = partial(work.github.pushes, repository, branch)
    return await work.services.memo.recall(("pushes", repository, branch, head), ask, since)


async def memberships(
    work: Work, names: Iterable[str], users: Iterable[User], since: int
) -> frozenset[Membership]:
    """Who is in which team. Of `names`, only those like `org/team` are looked up."""
    teams = {name.removeprefix("@").lower() for name in names if "/" in name}
    pairs = [(team, user) for user in set(users) for team in teams]
    recall = work.services.memo.recall
    answers = await asyncio.gather(
        *(
            recall(("member", work.repo.id, pair), partial(work.github.is_member, *pair), since)
            for pair in pairs
        )
    )
    return frozenset(
        (team, user.id) for (team, user), yes in zip(pairs, answers, strict=True) if yes
    )


async def default_tip(work: Work) -> str:
    """Settings come from the default branch, never from a PR."""
    repo = work.repo
    if repo.default_tip:
        return repo.default_tip

    async def find() -> Trunk:
        name = repo.default_branch
        if not name or not (tip := await work.mirror.fetch_branch(name)):
            name = (await work.github.api.get(work.github.path))["default_branch"]
            tip = await work.mirror.fetch_branch(name)
        if not name or not tip:
            raise Unavailable("the default branch cannot be found")
        return Trunk(name, tip)

    found = await work.services.memo.recall(("default", repo.id), find, work.visit.began)
    repo.default_branch = found.name
    if work.visit.lane == "merge":  # a slower lane could overwrite news of a later push
        repo.default_tip = found.tip
    return found.tip


async def parsed_file(
    work: Work, commit: str, path: str, parse: Callable[[bytes | None], T], limit: int = MAX_BYTES
) -> T:
    async def ask() -> T:
        await work.mirror.ensure(commit)
        return await asyncio.to_thread(parse, await work.mirror.read_file(commit, path, limit))

    return await work.services.memo.recall(("file", commit, path, parse), ask)


async def config(work: Work, commit: str | None = None) -> Loaded:
    commit = commit or await default_tip(work)
    loaded = await parsed_file(work, commit, CONFIG_PATH, _load_config)
    if work.visit.lane == "merge":
        work.repo.config_commit = commit
    return loaded


async def code_owners(work: Work, commit: str) -> CodeOwners | None:
    for path in codeowners.LOCATIONS:
        if found := await parsed_file(work, commit, path, _load_owners, codeowners.MAX_BYTES):
            return found
    return None


async def unknown_owners(work: Work, commit: str, since: int) -> frozenset[str]:
    ask = partial(work.github.unknown_owners, commit)
    return await work.services.memo.recall(("unknown owners", work.repo.id, commit), ask, since)


async def workflows(work: Work, commit: str) -> Workflows:
    async def folder() -> str | None:
        await work.mirror.ensure(commit)
        return await work.mirror.object_at(commit, WORKFLOWS)

    async def ask() -> Workflows:
        await work.mirror.ensure(commit)
        files = await work.mirror.read_folder(commit, WORKFLOWS, MAX_BYTES)
        return await asyncio.to_thread(parse_workflows, files)

    recall = work.services.memo.recall
    tree = await recall(("workflows of", commit), folder)  # most commits share theirs
    return await recall(("workflows", tree), ask) if tree else NO_WORKFLOWS


async def checks(work: Work, commit: str) -> tuple[Check, ...]:
    """Those of a commit of the trunk, read once in a visit."""
    ask = partial(work.github.read.checks, commit)
    return await work.services.memo.recall(("checks", work.repo.id, commit), ask, work.visit.began)


def _load_config(data: bytes | None) -> Loaded:
    digest = hashlib.sha256(data or b"").hexdigest()
    try:
        return Loaded(parse_config(data), digest)
    except ConfigError as error:
        return Loaded(Config(), digest, InvalidConfig(CONFIG_PATH, tuple(error.problems)))


def _load_owners(data: bytes | None) -> CodeOwners | None:
    return None if data is None else CodeOwners.parse(data)
