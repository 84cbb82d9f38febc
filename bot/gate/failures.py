"""Sorts failed checks into new, broken trunk, flaky and unstable.

The summary, the gate and the candidates all go by `classify`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from bot.config.policy_sections import FailuresConfig
from bot.facts import Check
from bot.gate.checks import current, is_named
from bot.gate.evidence import Evidence
from bot.gate.merge_rules import is_agreement
from bot.patterns import matches_name

Kind = Literal["broken trunk", "flaky", "unstable"]

# `2, 5` or `2/5` among a job's matrix values, and the runner after it.
_SHARD = re.compile(
    r"(?:(?<=\()|, )(\d{1,4})(?:, |/)(\d{1,4})(?:, [^,()]+)?(?=[,)])"
    r"|\bshard[ _-]?\d+(?:(?:/| of )\d+)?"
)


class Excuse(Struct, frozen=True):
    check: Check
    kind: Kind
    error: str = ""
    on_base: Check | None = None  # the same failure on the trunk
    label: str = ""  # the PR's label that suppresses the check


@dataclass(frozen=True, slots=True)
class FailureContext:
    config: FailuresConfig
    unstable: Sequence[str]
    labels: Collection[str]
    on_candidate: bool


def job_of(check: Check) -> str:
    """The job without its shard: `test (default, 2, 5, linux.2xlarge)` is `test (default)`."""

    def unless_a_shard(found: re.Match[str]) -> str:
        return found[0] if found[1] and int(found[1]) > int(found[2]) else ""

    return _SHARD.sub(unless_a_shard, check.label)


def unstable_in(title: str) -> tuple[str, ...]:
    """The patterns for an issue titled `UNSTABLE workflow / job`: that job, in all its shards."""
    word, _, job = " ".join(title.split()).partition(" ")
    if word.upper() != "UNSTABLE" or not job or "*" in job or "?" in job or is_agreement(job):
        return ()
    return job, f"{job[:-1]}, *)" if job.endswith(")") else f"{job} (*)"


def may_be_blameless(check: Check, config: FailuresConfig) -> bool:
    """Whether its errors could excuse it. A job that was cut short may have had more to report."""
    ran_to_its_end = check.kind == "run" and check.conclusion == "failure"
    return (
        ran_to_its_end and not is_agreement(check.name) and not is_named(check, config.always_new)
    )


def failures_on_base(check: Check, base: Sequence[Check], given: FailureContext) -> list[Check]:
    """The same job's failures on the base, its own shard first."""
    if not given.config.broken_trunk or not may_be_blameless(check, given.config):
        return []
    job = job_of(check)
    found = [
        other
        for other in (current(base) if given.on_candidate else base)
        if (other.kind, other.conclusion) == ("run", "failure")
        and _may_share_an_app(other, check)
        and job_of(other) == job
    ]
    return sorted(found, key=lambda other: (other.name != check.name, -other.id))


def _may_share_an_app(on_base: Check, check: Check) -> bool:
    """Whether one App may have sent both. On the base, a private App has only its slug."""
    return on_base.app_id == check.app_id if on_base.app_id else on_base.app_slug == check.app_slug


def classify(
    check: Check, base: Sequence[Check], evidence: Mapping[Check, Evidence], given: FailureContext
) -> Excuse | None:
    """Find a failure's excuse, or None if it is new. `evidence` covers the base's checks too."""
    config, own = given.config, evidence.get(check, Evidence())
    if is_agreement(check.name):
        return None
    if is_named(check, given.unstable):
        return Excuse(check, "unstable", own.headline)
    for twin in failures_on_base(check, base, given) if own.says_more_than(check.label) else ():
        if own.is_within(evidence.get(twin, Evidence())):
            return Excuse(check, "broken trunk", own.headline, twin)
    if given.on_candidate:
        return None
    labels = {label.lower() for label in given.labels}
    for rule in config.suppress:
        if rule.label.lower() in labels and is_named(check, rule.checks):
            return Excuse(check, "flaky", own.headline, label=rule.label)
    known = [text for rule in config.flaky if is_named(check, [rule.check]) for text in rule.errors]
    fits = (any(matches_name(f"*{text}*", error) for text in known) for error in own.errors)
    if own.errors and may_be_blameless(check, config) and all(fits):
        return Excuse(check, "flaky", own.headline)
    return None


def within_allowance(excuses: Sequence[Excuse], limit: int | None) -> tuple[Excuse, ...]:
    """The excuses that stand. Past the limit only unstable ones do, lest a new fault hide."""
    unstable = tuple(excuse for excuse in excuses if excuse.kind == "unstable")
    return tuple(excuses) if limit is None or len(excuses) - len(unstable) <= limit else unstable
