"""Gathers what a project's merge policy is judged by."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from bot import lookups
from bot.commands.model import Merge
from bot.config.merge_rules import MERGE_RULES_PATH, MergeRule, parse_merge_rules
from bot.config.model import Config
from bot.config.yaml_tree import ConfigError
from bot.facts import PullRequest
from bot.gate import merge_rules
from bot.gate.policy import Policy, has_succeeded, judge_labels, linked_revision
from bot.gate.reasons import InternalReviewPending, InvalidConfig, Reason
from bot.gate.reviews import Membership
from bot.github.errors import Refused
from bot.lookups.labels import chosen_labels
from bot.patterns import matches_name
from bot.step.context import StepContext


async def policy_for(
    ctx: StepContext,
    config: Config,
    pr: PullRequest,
    files: Sequence[str],
    options: Merge,
    since: int,
) -> Policy:
    forced = options.force is not None
    refusals: list[Reason] = []
    if not forced:
        chosen = await chosen_labels(ctx, pr, config.labels.required, since)
        refusals += judge_labels(pr.labels, config.labels, chosen)
    waits: list[Reason] = []
    held_by: tuple[str, ...] = ()
    if (check := config.internal_review.check) and (revision := linked_revision(pr)):
        held_by = (check,)
        if not has_succeeded(pr, check):
            waits.append(InternalReviewPending(revision, check))

    rule = await _rule_for(ctx, pr, files, since, forced=forced)
    if isinstance(rule, Reason):
        (waits if isinstance(rule, InvalidConfig) else refusals).append(rule)
        rule = None
    wanted = merge_rules.mandatory(rule, forced=forced) if rule else ()
    return Policy(
        tuple(refusals),
        tuple(waits),
        # The gate ignores the check that holds a PR, so a rule would never see it report.
        wanted=tuple(w for w in wanted if not any(matches_name(p, w.name) for p in held_by)),
        most_excuses=0 if rule and not rule.ignore_flaky_failures else config.failures.most_excused,
        rule=rule.name if rule else None,
        held_by=held_by,
    )


async def _rule_for(
    ctx: StepContext, pr: PullRequest, files: Sequence[str], since: int, *, forced: bool
) -> MergeRule | Reason | None:
    """The merge rule that lets the PR in, or why none does. None if there are no rules."""
    rules = await lookups.parsed_file(ctx, await lookups.default_tip(ctx), MERGE_RULES_PATH, _load)
    if rules is None or isinstance(rules, Reason):
        return rules
    covering = await asyncio.to_thread(merge_rules.covering, rules, files)
    if isinstance(covering, Reason):
        return covering
    users = merge_rules.approvers(pr)
    unmet = [rule for rule in covering if not merge_rules.is_approved(rule, users)]
    memberships: set[Membership] = set()
    for team in {name for rule in unmet for name in rule.approved_by if "/" in name}:
        with suppress(Refused):  # a team that the App may not read approves nothing
            memberships |= await lookups.memberships(ctx, [team], users, since)
    return merge_rules.choose(covering, users, memberships, pr.checks, forced=forced)


def _load(data: bytes | None) -> tuple[MergeRule, ...] | InvalidConfig | None:
    try:
        return None if data is None else parse_merge_rules(data)
    except ConfigError as error:
        return InvalidConfig(MERGE_RULES_PATH, tuple(error.problems))
