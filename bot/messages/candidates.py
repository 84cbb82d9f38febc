"""A candidate's commit and PR, in the words of its PRs, so that checks of those words pass."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bot.messages.copies import LONGEST_TITLE, Text, harmless
from bot.messages.description import one_line
from bot.messages.text import COMMENT_LIMIT, fit, listed

MAX_LINES = 50  # of subjects, and of sign-offs
PLACEHOLDER = "Hold this branch until its labels are on [skip ci]\n"

_SIGN_OFF = re.compile(r"^signed-off-by:[^\n]{1,300}$", re.IGNORECASE | re.MULTILINE)
# Some bots take commands from a description.
_COMMAND = re.compile(r"^([ \t]*)(?=/\w|bors\b)", re.IGNORECASE | re.MULTILINE)


def candidate_commit(messages: Sequence[str], numbers: Sequence[int], ref: str) -> str:
    """`messages` are those of the commits that it stands for, oldest first."""
    subjects = _distinct([message.partition("\n")[0] for message in reversed(messages)])
    signed = _distinct([line for text in reversed(messages) for line in _SIGN_OFF.findall(text)])
    subject, *others = subjects or [_testing(numbers)]
    paragraphs = subject, "\n".join(others), "\n".join([f"Candidate: {ref}", *signed])
    return harmless("\n\n".join(filter(None, paragraphs))) + "\n"


def candidate_pull(texts: Sequence[Text], numbers: Sequence[int]) -> Text:
    """The last PR gives the title and the first lines, as a check may be anchored to them."""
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
    """With no `#`, which would post to each PR."""
    held = listed((f"PR {number}" for number in numbers), limit=8) or "the trunk"
    return f"Trunkline: testing {held}"


def _distinct(lines: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(one_line, lines))))[:MAX_LINES]
