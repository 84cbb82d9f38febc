"""What housekeeping tells people."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from bot.config.fields import nearest
from bot.config.housekeeping import TemplateSection
from bot.messages.reasons import names
from bot.messages.text import code, listed

_MAX_SUMMARY = 60_000  # characters; GitHub takes 65,535

LABELS_NOT_YOURS = (
    "### Labels not added\nOnly this PR's author and people with write access may label it."
)
CI_TAGS_HELD = (
    "The workflows behind `ciflow/` labels run with this repository's secrets. On this PR they "
    "start once someone with write access approves the head commit or has it merged, and each "
    "push needs that anew."
)


@dataclass(frozen=True, slots=True)
class TemplateFault:
    section: TemplateSection
    kind: Literal["missing", "misplaced", "empty", "unknown"]
    names: tuple[str, ...] = ()  # the unknown values, or the heading that it must follow


def too_many_labels(limit: int) -> str:
    return f"### Labels not added\nOne command may name {limit} labels at most."


def labels_not_added(
    added: Sequence[str],
    unknown: Sequence[str],
    protected: Sequence[str],
    refusal: str | None,
    defined: Collection[str],
) -> str:
    lines = ["### Some labels not added" if added else "### Labels not added"]
    for name in unknown[:20]:
        near = nearest(name, defined)
        hint = f"Did you mean {code(near)}?" if near else "Put quotes around a name with spaces."
        lines.append(f"- This repository has no label {code(name)}. {hint}")
    if protected:
        lines.append(f"- Only people with write access may add {names(protected)}. Ask a reviewer.")
    if refusal:
        lines.append(f"- {code(refusal)}")
    return "\n".join(lines) + (f"\n\nAdded {names(added)}." if added else "")


def unknown_ci_labels(unknown: Sequence[str], known: Sequence[str]) -> str:
    return (
        f"No CI starts for {names(unknown)}. The labels that start CI are {names(known, 100)}. "
        "To add one, list it under `chores.ci_tags` in `.github/trunkline.yml`, or under "
        "`ciflow_push_tags` in `.github/pytorch-probot.yml`."
    )


def invalid_file(path: str, problems: Sequence[str]) -> str:
    return "\n".join(
        [
            f"### {code(path)} cannot be used",
            "For maintainers: its chores are off until it is fixed on the default branch. "
            "This PR is not the cause, and no merge is held up.",
            *(f"- {problem}" for problem in problems),
        ]
    )


def template_report(faults: Sequence[TemplateFault], *, was_checked: bool) -> tuple[str, str]:
    """A check run's title and summary."""
    if not was_checked:
        return "Not checked", "The template does not apply to a bot's pull requests."
    if not faults:
        return "The description follows the template", "Every required section is filled in."
    headings = dict.fromkeys(fault.section.heading for fault in faults)
    lines = "\n".join(f"- {_fault(fault)}" for fault in faults)[:_MAX_SUMMARY]
    advice = "Edit the description, and this check runs again."
    return f"Fix {listed(headings, 3)}"[:200], f"{lines}\n\n{advice}"


def _fault(fault: TemplateFault) -> str:
    section, given = fault.section, names(fault.names)
    heading = code(section.heading)
    if fault.kind == "misplaced":
        return f"{heading} must come after {given}."
    cause = {
        "missing": f"{heading} is missing: add the line {code('### ' + section.heading)}.",
        "empty": f"{heading} is empty.",
        "unknown": f"{heading} does not allow {given}.",
    }[fault.kind]
    choices = ", ".join(map(code, section.choices))
    return (
        f"{cause} Write one or more of these, with commas between: {choices}." if choices else cause
    )
