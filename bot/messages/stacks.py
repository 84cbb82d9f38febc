"""What a command would land, in words: the PRs of a stack, and commits that a trunk has lost."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from bot.gate import reasons as why
from bot.gate.stacks import MAX_ENTRIES
from bot.messages.text import code, listed, short

DOUBTS = {
    "authors": "the PRs have different authors",
    "writers": "others have worked on it",
    "other pulls": "other PRs have been opened against it",
    "proposed before": "it has outlived an earlier PR",
    "version": "it is named like a version",
    "old": "it was over two weeks old when work began on top of it",
}


def pulls(numbers: Sequence[int]) -> str:
    """List every PR of a stack, however tall."""
    return listed((f"#{number}" for number in numbers), limit=MAX_ENTRIES)


def beneath(numbers: Sequence[int]) -> str:
    return f", together with {pulls(numbers)} below it in the stack" if numbers else ""


def option(wanted: bool | None) -> str:
    return {True: " --stack", False: " --no-stack", None: ""}[wanted]


def explain_stack(reason: why.Reason, command: str) -> str | None:
    match reason:
        case why.MaybeStack(base, trunk, lower, branch, doubts):
            causes = listed(DOUBTS[doubt] for doubt in doubts)
            return (
                f"I cannot tell whether this is a stack. {code(branch)} has a PR of its own, but "
                f"may be a long-lived branch: {causes}. Comment one of these:\n\n"
                f"- {code(command + option(True))} for this PR{beneath(lower)}, on {code(trunk)}.\n"
                f"- {code(command + option(False))} for this PR alone, on {code(base)}."
            )
        case why.BaseIsTrunk(base, numbers):
            return (
                f"{code(base)} has taken PRs, so it is a trunk and no part of a stack. Comment "
                f"{code(command.replace(option(True), option(False)))} for this PR alone, on "
                f"{code(base)}. {pulls(numbers)} needs a command of its own."
            )
        case why.UndoneBeneath(branch, number):
            return (
                f"#{number}, beneath this PR, landed and was undone on {code(branch)}, and this PR "
                "would bring its change back. Take its commits out of this PR, and ask again."
            )
        case why.TrunkRewritten(branch, commits, count):
            named = [f"{short(sha)} ({code(subject)})" for sha, subject in commits]
            rebase = shlex.join(["git", "rebase", "--onto", f"origin/{branch}", commits[0][0][:12]])
            more = [f"{count - len(commits)} more"] * (count > len(commits))
            return (
                f"{code(branch)} was rewritten after the command, and this PR would now bring "
                f"back {listed(named + more, limit=len(named) + 1)}. Take those out of the PR, as "
                f"{code(rebase)} does. Only if they should land, comment `{command}` again."
            )
    return None
