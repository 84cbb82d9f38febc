"""Gathers what is known of the CI that a pull request or a candidate meets."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from bot import lookups
from bot.config.model import Config
from bot.facts import ACTIONS, PullRequest
from bot.gate import candidate_labels
from bot.gate.reasons import InPlace
from bot.gate.route import WORKFLOWS
from bot.gate.testing import PullCI, starts_nothing, valid_proofs
from bot.gate.triggers import CandidateCI, Target
from bot.git.merge import merged_tree, stand_in
from bot.lookups.labels import chosen_labels
from bot.step.context import StepContext
from bot.workflows.forecast import Files
from bot.workflows.model import Workflows


def target(ctx: StepContext, trunk: str) -> Target:
    return Target.of(ctx.app, ctx.repo.full_name, trunk)


def candidate_ci(
    ctx: StepContext,
    trunk: str,
    workflows: Workflows,
    files: Files,
    labels: Sequence[Collection[str]],
) -> CandidateCI:
    """Describe a candidate's CI. `labels` holds those that each of its PRs may pass on."""
    where = target(ctx, trunk)
    carried = candidate_labels.shared(labels, workflows, where.event("pull_request"))
    return CandidateCI(workflows, where, files, carried)


async def pull_ci(
    ctx: StepContext,
    config: Config,
    pr: PullRequest,
    trunk: str,
    tip: str,
    files: tuple[str, ...],
    *,
    in_place: InPlace | None = None,
    since: float,
) -> PullCI:
    """Describe the CI that a PR meets. The wait for its checks began at `since`."""
    workflows = on_trunk = await lookups.workflows(ctx, tip)
    edits_them = any(path.startswith(f"{WORKFLOWS}/") for path in files)
    if edits_them and isinstance(tree := await merged_tree(ctx.mirror, tip, pr.head), str):
        workflows = await lookups.workflows(ctx, await stand_in(ctx.mirror, tree, [tip]))
    labels = await labels_to_pass_on(ctx, pr, workflows, tip)
    alone = candidate_ci(ctx, trunk, workflows, files, [labels])
    # The trunk's workflows must agree, or a PR could excuse itself from CI.
    is_silent = (
        starts_nothing(alone, pr, config)
        and starts_nothing(replace(alone, workflows=on_trunk), pr, config)
        and not await _has_outside_ci(ctx, tip)
    )
    proofs = valid_proofs(ctx.repo.proofs or {}, workflows, ctx.now())
    return PullCI(alone, proofs, in_place, since if is_silent else None)


async def labels_to_pass_on(
    ctx: StepContext, pr: PullRequest, workflows: Workflows, tip: str
) -> tuple[str, ...]:
    steering = candidate_labels.read_by_jobs(pr.labels, workflows)
    chosen = await chosen_labels(ctx, pr, steering, ctx.cycle.began)
    if not (labels := [label for label in steering if label in chosen]):
        return ()
    configs = [
        await lookups.parsed_file(ctx, tip, path, _text)
        for path in candidate_labels.MERGE_BOT_CONFIGS
    ]
    return candidate_labels.without_auto_merge(labels, workflows, "\n".join(configs))


async def _has_outside_ci(ctx: StepContext, tip: str) -> bool:
    """Whether CI outside Actions may report, so that silent workflows prove nothing."""
    if ctx.repo.learned_trigger:
        return True
    checks = await lookups.checks(ctx, tip)
    return any(check.app_slug != ACTIONS and not check.is_own for check in checks)


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")
