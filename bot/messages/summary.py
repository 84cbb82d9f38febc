"""The CI summary comment."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import Template

from bot.facts import Check
from bot.gate.evidence import Evidence
from bot.gate.failures import Excuse
from bot.gate.reasons import MergeBlocked
from bot.messages.policy_reasons import blocked_by, grounds
from bot.messages.text import code, link, short

HEADING = "### CI summary"
OPTED_OUT = f"{HEADING}\nSwitched off for this PR."
# Characters for each list. With the links they stay under GitHub's 65,536 for a comment.
ROOM_FOR_NEW = 20_000
ROOM_FOR_OTHERS = 5_000
EXCUSED = {"broken trunk": "Broken trunk", "flaky": "Flaky", "unstable": "Unstable"}


@dataclass(frozen=True, slots=True)
class Report:
    number: int
    head: str
    merge_base: str | None
    passed: int
    new: Sequence[Check]
    excuses: Sequence[Excuse]
    pending: Sequence[Check]
    evidence: Mapping[Check, Evidence]
    required: frozenset[Check]
    most_excused: int | None  # given only if the excuses are more than that
    block: MergeBlocked | None = None


def summary(report: Report, links: Mapping[str, str], handle: str) -> str:
    def failure(check: Check, note: str = "") -> str:
        error = report.evidence.get(check, Evidence()).headline
        said = code(error) if error else check.conclusion.replace("_", " ")
        return f"- {link(check.label, check.url)}: {said}{note}"

    def excused(excuse: Excuse) -> str:
        blocks = "; **required**, so it still blocks" if excuse.check in report.required else ""
        return failure(excuse.check, grounds(excuse) + blocks)

    def unfinished(state: str) -> list[str]:
        return [f"- {link(c.label, c.url)}" for c in report.pending if c.state == state]

    new = [failure(check) for check in report.new]
    others = {
        **{
            title: [excused(excuse) for excuse in report.excuses if excuse.kind == kind]
            for kind, title in EXCUSED.items()
        },
        "Awaiting approval": unfinished("held"),
        "Pending": unfinished("pending"),
    }
    counts = [f"{len(lines)} {title.lower()}" for title, lines in others.items() if lines]
    verdict = f"{len(new) or 'No'} new failure{'' if len(new) == 1 else 's'}"
    base = f", merge base {short(report.merge_base)}" if report.merge_base else ""
    parts = [
        f"{HEADING}\n**{verdict}**, {', '.join([*counts, f'{report.passed} passed'])}."
        if new or counts or report.passed
        else f"{HEADING}\nNo check has passed or failed yet.",
        f"Head {short(report.head)}{base}.",
        report.block and blocked_by(report.block),
        new and f"**New failures**\n{_fitted(new, ROOM_FOR_NEW)}",
        *(
            f"<details><summary>{title} ({len(lines)})</summary>\n\n"
            f"{_fitted(lines, ROOM_FOR_OTHERS)}\n\n</details>"
            for title, lines in others.items()
            if lines
        ),
        report.most_excused is not None and _past_the_allowance(report.most_excused),
        " · ".join(_helpful(text, address, report) for text, address in links.items()),
        f"<sub>Comment `@{handle} drci` to refresh this.</sub>",
    ]
    return "\n\n".join(part for part in parts if isinstance(part, str) and part)


def is_off() -> str:
    return "The CI summary is off. Set `summary.enabled: true` in `.github/trunkline.yml`."


def not_for_this_pr(label: str) -> str:
    return (
        f"This PR gets no CI summary: it is closed, or has opted out by the label {code(label)} "
        "or by `<!-- no-ci-summary -->` in its description."
    )


def _past_the_allowance(limit: int) -> str:
    if not limit:
        return "This PR's merge rule or the config lets `merge` excuse no flaky or trunk failure."
    return (
        f"More than {limit} failures are flaky or broken on the trunk, so `merge` excuses none of "
        "those."
    )


def _helpful(text: str, address: str, report: Report) -> str:
    url = Template(address).safe_substitute(number=report.number, head=report.head)
    return re.sub(r"^\[`([\w ]+)`\]", r"[\1]", link(text, url))


def _fitted(lines: Sequence[str], room: int) -> str:
    for count, line in enumerate(lines):
        if (room := room - len(line) - 1) < 0:
            return "\n".join([*lines[:count], f"- and {len(lines) - count} more"])
    return "\n".join(lines)
