"""A repository's chore settings and files together, read from its default branch through git."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from bot import lookups
from bot.config.chores import Chores
from bot.config.load import ConfigError, parse_config
from bot.config.model import CONFIG_PATH, Config
from bot.config.yaml_tree import MAX_BYTES
from bot.gate.route import WORKFLOWS
from bot.housekeeping import workflow_hints
from bot.housekeeping.files import PROBOT, Implication, Probot, parse_implications, parse_probot
from bot.housekeeping.labeler_file import Labeler, parse_labeler
from bot.housekeeping.protection import Protection, configured_patterns, permitting_patterns
from bot.step.context import StepContext
from bot.store.chore_tables import ChoreSource

T = TypeVar("T")
FOLDER = ".github"
TRUST_TIP_FOR = 600  # seconds, in case the webhook of a push is lost


@dataclass(frozen=True)
class Setup:
    chores: Chores = field(default_factory=Chores)  # with what pytorch-probot.yml adds
    labeler: Labeler | None = None
    implications: tuple[Implication, ...] = ()
    protection: Protection = field(default_factory=lambda: Protection(["*"]))
    # The labels that excuse a check, pass a gate or start CI by themselves.
    permitting: Protection = field(default_factory=lambda: Protection(["*"]))
    has_code_owners: bool = False
    faults: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by path

    @cached_property
    def tends_issues(self) -> bool:
        return bool(self.implications or self.chores.cc or self.chores.tracking_issue)

    @cached_property
    def asks_owners(self) -> bool:
        return self.has_code_owners and self.chores.request_reviews

    @cached_property
    def tends_pulls(self) -> bool:
        """Review requests aside, which only new changes call for."""
        chores = self.chores
        labels = self.labeler or chores.title_labels or chores.contributor_label
        others = chores.ci_tags or chores.welcome or chores.template or chores.cancel_on_close
        return bool(self.tends_issues or labels or others)


def build_setup(files: Mapping[str, bytes], has_code_owners: bool) -> Setup:
    """`files` holds those of `.github/` and its workflows, by path. A bad one is left out."""
    faults: dict[str, tuple[str, ...]] = {}

    def read(path: str, parse: Callable[[bytes], T]) -> T | None:
        try:
            return parse(files[path]) if path in files else None
        except ConfigError as error:
            faults[path] = tuple(error.problems)
            return None

    config = read(CONFIG_PATH, parse_config) or Config()
    probot = read(f"{FOLDER}/{PROBOT}", parse_probot) or Probot()
    implications = read(f"{FOLDER}/{probot.label_to_label_config}", parse_implications) or ()
    workflows = workflow_hints.read_workflows(
        data for path, data in files.items() if path.startswith(WORKFLOWS)
    )
    steering = ["*"] if faults else workflow_hints.labels_that_steer(workflows)
    protection = Protection([*configured_patterns(config), *steering], implications)
    permitting = Protection([*permitting_patterns(config), *steering])
    labeler_path = f"{FOLDER}/{probot.labeler_config}"
    is_ours = not workflow_hints.runs_labeler(workflows, labeler_path)
    labeler = read(labeler_path, parse_labeler) if is_ours else None
    # The merge lane reports on the config itself. It might have switched review requests off.
    config_is_valid = faults.pop(CONFIG_PATH, None) is None
    chores = _with_probot(config.chores, probot)
    has_code_owners = has_code_owners and config_is_valid
    return Setup(chores, labeler, implications, protection, permitting, has_code_owners, faults)


def _with_probot(chores: Chores, probot: Probot) -> Chores:
    prefixes = (f"{name}*" for name in probot.retryable_workflows)
    return chores.model_copy(
        update={
            "tracking_issue": chores.tracking_issue or probot.tracking_issue,
            "ci_tags": (*chores.ci_tags, *probot.ciflow_push_tags),
            "retry_workflows": (*chores.retry_workflows, *prefixes),
        }
    )


async def note_source(ctx: StepContext, branch: str, *, moved: bool) -> ChoreSource:
    source = await ctx.db.get(ChoreSource, ctx.repo.id)
    if source is None:
        ctx.db.add(source := ChoreSource(repo_id=ctx.repo.id, branch=branch, tip=None))
    elif moved or source.branch != branch:
        source.branch, source.tip = branch, None
    return source


async def load_setup(ctx: StepContext, source: ChoreSource | None = None) -> Setup:
    source = source or await ctx.db.get(ChoreSource, ctx.repo.id)
    if source and (source.tip is None or ctx.now() > source.fetched_at + TRUST_TIP_FOR):
        source.tip, source.fetched_at = await ctx.mirror.fetch_branch(source.branch), ctx.now()
    if source is None or (tip := source.tip) is None:
        return Setup()

    async def ask() -> Setup:
        await ctx.mirror.ensure(tip)
        files = await ctx.mirror.read_folder(tip, FOLDER, MAX_BYTES)
        files |= await ctx.mirror.read_folder(tip, WORKFLOWS, MAX_BYTES)
        owners = await lookups.code_owners(ctx, tip)
        return await asyncio.to_thread(build_setup, files, owners is not None)

    return await ctx.services.cache.get_or_load(("chore setup", tip), ask)
