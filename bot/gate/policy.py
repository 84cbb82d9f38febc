"""What a project asks of a pull request beyond its branch's rules."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from msgspec import Struct

from bot.config.model import Config
from bot.config.policy_sections import LabelsConfig
from bot.facts import PullRequest
from bot.gate.checks import Names, Wanted, current
from bot.gate.reasons import LabelMissing, LabelsForbidden, LabelUnchosen, Reason
from bot.git.model import Commit
from bot.patterns import matches_name

_REVISION = re.compile(
    r"^[ \t]*Differential Revision:[^\S\n]*[\[<]?(?:https?://\S{1,200}/)?(D\d{1,12})\b",
    re.IGNORECASE | re.MULTILINE,
)
_RESOLVED = re.compile(
    r"^(?:Summary:)?[ \t]*Pull[ -]Request[ -]resolved:[ \t]*(\S+)/pull/(\d{1,9})[ \t\r]*$",
    re.IGNORECASE | re.MULTILINE,
)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{40})", re.MULTILINE)


class Policy(Struct, frozen=True):
    refusals: tuple[Reason, ...] = ()
    waits: tuple[Reason, ...] = ()
    wanted: tuple[Wanted, ...] = ()
    most_excuses: int | None = None  # flaky and broken-trunk ones; past it, none of them stands
    rule: str | None = None
    held_by: tuple[str, ...] = ()  # checks that `waits` speaks for, and that never refuse


def judge_labels(
    labels: Sequence[str], config: LabelsConfig, chosen: Collection[str]
) -> list[Reason]:
    """What the labels hold against a merge. Any can forbid; only a `chosen` one can permit."""

    def fitting(patterns: Sequence[str]) -> tuple[str, ...]:
        return tuple(label for label in labels if any(matches_name(p, label) for p in patterns))

    reasons: list[Reason] = []
    present = fitting(config.required)
    if config.required and not any(label in chosen for label in present):
        reasons.append(LabelUnchosen(present) if present else LabelMissing(config.required))
    if forbidden := fitting(config.forbidden):
        reasons.append(LabelsForbidden(forbidden))
    return reasons


def guarded_labels(config: Config) -> tuple[str, ...]:
    """Patterns of the labels that gate a merge, start CI or excuse a failure."""
    labels, failures = config.labels, config.failures
    return (
        *(*labels.required, *labels.forbidden, *labels.add_on_merge, *labels.blocking_issue),
        *(rule.label for rule in failures.suppress),
        *filter(None, [failures.unstable_issue_label]),
    )


def linked_revision(pr: PullRequest) -> str | None:
    found = _REVISION.search(pr.body.lstrip("\ufeff")) or re.fullmatch(
        r"export-(D\d+)", pr.head_branch
    )
    return found[1].upper() if found else None


def has_succeeded(pr: PullRequest, pattern: str) -> bool:
    found = Names(current(pr.checks)).find(Wanted(pattern, glob=True))
    return bool(found) and all(check.state == "success" for check in found)


def resolved_pulls(commits: Sequence[Commit], repository_url: str) -> dict[int, str]:
    """Each PR that the commits land and do not revert, with its commit.

    Only a message's last such line counts: an earlier one was quoted from a description.
    """
    reverted = {sha for commit in commits for sha in _REVERTS.findall(commit.message)}
    return {
        int(number): commit.sha
        for commit in commits
        for url, number in _RESOLVED.findall(commit.message)[-1:]
        if url.lower() == repository_url.lower() and commit.sha not in reverted
    }
