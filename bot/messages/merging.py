"""The comments that follow a merge from its command to its outcome."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.commands.model import Merge
from bot.gate import reasons as why
from bot.messages import stacks
from bot.messages.reasons import explain, names
from bot.messages.text import code, duration, link, listed, moment, short

# These say for themselves what to type, or no command would help.
NO_RERUN = (
    why.HeadUnproven,
    why.WrongSha,
    why.NotAllowed,
    why.IsCandidate,
    why.NothingToMerge,
    why.MaybeStack,
    why.BaseIsTrunk,
    why.TrunkRewritten,
    why.UndoneBeneath,
)
MAX_NAMED = 10
RUNS_CHANGE = " Other runs may follow; `status` names the latest."


@dataclass(frozen=True, slots=True)
class Heading:
    """What every state of the status comment starts with."""

    head: str
    branch: str
    commander: str
    stacked_on: tuple[int, ...] = ()

    def over(self, *paragraphs: str) -> str:
        pinned = (
            f"{code(self.commander)} asked to merge {short(self.head)} into {code(self.branch)}"
            f"{stacks.beneath(self.stacked_on)}."
        )
        return "\n\n".join(filter(None, ["### Merge started", pinned, *paragraphs]))


def merge_line(handle: str, options: Merge) -> str:
    """The command to merge again. `-f` is left out, so that nobody skips CI by pasting it."""
    checks = " -g" * options.green + " -i" * options.ignore_current
    return f"@{handle} merge{checks}{stacks.option(options.stack)}"


def merge_line_in_full(handle: str, options: Merge) -> str:
    """The command with its other options, for one that was not acted on."""
    priority = f" -p {options.priority}" if options.priority else ""
    sha = f" --sha {options.sha}" if options.sha else ""
    onto = f" {shlex.quote(options.rebase_onto)}" if options.rebase_onto else ""
    return merge_line(handle, options) + priority + sha + f" -r{onto}" * options.rebase


def merge_as_given(handle: str, options: Merge) -> str:
    """The command as the audit log shows it."""
    priority = f" -p {options.priority}" if options.priority else ""
    force = f" -f {code(options.force)}" if options.force else ""
    return merge_line(handle, options) + " -r" * options.rebase + priority + force


def waiting(
    heading: Heading, progress: str, eta: float | None, deadline: float | None, handle: str
) -> str:
    estimate = "unknown, as no run has been measured here yet"
    if eta is not None:
        estimate = f"about {duration(eta)} once nothing else holds it up"
    limit = f"I give up at {moment(deadline)}" if deadline else "Its time limit waits for the pause"
    return heading.over(
        progress,
        f"ETA: {estimate}. {limit}. A push stops the merge, and so does `@{handle} cancel`.",
    )


def in_line(place: int, length: int) -> str:
    return f"Its checks have passed. It is number {place} of {length} in the queue."


def testing(candidates: Sequence[tuple[str, str]], numbers: Sequence[int], own: int) -> str:
    """Say that the PR is under test. `numbers` are the PRs of the first candidate."""
    others = f" and {len(numbers) - 1} other PRs"
    if len(numbers) <= MAX_NAMED:
        beside = listed(f"#{number}" for number in numbers if number != own)
        others = beside and f" and {beside}"
    runs = listed(link(commit[:7], url) for commit, url in candidates)
    return f"Testing it together with the trunk{others} in {runs}."


def landed(commit: str, url: str, forced_for: str | None, excused: Collection[str]) -> str:
    text = f"**Landed** as {link(commit[:7], url)}."
    if forced_for:
        text += f" CI was skipped with `merge -f`: {code(forced_for)}"
    if excused:
        text += f" These failures were excused: {names(sorted(excused), 30)}."
    return text


def stopped() -> str:
    return "**Stopped.** The reason is in a comment below."


def cancelled(by: str) -> str:
    return f"**Cancelled** by {code(by)}."


def merged_elsewhere() -> str:
    return "**Stopped**, as the PR was merged by other means."


def failed(reasons: Sequence[why.Reason], command: str, verb: str = "Merge") -> str:
    causes = [explain(reason, command) for reason in reasons]
    text = causes[0] if len(causes) == 1 else "\n".join(f"- {cause}" for cause in causes)
    if any(isinstance(reason, NO_RERUN) or reason == why.NotOpen(True) for reason in reasons):
        return f"### {verb} failed\n{text}"
    return f"### {verb} failed\n{text}\n\nTo try again, comment `{command}`."


def earlier_goes_on(head: str, handle: str) -> str:
    return f"\n\nThe earlier merge of {short(head)} goes on as it was. `@{handle} cancel` stops it."


def reworded(head: str) -> str:
    return (
        f"{short(head)} is already being merged, and keeps its place. "
        "It lands with its title and description as they now read."
    )


def rebase_stays(head: str) -> str:
    return f"\n\nI had rebased the branch by then, and it stays at {short(head)}."


def left_the_queue(head: str) -> str:
    return f"### Merge cancelled\n{short(head)} has left the queue."


def superseded() -> str:
    return "This command reached me only after a later one, so I have not acted on it."


def not_queued(handle: str, last_outcome: str | None) -> str:
    last = f"\n\nThe last merge ended thus: {last_outcome}" if last_outcome else ""
    return f"This PR is not in the queue. A writer can add it with `@{handle} merge`.{last}"


def status(head: str, branch: str, progress: str) -> str:
    return f"### Status\n{short(head)} is in the queue for {code(branch)}.\n\n{progress}"


def pushed_too_late(landed_head: str, head: str) -> str:
    return (
        f"New commits were pushed just as this PR was landing. Only {short(landed_head)} landed; "
        f"{short(head)} did not, and needs a merge of its own."
    )


def resolves(number: int, commit: str, url: str) -> str:
    return f"#{number} resolves this, and has landed as {link(commit[:7], url)}."


def landed_after_all(head: str, commit: str, handle: str) -> str:
    return (
        f"### Landed after all\nI had asked GitHub to land {short(head)} before the merge was "
        f"stopped, and it has now done so, as {short(commit)}. `@{handle} revert` undoes that."
    )


def landed_elsewhere(base: str, commanded: str) -> str:
    return (
        f"### Landed on another branch\nThe base was changed just as GitHub merged this PR, so it "
        f"went into {code(base)}, not {code(commanded)}, and was not tested there. "
        "Revert it if that is not what you want."
    )


def landed_untested(commit: str, branch: str) -> str:
    return (
        f"### Landed on an untested trunk\nSomething else reached {code(branch)} just before this "
        f"PR, so {short(commit)} is not the tree that passed CI. I am testing the trunk now."
    )


def landed_on_rewritten(commit: str, branch: str) -> str:
    return (
        f"### Landed on a rewritten trunk\n{code(branch)} was rewritten just as GitHub merged this "
        f"PR, so {short(commit)} may have brought back what was removed. Please check it now."
    )


def trunk_retested(branch: str, failed_jobs: Sequence[str]) -> str:
    if not failed_jobs:
        return f"{code(branch)} passed CI with this PR in it."
    return f"{listed(map(code, failed_jobs))} failed on {code(branch)}. It needs a fix or a revert."


def trunk_not_retested(branch: str, missing: Sequence[str]) -> str:
    return (
        f"{code(branch)} is still untested: {names(missing) or 'CI'} did not report on it. "
        "Please check it by hand."
    )
