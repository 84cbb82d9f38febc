"""Each reason in words: what is the matter, and the way forward."""

from __future__ import annotations

from collections.abc import Iterable

from bot.facts import CANDIDATE_PREFIX, Check
from bot.gate import reasons as why
from bot.gate.stacks import MAX_ENTRIES
from bot.messages import git_commands
from bot.messages.policy_reasons import explain_policy
from bot.messages.stacks import explain_stack
from bot.messages.testing import explain_testing
from bot.messages.text import code, duration, link, listed, moment, short

CONFIG = "`.github/trunkline.yml`"
LEAVE_IT_OUT = "Merge or close it first, or leave it out with `--no-stack`."

FAULTS = {
    "merging is off": f"Merging is switched off by `queue.enabled` in {CONFIG}.",
    "locked": "The branch is locked. An admin must unlock it in its protection settings.",
    "updates restricted": (
        "A ruleset restricts updates of the branch, and I cannot tell whether it would let you "
        "through. An admin can remove “Restrict updates” from it."
    ),
    "unsigned push": (
        "The branch requires signed commits, and those that I push are not signed. Set "
        f"`merge.land: auto` in {CONFIG}, so that GitHub makes and signs them."
    ),
    "unsigned rebase": (
        "The branch requires signed commits, and GitHub cannot sign those that it rebases. "
        f"Allow merge commits, and set `merge.method: merge` in {CONFIG}."
    ),
    "unsigned squash": (
        "The branch requires signed commits, so GitHub lets only a PR's author squash it. The "
        "author can press the button; or an admin can allow merge commits, or put the App on the "
        "bypass list of a ruleset that holds that rule."
    ),
    "merge queue": (
        "The branch requires GitHub's own merge queue. An admin must remove that rule before I "
        "can land here."
    ),
    "protection unreadable": (
        "I may not read the branch's protection, so I cannot honour it. Grant the App the "
        "**Administration: read** permission."
    ),
    "app may not push": (
        "The branch's rules do not let me push to it. Set `merge.land: auto` in "
        f"{CONFIG}, or put the App on the rules' bypass list."
    ),
    "ghstack needs push": (
        "GitHub's merge API would land this ghstack PR in its `base` branch, so I must push, and "
        "the branch's rules or `merge.land` do not let me. Put the App on the rules' bypass list, "
        "or submit the stack with `ghstack --direct`."
    ),
    "app not among pushers": (
        "The branch restricts who may push, and the App is not listed. An admin can add it."
    ),
    "no contents permission": "The App needs the **Contents: write** permission from an admin.",
    "no workflows permission": (
        "This change touches `.github/workflows`. Grant the App the **Workflows: write** "
        "permission, or merge it by hand."
    ),
}

UNPROVEN = {
    "outsider": "was pushed by someone without write access, and no writer has approved it",
    "just pushed": "was pushed just before the command",
    "unknown": "may have been pushed after you last looked",
    "ambiguous": "is not the only commit of this PR that starts with the id you gave",
}

STACK_FAULTS = {
    "fork": "A ghstack PR cannot come from a fork. Submit the stack to this repository.",
    "ambiguous": (
        "The base branch is the head of several open PRs, or of a circle. Close one, or add "
        "`--no-stack` to take the base as this PR's trunk."
    ),
    "not alone": "This ghstack PR holds the open ones below it. Leave out `--no-stack`.",
    "too tall": f"A stack may hold {MAX_ENTRIES} PRs at most. Merge a lower one first.",
    "mixed": "This PR is based on a ghstack PR. Merge that one first, then rebase this one.",
    "unlinked": (
        "Each commit between the trunk and ghstack's `orig` branch must name one PR of this "
        "repository, and the last must name this one. Rebase on the trunk and run `ghstack` again."
    ),
    "out of sync": "ghstack's `orig` commit is not the change that the PR shows. Rerun `ghstack`.",
    "abandoned": "It was closed without landing. Reopen it, or drop its commit and run `ghstack`.",
    "spent base": (
        "It is no longer open, so nothing would take its branch to the trunk. Change the base of "
        "the PR above it or, if it was closed by mistake, reopen it. If that branch is a trunk, "
        "add `--no-stack`."
    ),
    "loses approval": (
        "GitHub would dismiss its approval once the PRs below it are squashed or rebased. Land "
        "those first, then rebase it on the trunk and have it approved again."
    ),
    "reworks": (
        "It reworks a change from lower in the stack, which GitHub's merge API gets wrong once "
        "that is squashed or rebased. Land the PRs below it first, if they are open, then "
        "rebase it on the trunk."
    ),
}


def explain(reason: why.Reason, command: str) -> str:
    """Put a reason into words. `command` would run this again, like `@trunkline merge -g`."""
    for part in (
        _of_command,
        _of_pull_request,
        _of_checks,
        _of_repository,
        _of_queue,
        explain_policy,
        explain_testing,
        explain_stack,
    ):
        if text := part(reason, command):
            return text
    raise ValueError(f"no wording for {reason!r}")


def names(items: Iterable[str], limit: int = 10) -> str:
    return listed(map(code, items), limit)


def failures(checks: Iterable[Check]) -> str:
    return listed(f"{link(c.label, c.url)} ({c.conclusion.replace('_', ' ')})" for c in checks)


def _of_command(reason: why.Reason, command: str) -> str | None:
    match reason:
        case why.NotAllowed(login, needs):
            return (
                f"{code(login)} does not have {needs} access to this repository. "
                "Ask someone who has to give the command."
            )
        case why.HeadMoved(pinned, head):
            moved = f"The head is now {short(head)}."
            if pinned and pinned != head:
                moved = f"The command was for {short(pinned)}, and the head is now {short(head)}."
            return (
                f"New commits were pushed while merging. Please rerun the merge command.\n{moved}"
            )
        case why.HeadUnproven(head, cause):
            return (
                f"The head, {short(head)}, {UNPROVEN[cause]}. If it is the commit that you mean, "
                f"comment `{command} --sha {head}`."
            )
        case why.WrongSha(named, head):
            return (
                f"You named {code(named)}, but the head is {short(head)}. If that is the commit "
                f"that you mean, comment `{command} --sha {head}`."
            )
        case why.UnseenBeneath("later"):
            return f"It was opened after the command, and would land too. {LEAVE_IT_OUT}"
        case why.UnseenBeneath():
            return (
                f"It was opened by someone without write access, and would land too. {LEAVE_IT_OUT}"
            )
        case why.HeadNotApproved(head):
            return (
                "An author without write access can merge only a commit that a writer has "
                f"approved. Ask for an approval of {short(head)}."
            )
        case why.BaseChanged(previous, current):
            return (
                f"The base branch changed from {code(previous)} to {code(current)} at or after "
                "the command. Please rerun the merge command."
            )
    return None


def _of_pull_request(reason: why.Reason, command: str) -> str | None:
    match reason:
        case why.NotOpen(merged):
            return "The PR is already merged." if merged else "The PR is closed. Reopen it first."
        case why.Draft():
            return "The PR is a draft. Mark it as ready for review."
        case why.IsCandidate():
            return "This PR belongs to a test run of the queue. Give the command on the real PR."
        case why.NothingToMerge(branch):
            return f"{code(branch)} already holds this change, so the PR can be closed."
        case why.BranchGone(branch):
            return f"The branch {code(branch)} no longer exists. Choose another base."
        case why.Conflicts(branch, files, pr):
            where = f" in {names(files)}" if files else ""
            commands = git_commands.rebase(pr, branch)
            return f"The PR conflicts with {code(branch)}{where}. To resolve that:\n{commands}"
        case why.TooFewApprovals(given, needed):
            return (
                f"The branch requires {needed} approving review{'s' * (needed > 1)} from people "
                f"with write access, and the PR has {given}."
            )
        case why.ChangesRequested(logins):
            return f"{names(logins)} requested changes. They can approve, or dismiss that review."
        case why.TwinBlocked(numbers):
            others = listed(f"#{number}" for number in numbers)
            return f"Changes were requested on the same commit in {others}. Settle or close that."
        case why.LastPushUnapproved():
            return "The last push needs an approval from someone other than its pusher."
        case why.GitHubWantsReview():
            return (
                "GitHub does not count the reviews so far as enough. For instance, it leaves out "
                "whoever asked Copilot for a PR, and can want one more approval for changes that "
                "belong to no person. Ask for another approval; the PR's merge box has the details."
            )
        case why.OwnersMissing(files, owners):
            return f"A code owner must approve {names(files, 5)}. Ask {names(owners)}."
        case why.UnsignedCommits(commits):
            return (
                "The branch requires signed commits, and GitHub has verified no signature on "
                f"{listed(map(short, commits))}. Sign them and push again."
            )
        case why.SquashNeedsAuthor():
            return (
                "The branch requires signed commits, so only the PR's author may have it "
                "squashed. Ask them to give the command."
            )
        case why.BadStack(fault):
            return STACK_FAULTS[fault]
        case why.InStack(number, why.HeadUnproven(head, cause)):  # `--sha` names only the top
            return (
                f"On #{number}, lower in the stack: The head, {short(head)}, {UNPROVEN[cause]}. "
                "If it is the commit that you mean, have it approved, or merge that PR first."
            )
        case why.InStack(number, inner):
            return f"On #{number}, lower in the stack: {explain(inner, command)}"
        case why.StackBroken(number, cause):
            return f"The merge of #{number}, in the same stack, has stopped. {cause}"
        case why.UnresolvedThreads(count):
            return f"Review conversations must be resolved, and {count} of them are not."
    return None


def _of_checks(reason: why.Reason, command: str) -> str | None:
    match reason:
        case why.ChecksFailed(checks):
            return f"Checks failed: {failures(checks)}. Fix or rerun them."
        case why.ChecksPending(pending, deadline):
            return f"Waiting for checks to finish: {names(pending)}. {_limit(deadline)}"
        case why.Rerunning(checks, _, deadline):
            return (
                f"Failed, perhaps by a flake: {failures(checks)}. I rerun the failed jobs once, as "
                f"soon as their workflow has ended. {_limit(deadline)}"
            )
        case why.ChecksMissing(missing, deadline):
            awaited = names(missing) if missing else "a first successful check"
            return f"Waiting for checks that have not reported: {awaited}. {_limit(deadline)}"
        case why.AppUnknown(check, slug):
            return (
                f"The rules want {code(check)} from one particular App, and GitHub does not tell "
                f"me whether that is the private App {code(slug)}, which reported it. An admin can "
                "let any source report it, or move it to a ruleset that my App may not bypass."
            )
        case why.AwaitingApproval(workflows, deadline):
            return (
                f"Workflow runs are awaiting approval: {names(workflows)}. A maintainer can "
                f"approve them on the Checks tab. {_limit(deadline)}"
            )
        case why.QuietMinute():
            return "No check is marked as required, so I wait a minute for others to appear."
        case why.LabelsAdded(until):
            return f"Waiting for the CI that the merge's labels start. {_limit(until)}"
        case why.ChecksTimedOut():
            return _timed_out(reason)
        case why.CandidateFailed():
            return _candidate_failed(reason)
    return None


def _of_repository(reason: why.Reason, command: str) -> str | None:
    match reason:
        case why.RepositoryFault(fault):
            return FAULTS[fault]
        case why.NotAmongPushers(login):
            return f"The branch restricts who may push, and {code(login)} is not listed."
        case why.MethodForbidden(method, allowed) if method and allowed:
            return (
                f"The repository or its rules forbid the merge method {code(method)}. "
                f"Set `merge.method` in {CONFIG} to an allowed one: {names(allowed)}."
            )
        case why.MethodForbidden():
            return "The repository and its rules together allow no merge method. Enable one."
        case why.UnjudgedRules(kinds):
            return (
                f"The App would bypass rules that I cannot judge: {names(kinds)}. Move them to a "
                "ruleset that the App may not bypass, so that GitHub enforces them."
            )
        case why.UpdateVoidsApproval(branch):
            return (
                f"The rules need this PR to be up to date with {code(branch)}, and updating it "
                "would void its approval. Update the branch and have it approved again, or have "
                "an admin turn off the up-to-date rule, which the queue makes needless."
            )
        case why.GitHubRefused(what, answer):
            return f"GitHub refused to {what}: {code(answer)}"
        case why.InvalidConfig(path, problems):
            return f"Merges are held until {code(path)} is fixed: {names(problems)}."
    return None


def _of_queue(reason: why.Reason, command: str) -> str | None:
    match reason:
        case why.Paused(cause, until):
            return f"The queue is paused{f' until {moment(until)}' if until else ''}: {code(cause)}"
        case why.RedTrunk(branch, job):
            return (
                f"{code(job)} fails on {code(branch)} itself, so the queue is holding. "
                "A PR that fixes it will land first."
            )
        case why.TrunkUntestable(branch):
            return (
                f"I need to test {code(branch)} alone, and GitHub refuses the run. An admin should "
                f"check that the App may create branches under {code(CANDIDATE_PREFIX)}. "
                "I try again every minute."
            )
        case why.CiSilent(deadline):
            return (
                "CI has not started on any of the queue's candidates. An admin should check that "
                f"it runs on branches under {code(CANDIDATE_PREFIX)}, or on the PRs that I open "
                f"from them. If it has not by {moment(deadline)}, the merge fails."
            )
        case why.Stalled(cause, landing):
            trying = "I keep trying" + " to land the PR whose turn it is" * bool(landing)
            limit = ". That PR fails if this lasts 20 minutes." * (landing == "in doubt")
            return f"The queue is held up, and {trying}: {code(cause)}{limit}"
        case why.KeepsFailing(what, cause):
            return f"I cannot {what}, and I keep trying: {code(cause)}"
        case why.RunHeldUp(cause):
            return f"I cannot start or follow the test run: {code(cause)}"
        case why.UpdatingBranch(branch):
            return f"Updating the PR from {code(branch)}, as the branch's rules demand."
        case why.Unreadable(cause, retry_at):
            again = f"try again at {moment(retry_at)}" if retry_at else "keep trying"
            return f"I cannot read all about this PR: {code(cause)}. I {again}."
        case why.GaveUp(waited, last_reason):
            return f"I gave up after {duration(waited)}. {last_reason}"
    return None


def _limit(deadline: float) -> str:
    return f"Deadline: {moment(deadline)}."


def _candidate_failed(reason: why.CandidateFailed) -> str:
    fails = f"{code(reason.job)} fails when this PR is tested"
    proof = f"See the runs on {listed(link(commit[:7], url) for commit, url in reason.runs)}."
    others = "one of " * (len(reason.others) > 1) + listed(f"#{n}" for n in reason.others)
    if reason.clashes:
        return f"{fails} together with {others}. {proof}"
    guess = f" The cause may be a clash with {others}, which those runs also held."
    return f"{fails} on top of the trunk. {proof}{guess if reason.others else ''}"


def _timed_out(reason: why.ChecksTimedOut) -> str:
    where = "the candidate branch" if reason.on_candidate else "the PR"
    if reason.pending:
        return f"Checks on {where} did not finish in time: {names(reason.pending)}."
    setting = "`checks.queue`" if reason.on_candidate else "`checks.required`"
    missing = names(reason.missing) if reason.missing else "any successful check"
    return (
        f"I timed out waiting for {missing} on {where}. Checks seen: "
        f"{names(reason.seen, 30) or 'none'}. Compare the names with the branch's rules and "
        f"{setting}. A workflow that a path or branch filter skips never reports."
        + f" Candidates are under {code(CANDIDATE_PREFIX)}."
        * reason.on_candidate
    )
