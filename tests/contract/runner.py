"""Runs the tests of the contract one by one, and lays out how they went."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass

from rich.table import Table
from rich.text import Text

from bot.github.app import GitHubApp
from tests.contract.assumptions import ASSUMPTIONS
from tests.contract.scratch import Differs, Scratch, Skipped, expect
from tests.contract.whole_merge import whole_merge

TESTS = (*ASSUMPTIONS, whole_merge)
STYLES = {"agreed": "green", "differed": "bold red", "skipped": "yellow", "broke": "bold red"}


@dataclass
class Result:
    name: str
    claim: str
    outcome: str
    note: str


async def run(settings, repository, token, *, clock, pause, fork_pr=None, only=(), heard=print):
    with closing((github := GitHubApp(settings, clock)).transport):
        scratch = Scratch(github, settings, repository, token, clock, pause, fork_pr)
        await scratch.open()
        results = []
        try:
            for test in TESTS:
                if not only or test.__name__ in only:
                    results.append(await _attempt(test, scratch))
                    heard(f"{results[-1].outcome}: {test.__name__}")
        finally:
            results.append(await _attempt(clean_up, scratch))
        return results


async def clean_up(scratch):
    """The suite's branches and rules are gone"""
    expect(await scratch.clean_up(), [], f"what is left of {scratch.prefix}")


async def _attempt(test, scratch):
    try:
        outcome, note = "agreed", await test(scratch) or ""
    except Differs as difference:
        outcome, note = "differed", str(difference)
    except Skipped as lack:
        outcome, note = "skipped", str(lack)
    except Exception as error:  # an answer of an unforeseen shape must not end the run
        outcome, note = "broke", f"{type(error).__name__}: {error}"
    claim = test.__doc__ + (" (no source)" if hasattr(test, "is_unsourced") else "")
    return Result(test.__name__, claim, outcome, note)


def table(results):
    counts = Counter(result.outcome for result in results)
    caption = ", ".join(f"{counts[outcome]} {outcome}" for outcome in STYLES)
    laid_out = Table("Test", "Assumption", "Outcome", "Note", caption=caption)
    for it in results:
        laid_out.add_row(
            it.name, Text(it.claim), Text(it.outcome, STYLES[it.outcome]), Text(it.note)
        )
    return laid_out


def has_passed(results):
    return all(result.outcome in ("agreed", "skipped") for result in results)
