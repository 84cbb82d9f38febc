"""The demo's story. People act, the bot answers, and each claim is checked before it is made."""

from __future__ import annotations

from rich.text import Text

from bot.demo import project
from bot.demo.stage import Stage, StoryBroke
from bot.sandbox import Job
from bot.sandbox.people import PullRequest

PUSHED = "New commits were pushed while merging. Please rerun the merge command."
SETTING = """\
[bold]Trunkline demo[/]
The real server, a local stand-in for GitHub, and a CI that really runs tests.

[dim]demo/app is an ordinary protected repository, with no Trunkline config: main
needs one review and the checks `test` and `title`, and takes only squashes,
with no bypass.[/]"""


async def play(stage: Stage) -> None:
    stage.narrator.show(SETTING)
    start = stage.repo.sha()
    await _push_while_merging(stage)
    await _pass_alone_and_fail_together(stage)
    await _show_the_trunk(stage, start)


async def _push_while_merging(stage: Stage) -> None:
    stage.narrator.chapter(
        "1. A push stops a merge", "Only the commit that was commanded may land."
    )
    before = stage.repo.sha()
    stage.ci.free.clear()  # so that the push comes while the checks are pending
    pr = stage.propose(project.DISCOUNT)
    await stage.next_second()
    pr.review()
    pr.comment("@trunkline merge -g")
    await stage.until("the bot accepts the command", lambda: _answered(pr))
    _expect("the bot accepts the command", not pr.replies("Merge failed"))

    pr.commit(project.ROUNDING.files, message=project.ROUNDING.title)
    await stage.until("the push stops the merge", lambda: _ended(pr))
    _expect("the bot asks for a rerun", pr.replies(PUSHED))
    stage.ci.free.set()
    await _let_ci_finish(stage)
    _expect("nothing lands without a new command", stage.repo.sha() == before)

    await stage.next_second()
    pr.review()
    pr.comment("@trunkline merge -g")
    await stage.until("the rerun lands", lambda: _ended(pr, failures=2))
    _expect(
        "the rerun lands", pr.state == "merged" and stage.repo.tree() == stage.repo.tree(pr.head)
    )


async def _pass_alone_and_fail_together(stage: Stage) -> None:
    stage.narrator.chapter(
        "2. Four PRs at once",
        "One renames a function that another starts to call. Git sees no conflict.",
    )
    changes = project.SHIPPING, project.RENAME, project.RECEIPT, project.TAX
    shipping, rename, receipt, tax = prs = [stage.propose(change) for change in changes]
    await _let_ci_finish(stage)
    passed = {job.head for job in _passed_tests(stage)}
    _expect("each PR passes alone", all(pr.head in passed for pr in prs))
    await stage.next_second()
    for pr in prs:
        pr.review()
    for pr in prs:
        pr.comment("@trunkline merge")
    await stage.until("each PR gets an outcome", lambda: all(map(_ended, prs)))
    _expect("the two harmless PRs land", shipping.state == tax.state == "merged")
    _expect("one of the clashing PRs lands", {rename.state, receipt.state} == {"merged", "open"})
    failed = [job for job in stage.github.ci.jobs if job.check.conclusion == "failure"]
    _expect("CI fails on the two together", failed)


async def _show_the_trunk(stage: Stage, start: str) -> None:
    await _let_ci_finish(stage)
    log = stage.repo.log()
    landed = log[: [commit.sha for commit in log].index(start)]
    # A run on a push to main comes too late to count.
    tested = {job.tree for job in _passed_tests(stage) if job.event == "pull_request"}
    _expect("main only moves to trees that passed CI", all(it.tree in tested for it in landed))
    stage.narrator.chapter(
        "3. The log of main",
        f"{len(landed)} PRs landed, each as a tree that had passed CI.\n"
        "For the dashboard, run `trunkline demo --watch`.",
    )
    for commit in log:
        style = "" if commit in landed else "dim"
        stage.narrator.show(
            Text.assemble((f"  {commit.sha[:7]}  ", "yellow"), (commit.subject, style))
        )


async def _let_ci_finish(stage: Stage) -> None:
    await stage.until("CI finishes", lambda: not stage.github.busy)


def _passed_tests(stage: Stage) -> list[Job]:
    jobs = stage.github.ci.jobs
    return [job for job in jobs if job.name == "test" and job.check.conclusion == "success"]


def _answered(pr: PullRequest) -> bool:
    return bool(pr.replies("Merge started") or pr.replies("Merge failed"))


def _ended(pr: PullRequest, failures: int = 1) -> bool:
    return pr.state == "merged" or len(pr.replies("Merge failed")) >= failures


def _expect(expected: str, holds: object) -> None:
    if not holds:
        raise StoryBroke(expected)
