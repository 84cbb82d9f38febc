"""A repository's housekeeping settings and files, read from its default branch through git."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from bot import lookups
from bot.config.housekeeping import HousekeepingConfig
from bot.config.model import CONFIG_PATH, Config, parse_config
from bot.config.yaml_tree import MAX_BYTES, ConfigError
from bot.gate.route import WORKFLOWS
from bot.housekeeping.files import PROBOT, Implication, Probot, parse_implications, parse_probot
from bot.housekeeping.labeler_file import Labeler, parse_labeler
from bot.housekeeping.protection import Protection, configured_patterns, permitting_patterns
from bot.step.context import StepContext
from bot.store.housekeeping_tables import HousekeepingSource
from bot.workflows.labels import labels_that_steer, read_workflows, runs_labeler

T = TypeVar("T")
FOLDER = ".github"
TRUST_TIP_FOR = 600  # seconds, in case the webhook of a push is lost


@dataclass(frozen=True)
class HousekeepingSettings:
    config: HousekeepingConfig = field(
        default_factory=HousekeepingConfig
    )  # with what pytorch-probot.yml adds
    labeler: Labeler | None = None
    implications: tuple[Implication, ...] = ()
    protection: Protection = field(default_factory=lambda: Protection(["*"]))
    # The labels that excuse a check, pass a gate or start CI by themselves.
    permitting: Protection = field(default_factory=lambda: Protection(["*"]))
    has_code_owners: bool = False
    faults: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by path

    @cached_property
    def covers_issues(self) -> bool:
        return bool(self.implications or self.config.cc or self.config.tracking_issue)

    @cached_property
    def asks_owners(self) -> bool:
        return self.has_code_owners and self.config.request_reviews

    @cached_property
    def covers_pulls(self) -> bool:
        """Whether any step applies to PRs, other than review requests."""
        config = self.config
        labels = self.labeler or config.title_labels or config.contributor_label
        others = config.ci_tags or config.welcome or config.template or config.cancel_on_close
        return bool(self.covers_issues or labels or others)


def build_settings(files: Mapping[str, bytes], has_code_owners: bool) -> HousekeepingSettings:
    """Build settings from the files of `.github/` and its workflows. A bad one is left out."""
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
    workflows = read_workflows(data for path, data in files.items() if path.startswith(WORKFLOWS))
    steering = ["*"] if faults else labels_that_steer(workflows)
    protection = Protection([*configured_patterns(config), *steering], implications)
    permitting = Protection([*permitting_patterns(config), *steering])
    labeler_path = f"{FOLDER}/{probot.labeler_config}"
    is_ours = not runs_labeler(workflows, labeler_path)
    labeler = read(labeler_path, parse_labeler) if is_ours else None
    # The merge lane reports on the config itself. It might have switched review requests off.
    config_is_valid = faults.pop(CONFIG_PATH, None) is None
    section = _with_probot(config.chores, probot)
    has_code_owners = has_code_owners and config_is_valid
    return HousekeepingSettings(
        section, labeler, implications, protection, permitting, has_code_owners, faults
    )


def _with_probot(config: HousekeepingConfig, probot: Probot) -> HousekeepingConfig:
    prefixes = (f"{name}*" for name in probot.retryable_workflows)
    return config.model_copy(
        update={
            "tracking_issue": config.tracking_issue or probot.tracking_issue,
            "ci_tags": (*config.ci_tags, *probot.ciflow_push_tags),
            "retry_workflows": (*config.retry_workflows, *prefixes),
        }
    )


async def note_source(ctx: StepContext, branch: str, *, moved: bool) -> HousekeepingSource:
    source = await ctx.db.get(HousekeepingSource, ctx.repo.id)
    if source is None:
        ctx.db.add(source := HousekeepingSource(repo_id=ctx.repo.id, branch=branch, tip=None))
    elif moved or source.branch != branch:
        source.branch, source.tip = branch, None
    return source


async def load_settings(
    ctx: StepContext, source: HousekeepingSource | None = None
) -> HousekeepingSettings:
    source = source or await ctx.db.get(HousekeepingSource, ctx.repo.id)
    if source and (source.tip is None or ctx.now() > source.fetched_at + TRUST_TIP_FOR):
        source.tip, source.fetched_at = await ctx.mirror.fetch_branch(source.branch), ctx.now()
    if source is None or (tip := source.tip) is None:
        return HousekeepingSettings()

    async def ask() -> HousekeepingSettings:
        await ctx.mirror.ensure(tip)
        files = await ctx.mirror.read_folder(tip, FOLDER, MAX_BYTES)
        files |= await ctx.mirror.read_folder(tip, WORKFLOWS, MAX_BYTES)
        owners = await lookups.code_owners(ctx, tip)
        return await asyncio.to_thread(build_settings, files, owners is not None)

    return await ctx.services.cache.get_or_load(("housekeeping setup", tip), ask)
