"""The comments that answer `rebase`, `revert` and `cherry-pick`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from bot.commands.model import Rebase
from bot.facts import User
from bot.gate import rebase_revert as why
from bot.gate.reasons import BaseChanged, HeadMoved, Reason
from bot.messages import git_commands
from bot.messages.reasons import explain, names
from bot.messages.stacks import pulls
from bot.messages.text import code, duration, link, moment, short


def failed(verb: str, reasons: Sequence[Reason], handle: str, command: str = "") -> str:
    """Say why the command was refused. `command` is the line to which `--sha` may be added."""
    causes = (
        _of_rebase(reason, verb, handle) or _of_landing(reason, handle) or explain(reason, command)
        for reason in reasons
    )
    return f"### {verb} failed\n" + "\n\n".join(causes)


def rebase_line(handle: str, options: Rebase) -> str:
    onto = f" -b {shlex.quote(options.onto)}" if options.onto else ""
    return f"@{handle} rebase{onto}"


def rebased(old: str, new: str, onto: str) -> str:
    return (
        f"### Rebased\n{short(old)} was rebased onto {code(onto)} as {short(new)}. "
        "Run `git pull --rebase` before you push to this branch again."
    )


def up_to_date(onto: str) -> str:
    return f"This PR is already up to date with {code(onto)}, so I pushed nothing."


def revert_proposed(
    pull: int, numbers: Sequence[int], branch: str, *, queued: bool, by_rules: bool
) -> str:
    cause = " The branch's rules do not let me push it for you." * by_rules
    then = (
        "It goes to the front of the queue, and lands once it has the checks and reviews it needs."
        if queued
        else "I have not queued it: review it, and merge it."
    )
    return f"### Revert started\n#{pull} reverts {pulls(numbers)} on {code(branch)}.{cause} {then}"


def revert_pushed(numbers: Sequence[int], branch: str, commit: str, url: str) -> str:
    return (
        f"### Revert landed\n{link(commit[:7], url)} takes {pulls(numbers)} out of "
        f"{code(branch)}. It was pushed without CI."
    )


def revert_stalled(pull: int) -> str:
    return (
        f"### Revert stopped\n#{pull} has left the queue without landing, so this PR is still in. "
        "The reason is given there. Merge that PR again, or close it."
    )


def revert_cancelled(pull: int) -> str:
    return f"### Revert cancelled\n#{pull} has left the queue, and I am closing it."


def revert_dropped(pull: int) -> str:
    return f"### Revert dropped\n#{pull} ended without landing here, so this PR is still in."


def revert_partly_overtaken(pull: int) -> str:
    return (
        f"### Revert dropped\nAnother revert undid a PR above this one, so #{pull} is closed. "
        "This PR is still in: please give the command again."
    )


def revert_overtaken() -> str:
    return "The change has been reverted by a direct push, so this PR is not needed."


def reverted(
    author: User | None, by: str, reason: str, commit: str, url: str, below: int | None, way: str
) -> str:
    """Announce a revert, with the one mention that these commands make: the PR's author."""
    whose = f"@{author.login}, your PR" if author and not author.is_bot else "This PR"
    stack = f", together with #{below} below it in the stack" if below else ""
    return (
        f"### Reverted\n{whose} was reverted in {link(commit[:7], url)}{stack}. "
        f"{code(by)} gave the reason: {code(reason)}\n\n{way}"
    )


def reopened(handle: str) -> str:
    return f"It is open again. Push a fix, and `@{handle} merge` lands it anew."


def reland_opened(pull: int) -> str:
    return (
        f"It cannot be reopened, so #{pull} holds the change, ready to land again. "
        "Push a fix there, or start a new PR from its branch."
    )


def no_reland(reason: Reason, handle: str) -> str:
    cause = _of_landing(reason, handle) or explain(reason, "")
    return f"I could not open a PR to land it again. {cause}"


def backport_waits(onto: str, deadline: float) -> str:
    return (
        f"This PR has not landed yet. Once it has, I will open a backport to {code(onto)}. "
        f"I give up on a `cancel`, if it is closed, or at {moment(deadline)}."
    )


def backports_cancelled(branches: Sequence[str]) -> str:
    return f"### Cherry-pick cancelled\nI will open no backport to {names(branches)}."


def backport_opened(pull: int, onto: str, tracker: int | None) -> str:
    noted = f" It is noted on the release tracker, #{tracker}." if tracker else ""
    return f"### Cherry-picked\n#{pull} is the backport to {code(onto)}.{noted}"


def backport_exists(pull: int, onto: str) -> str:
    return f"#{pull} is already open as the backport to {code(onto)}."


def _conflict(what: str, files: Sequence[str], commands: str) -> str:
    where = f" in {names(files, 20)}" if files else ""
    return f"{what}{where}. To finish by hand:\n{commands}"


def _of_rebase(reason: Reason, verb: str, handle: str) -> str | None:
    match reason:
        case why.PushedMeanwhile() if verb == "Merge":
            return "New commits were pushed while merging. Please rerun the merge command."
        case why.PushedMeanwhile() | HeadMoved() if verb == "Rebase":
            return "New commits were pushed after the command, and I left them alone. Rerun it."
        case BaseChanged(previous, current) if verb == "Rebase":
            return (
                f"The base branch changed from {code(previous)} to {code(current)} at or after "
                "the command. Rerun it."
            )
        case why.IsGhstack(url, trunk):
            lines = git_commands.restack(url, trunk)
            return f"ghstack owns this PR's branches. Rebase with it:\n{lines}"
        case why.SharedBranch(branch):
            return (
                f"{code(branch)} is a protected or long-lived branch, or others build on it, so I "
                "do not rewrite it. Merge the base into it instead, or rebase it by hand."
            )
        case why.ForkClosed(answer):
            said = f" GitHub said: {code(answer)}" if answer else ""
            return (
                "I may not push to this PR's fork. Its author can rebase it, or tick **Allow edits "
                f"by maintainers**, which only a personal fork has.{said}"
            )
        case why.BeingMerged():
            return (
                "This PR is being merged, and the queue tests it on top of the trunk anyway. "
                f"To rebase it all the same, comment `@{handle} cancel` first."
            )
        case why.ForeignCommits(onto, base):
            return (
                f"{code(onto)} has commits that {code(base)} lacks, and they would land with this "
                f"PR. Comment `@{handle} merge -r` to rebase onto {code(base)}."
            )
        case why.RebaseVoidsApproval():
            return (
                "A rebase would void the approval that the branch's rules need, so I pushed "
                f"nothing. Comment `@{handle} merge`, which tests the PR on top of the trunk, or "
                f"`@{handle} rebase` and have it approved again."
            )
        case why.RebaseDropsSignatures():
            return (
                "The trunk requires signed commits, and those that I rebase would not be signed. "
                f"Comment `@{handle} merge`, which tests the PR on top of the trunk."
            )
        case why.RebaseConflicts(files, pr, onto, has_merges):
            commands = git_commands.rebase(pr, onto)
            if has_merges:
                commands += "\nA rebase drops what the PR's merge commits changed, so redo that."
            return _conflict(f"The rebase onto {code(onto)} conflicts", files, commands)
    return None


def _of_landing(reason: Reason, handle: str) -> str | None:
    match reason:
        case why.NoSuchBranch(branch):
            return f"There is no branch {code(branch)} to use. Check its name."
        case why.AlreadyHeld(branch):
            return f"{code(branch)} already holds this change."
        case why.NotLanded(is_open=True):
            return f"This PR has not landed. To stop a merge, comment `@{handle} cancel`."
        case why.NotLanded():
            return (
                "I find no landing of this PR on its trunk: no merge by me or by GitHub, and no "
                "commit with its `Pull Request resolved:` line. If it did land, use git by hand."
            )
        case why.AlreadyReverted(commit):
            where = f"in {short(commit)}" if commit else "by other means"
            return f"This PR was already reverted {where}, and has not landed since."
        case why.BeingReverted(pull):
            return f"#{pull} is already open to revert this PR. Merge that one, or close it."
        case why.RevertConflicts(files, landings):
            what = f"The revert conflicts with later changes to {code(landings[0].branch)}"
            return _conflict(what, files, git_commands.revert(landings))
        case why.PickConflicts(files, landed, onto):
            what = f"The change conflicts with {code(onto)}"
            return _conflict(what, files, git_commands.pick(landed, onto))
        case why.NeverLanded(waited):
            return f"The PR has not landed in {duration(waited)}. Give the command again."
    return None
