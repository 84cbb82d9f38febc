"""Gathers the evidence on failed checks, and asks the classifier."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from bot import lookups
from bot.config.model import Config
from bot.config.policy_sections import FailuresConfig
from bot.facts import ACTIONS, Check, PullRequest
from bot.gate.evidence import Evidence, from_log, from_report
from bot.gate.failures import (
    Excuse,
    FailureContext,
    classify,
    failures_on_base,
    may_be_blameless,
    unstable_in,
)
from bot.github.job_logs import LogOutOfReach, read_log, read_report
from bot.lookups.blocks import labelled_issues
from bot.lookups.labels import chosen_labels
from bot.step.cache import ANY_AGE, Cache
from bot.step.context import StepContext

MAX_EXAMINED = 20  # failures of one commit; the rest count as new
MAX_COMPARED = 5  # failures on the base that each is compared with
READ_AT_ONCE = 4
KEPT_CHARACTERS = 16_000_000

# A finished check never changes, so its evidence is kept for longer than the cache keeps answers.
_kept: WeakKeyDictionary[Cache, LRUCache[tuple[int, int, float], Evidence]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class Findings:
    excuses: tuple[Excuse, ...]
    evidence: dict[Check, Evidence]


async def unstable_patterns(ctx: StepContext, config: Config) -> tuple[str, ...]:
    label = config.failures.unstable_issue_label
    patterns = config.failures.unstable
    for issue in await labelled_issues(ctx, (label,)) if label else ():
        # An issue form labels anybody's issue, and its author can retitle it at will.
        author, named = issue.author, unstable_in(issue.title)
        if named and author and await lookups.access(ctx, author, ANY_AGE) != "none":
            patterns += named
    return patterns


async def excusing_labels(
    ctx: StepContext, config: Config, pr: PullRequest, since: int
) -> tuple[str, ...]:
    return await chosen_labels(ctx, pr, [rule.label for rule in config.failures.suppress], since)


async def find_excuses(
    ctx: StepContext,
    config: Config,
    failed: Sequence[Check],
    *,
    base: str,
    labels: Collection[str] = (),
    on_candidate: bool,
) -> tuple[Excuse, ...]:
    given = FailureContext(
        config.failures, await unstable_patterns(ctx, config), labels, on_candidate
    )
    return (await examine(ctx, failed, base, given, every_error=False)).excuses


async def fail_alike(ctx: StepContext, failed: Sequence[Check], base: str) -> bool:
    """Whether each of these jobs failed with the same errors on another commit."""
    given = FailureContext(FailuresConfig(), (), (), on_candidate=True)
    return len((await examine(ctx, failed, base, given, every_error=False)).excuses) == len(failed)


async def examine(
    ctx: StepContext,
    failed: Sequence[Check],
    base: str | None,
    given: FailureContext,
    *,
    every_error: bool,
) -> Findings:
    """Classify failures. Unless `every_error`, a log is read only if it could excuse its job."""
    unexcused = [check for check in failed if not classify(check, (), {}, given)]
    suspects = [check for check in unexcused if may_be_blameless(check, given.config)]
    on_base: Sequence[Check] = ()
    if base and suspects and given.config.broken_trunk:
        on_base = await lookups.checks(ctx, base)
    may_be_flaky = given.config.flaky and not given.on_candidate
    hopeful = [
        check for check in suspects if may_be_flaky or failures_on_base(check, on_base, given)
    ]
    wanted = dict.fromkeys([*hopeful, *unexcused, *failed] if every_error else hopeful)
    examined = [check for check in wanted if check.kind == "run"][:MAX_EXAMINED]
    evidence = await _read_all(ctx, examined)
    for turn in range(MAX_COMPARED):
        open_cases = (
            check
            for check in examined
            if evidence[check].errors and not classify(check, on_base, evidence, given)
        )
        others = (
            twin
            for c in open_cases
            for twin in failures_on_base(c, on_base, given)[turn : turn + 1]
        )
        evidence |= await _read_all(ctx, others)
    excuses = (classify(check, on_base, evidence, given) for check in failed)
    return Findings(tuple(filter(None, excuses)), evidence)


async def _read_all(ctx: StepContext, checks: Iterable[Check]) -> dict[Check, Evidence]:
    kept = _kept.setdefault(ctx.services.cache, LRUCache(KEPT_CHARACTERS, lambda e: len(repr(e))))
    turns = asyncio.Semaphore(READ_AT_ONCE)

    async def get_or_load(check: Check) -> tuple[Check, Evidence]:
        key = ctx.repo.id, check.id, check.changed_at
        if (evidence := kept.get(key)) is None:
            try:
                async with turns:
                    evidence = await _read(ctx, check)
            except LogOutOfReach:
                return check, Evidence()
            if evidence.headline or check.app_slug == ACTIONS:  # a report can be filled in later
                kept[key] = evidence
        return check, evidence

    return dict(await asyncio.gather(*map(get_or_load, dict.fromkeys(checks))))


async def _read(ctx: StepContext, check: Check) -> Evidence:
    log = await read_log(ctx.github, check.id) if check.app_slug == ACTIONS else ""
    if log:
        return await asyncio.to_thread(from_log, log)
    report = await read_report(ctx.github, check.id)
    evidence = from_report(*report) if report else Evidence()
    # Annotations show only some of a job's errors, so they cannot stand in for its log.
    return Evidence(evidence.headline) if log is None else evidence
