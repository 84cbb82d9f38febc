"""The commits and PRs that the bot writes out of other PRs' words.

A candidate keeps its PRs' words so that checks of those words pass.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from bot.commands.model import CherryPick, Revert
from bot.facts import PullRequest
from bot.gate.rebase_revert import Landed
from bot.messages.description import clean_description, inert, one_line
from bot.messages.text import COMMENT_LIMIT, code, fit, listed

LONGEST_TITLE = 256
_BREAK = "\N{ZERO WIDTH SPACE}"
_CLOSING = re.compile(
    r"(?<![A-Za-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
    r"(?=[\s:*_\[<(]{0,100}(?:https?://|gh-\d|(?:[\w.-]{1,100}/[\w.-]{1,100})?#\d)|\s{100})",
    re.IGNORECASE,
)
_TRAILER_LAST = re.compile(r"\n[\w-]+: [^\n]*\Z")
MAX_LINES = 50  # of subjects, and of sign-offs
PLACEHOLDER = "Hold this branch until its labels are on [skip ci]\n"

_SIGN_OFF = re.compile(r"^signed-off-by:[^\n]{1,300}$", re.IGNORECASE | re.MULTILINE)
# Some bots take commands from a description.
_COMMAND = re.compile(r"^([ \t]*)(?=/\w|bors\b)", re.IGNORECASE | re.MULTILINE)


class Text(NamedTuple):
    title: str
    body: str


def harmless(text: str) -> str:
    """Defuse text so that it reads the same, but closes no issue, pings no one and skips no CI."""
    return _CLOSING.sub(lambda word: word[0][0] + _BREAK + word[0][1:], inert(text))


def revert_commit(pr: PullRequest, landed: Landed, by: str, options: Revert, source: str) -> str:
    undone = {
        "commit": f"commit {landed.after}",
        "merge": f"commit {landed.after}, reversing\nchanges made to {landed.before}",
    }.get(landed.shape, f"the commits {landed.before}..{landed.after}")
    return harmless(
        f'Revert "{one_line(pr.title)} (#{pr.number})"\n\n'
        f"This reverts {undone}.\n\n"
        f"Reverted {pr.url} on behalf of {by} due to {one_line(options.message)} "
        f"([comment]({source}))\n\nRevert-Class: {options.classification}"
    )


def revert_pull(pulls: Sequence[PullRequest], by: str, options: Revert, source: str) -> Text:
    """A revert PR's text. `pulls` are in the order of their undoing, the named one last."""
    rows = "\n".join(f"- Reverts #{pr.number}" for pr in pulls)
    return _text(
        f'Revert "{one_line(pulls[-1].title)}"',
        f"{rows}\n\n{code(by)} [asked for this]({source}), as {code(options.classification)}: "
        f"{one_line(options.message)}",
    )


def reland_commit(pr: PullRequest, reverted_as: str) -> str:
    return harmless(f"{_reland_title(pr)}\n\nThis reverts commit {reverted_as}.\nRelands {pr.url}")


def reland_pull(pr: PullRequest, reverted_as: str, revert: int | None, options: Revert) -> Text:
    where = f"#{revert}" if revert else reverted_as
    return _text(
        _reland_title(pr),
        f"Relands #{pr.number}, which was reverted in {where}: {code(options.message)}\n\n"
        f"Push a fix here, then mark this PR as ready.\n\n---\n\n{clean_description(pr.body)}",
    )


def picked_commit(message: str, origin: str) -> str:
    """Add the note of `git cherry-pick -x`, which joins a closing paragraph of trailers."""
    text = harmless(message).rstrip()
    gap = "\n" if _TRAILER_LAST.search(text) else "\n\n"
    return f"{text}{gap}(cherry picked from commit {origin})"


def backport_pull(pr: PullRequest, by: str, options: CherryPick) -> Text:
    return _text(
        one_line(pr.title),
        f"Backport of #{pr.number} to {code(options.onto)}, {_terms(by, options)}\n\n---\n\n"
        f"{clean_description(pr.body)}",
    )


def tracker_note(number: int, backport: int, by: str, options: CherryPick) -> str:
    return harmless(f"#{backport} is a backport of #{number}, {_terms(by, options)}")


def _terms(by: str, options: CherryPick) -> str:
    issue = options.fixes and "#" * options.fixes.isdigit() + options.fixes
    about = f" Issue: {issue}" if issue else ""
    return f"asked for by {code(by)} as {code(options.classification)}.{about}"


def _reland_title(pr: PullRequest) -> str:
    title = one_line(pr.title)
    return title if title.startswith('Reland "') else f'Reland "{title}"'


def _text(title: str, body: str) -> Text:
    return Text(harmless(title)[:LONGEST_TITLE], fit(harmless(body).strip()))


def candidate_commit(messages: Sequence[str], numbers: Sequence[int], ref: str) -> str:
    """A candidate's commit message, from those of the commits it stands for, oldest first."""
    subjects = _distinct([message.partition("\n")[0] for message in reversed(messages)])
    signed = _distinct([line for text in reversed(messages) for line in _SIGN_OFF.findall(text)])
    subject, *others = subjects or [_testing(numbers)]
    paragraphs = subject, "\n".join(others), "\n".join([f"Candidate: {ref}", *signed])
    return harmless("\n\n".join(filter(None, paragraphs))) + "\n"


def candidate_pull(texts: Sequence[Text], numbers: Sequence[int]) -> Text:
    """A candidate PR's text. The last PR's words lead, as a check may be anchored to them."""
    note = (
        f"{_testing(numbers)}. This pull request only starts CI for the merge queue. "
        "Do not review or merge it: it goes away by itself."
    )
    title = next((one_line(text.title) for text in reversed(texts)), "") or _testing(numbers)
    bodies = "\n\n".join(filter(None, (text.body.strip() for text in reversed(texts))))
    quoted = harmless(_COMMAND.sub("\\1\N{ZERO WIDTH SPACE}", bodies[:COMMENT_LIMIT]))
    body = "\n\n---\n\n".join(filter(None, [quoted[: COMMENT_LIMIT - 2 * len(note)], note]))
    return Text(fit(harmless(title)[:LONGEST_TITLE]), fit(body))


def _testing(numbers: Sequence[int]) -> str:
    """Name the PRs under test, with no `#`, which would post to each."""
    held = listed((f"PR {number}" for number in numbers), limit=8) or "the trunk"
    return f"Trunkline: testing {held}"


def _distinct(lines: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(one_line, lines))))[:MAX_LINES]
