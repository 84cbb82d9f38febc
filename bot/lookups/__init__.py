"""Rules, rights and files of a repository, read no more often than needed."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from bot.config.model import CONFIG_PATH, Config, parse_config
from bot.config.yaml_tree import MAX_BYTES, ConfigError
from bot.facts import Access, Check, Push, Rules, Trunk, User
from bot.gate import codeowners
from bot.gate.codeowners import CodeOwners
from bot.gate.reasons import InvalidConfig
from bot.gate.reviews import Membership
from bot.gate.route import WORKFLOWS
from bot.github.errors import Unavailable
from bot.step.context import StepContext
from bot.workflows.model import Workflows
from bot.workflows.parse import parse_workflows

T = TypeVar("T")
NO_WORKFLOWS = Workflows()


@dataclass(frozen=True, slots=True)
class LoadedConfig:
    """A repository's config. An invalid file gives the defaults and a fault that stops merges."""

    config: Config
    digest: str
    fault: InvalidConfig | None = None


async def rules(ctx: StepContext, branch: str, since: int) -> Rules:
    ask = partial(ctx.github.rules, branch)
    return await ctx.services.cache.get_or_load(("rules", ctx.repo.id, branch), ask, since)


async def access(ctx: StepContext, user: User, since: int) -> Access:
    if not user.id:  # the operator, acting as nobody on GitHub
        return "admin"
    ask = partial(ctx.github.access, user)
    return await ctx.services.cache.get_or_load(("access", ctx.repo.id, user), ask, since)


async def pushes(
    ctx: StepContext, repository: str, branch: str, head: str, since: int
) -> list[Push]:
    ask = partial(ctx.github.pushes, repository, branch)
    return await ctx.services.cache.get_or_load(("pushes", repository, branch, head), ask, since)


async def memberships(
    ctx: StepContext, names: Iterable[str], users: Iterable[User], since: int
) -> frozenset[Membership]:
    """Find who is in which team. Of `names`, only those like `org/team` are looked up."""
    teams = {name.removeprefix("@").lower() for name in names if "/" in name}
    pairs = [(team, user) for user in set(users) for team in teams]
    get_or_load = ctx.services.cache.get_or_load
    answers = await asyncio.gather(
        *(
            get_or_load(("member", ctx.repo.id, pair), partial(ctx.github.is_member, *pair), since)
            for pair in pairs
        )
    )
    return frozenset(
        (team, user.id) for (team, user), yes in zip(pairs, answers, strict=True) if yes
    )


async def default_tip(ctx: StepContext) -> str:
    """The default branch's tip. Settings come from there, never from a PR."""
    repo = ctx.repo
    if repo.default_tip:
        return repo.default_tip

    async def find() -> Trunk:
        name = repo.default_branch
        if not name or not (tip := await ctx.mirror.fetch_branch(name)):
            name = await ctx.github.default_branch()
            tip = name and await ctx.mirror.fetch_branch(name)
        if not name or not tip:
            raise Unavailable("the default branch cannot be found")
        return Trunk(name, tip)

    found = await ctx.services.cache.get_or_load(("default", repo.id), find, ctx.cycle.began)
    repo.default_branch = found.name
    if ctx.cycle.lane == "merge":  # a slower lane could overwrite a later push
        repo.default_tip = found.tip
    return found.tip


async def parsed_file(
    ctx: StepContext,
    commit: str,
    path: str,
    parse: Callable[[bytes | None], T],
    limit: int = MAX_BYTES,
) -> T:
    async def ask() -> T:
        await ctx.mirror.ensure(commit)
        return await asyncio.to_thread(parse, await ctx.mirror.read_file(commit, path, limit))

    return await ctx.services.cache.get_or_load(("file", commit, path, parse), ask)


async def config(ctx: StepContext, commit: str | None = None) -> LoadedConfig:
    commit = commit or await default_tip(ctx)
    loaded = await parsed_file(ctx, commit, CONFIG_PATH, _load_config)
    if ctx.cycle.lane == "merge":
        ctx.repo.config_commit = commit
    return loaded


async def code_owners(ctx: StepContext, commit: str) -> CodeOwners | None:
    for path in codeowners.LOCATIONS:
        if found := await parsed_file(ctx, commit, path, _load_owners, codeowners.MAX_BYTES):
            return found
    return None


async def unknown_owners(ctx: StepContext, commit: str, since: int) -> frozenset[str]:
    ask = partial(ctx.github.unknown_owners, commit)
    return await ctx.services.cache.get_or_load(("unknown owners", ctx.repo.id, commit), ask, since)


async def workflows(ctx: StepContext, commit: str) -> Workflows:
    async def folder() -> str | None:
        await ctx.mirror.ensure(commit)
        return await ctx.mirror.object_at(commit, WORKFLOWS)

    async def ask() -> Workflows:
        await ctx.mirror.ensure(commit)
        files = await ctx.mirror.read_folder(commit, WORKFLOWS, MAX_BYTES)
        return await asyncio.to_thread(parse_workflows, files)

    get_or_load = ctx.services.cache.get_or_load
    tree = await get_or_load(("workflows of", commit), folder)  # most commits share theirs
    return await get_or_load(("workflows", tree), ask) if tree else NO_WORKFLOWS


async def checks(ctx: StepContext, commit: str) -> tuple[Check, ...]:
    """The checks of a commit of the trunk, read once in a cycle."""
    ask = partial(ctx.github.read.checks, commit)
    return await ctx.services.cache.get_or_load(
        ("checks", ctx.repo.id, commit), ask, ctx.cycle.began
    )


def _load_config(data: bytes | None) -> LoadedConfig:
    digest = hashlib.sha256(data or b"").hexdigest()
    try:
        return LoadedConfig(parse_config(data), digest)
    except ConfigError as error:
        return LoadedConfig(Config(), digest, InvalidConfig(CONFIG_PATH, tuple(error.problems)))


def _load_owners(data: bytes | None) -> CodeOwners | None:
    return None if data is None else CodeOwners.parse(data)
