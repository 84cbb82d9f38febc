"""Checks a PR's description against the sections that the config requires."""

from __future__ import annotations

import asyncio
import re
import unicodedata
from collections.abc import Sequence

from bot.config.housekeeping import TemplateSection
from bot.github.issues import report_check
from bot.housekeeping.context import IssueContext, digest
from bot.housekeeping.markdown import blocks, split_lines
from bot.messages import housekeeping as messages
from bot.messages.description import clean_description
from bot.messages.housekeeping import TemplateFault

_SEPARATOR = re.compile(r"[,\n\N{IDEOGRAPHIC COMMA}]")
_UNTICKED = re.compile(r"^[ \t]*[-*+] +\[ \].*", re.MULTILINE)
_BULLET = re.compile(r"^[ \t]*[-*+] +(?:\[[xX]\])?", re.MULTILINE)


def judge_description(body: str, required: Sequence[TemplateSection]) -> list[TemplateFault]:
    found = _sections(body, {_fold(section.heading) for section in required})
    places = {heading: place for place, heading in enumerate(found)}
    faults, previous = [], None
    for section in required:
        if (heading := _fold(section.heading)) not in found:
            faults.append(TemplateFault(section, "missing"))
            continue
        if previous and places[heading] < places[_fold(previous)]:
            faults.append(TemplateFault(section, "misplaced", (previous,)))
        previous = section.heading
        text = found[heading]
        if not section.choices:
            faults += [] if text.strip() else [TemplateFault(section, "empty")]
        elif not (values := _values(text)):
            faults.append(TemplateFault(section, "empty"))
        elif unknown := _unknown(values, section.choices):
            faults.append(TemplateFault(section, "unknown", unknown))
    return faults


async def check_template(subject: IssueContext) -> None:
    config, pull = subject.settings.config, subject.open_pull
    if not (pull and config.template):
        return
    # A bot cannot fill in a template, and a required check must still report.
    required = config.template if subject.by_a_person else ()
    faults = await asyncio.to_thread(judge_description, subject.issue.body, required)
    title, summary = messages.template_report(faults, was_checked=subject.by_a_person)
    name = config.template_check
    if (report := digest(f"{pull.head} {name} {summary}")) != subject.memory.template_reported:
        await subject.remember(template_reported="")
        await report_check(
            subject.ctx.github, pull.head, name, passed=not faults, title=title, summary=summary
        )
        await subject.remember(template_reported=report)


def _sections(body: str, required: set[str]) -> dict[str, str]:
    """Each required heading's text, up to the next heading that is required or no deeper."""
    text = unicodedata.normalize("NFKC", clean_description(body))
    lines = split_lines(text)
    starts: list[tuple[str, int, range]] = []
    for token, span, title in blocks(text, "heading"):
        name, depth = _fold(title), len(token.markup)
        is_inner = starts and starts[-1][0] in required and depth > starts[-1][1]
        if name in required or (token.markup.startswith("#") and not is_inner):
            starts.append((name, depth, span))
    ends = [span.start for _, _, span in starts[1:]]
    found: dict[str, str] = {}
    for (name, _, span), end in zip(starts, [*ends, len(lines)], strict=False):
        found.setdefault(name, "".join(lines[span.stop : end]))
    return found


def _values(text: str) -> list[str]:
    listed = _SEPARATOR.split(_BULLET.sub("", _UNTICKED.sub("", text)))
    return [value.strip() for value in listed if _fold(value)]


def _unknown(values: Sequence[str], choices: Sequence[str]) -> tuple[str, ...]:
    # A choice with a comma in it is split as the author's text is.
    allowed = {_fold(part) for choice in choices for part in _SEPARATOR.split(choice)}
    return tuple(dict.fromkeys(value for value in values if _fold(value) not in allowed))


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).strip(" #*_`:.")
