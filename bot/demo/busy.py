"""`demo --watch`: a team that keeps the queue full, so that the dashboard has something to show."""

from __future__ import annotations

import asyncio
import itertools
import random
from collections.abc import Iterator

from bot.demo.project import DemoPull, module
from bot.demo.stage import Stage
from bot.sandbox import Job
from bot.sandbox.people import PullRequest

IN_FLIGHT = 10
RUN_SECONDS = 8, 14  # how long a job waits for a runner, as real CI takes a while
FLAKE_EVERY = 12  # candidate runs, on average
CLASH_EVERY = 9  # changes
THINGS = (
    "delivery", "gift_wrap", "returns", "insurance", "storage", "engraving", "assembly",
    "recycling", "express", "customs", "packaging", "pickup", "repair", "membership", "warranty",
    "cleaning", "fitting", "printing", "booking", "handling", "cancellation", "restocking",
)  # fmt: skip


async def keep_busy(stage: Stage) -> None:
    """Keep opening and merging PRs, until cancelled."""

    async def slow_and_flaky(job: Job) -> tuple[str, str]:
        is_candidate = job.trigger.user.type == "Bot" and job.trigger.pull
        await asyncio.sleep(random.uniform(*RUN_SECONDS) / (1 if is_candidate else 3))
        if is_candidate and random.randrange(FLAKE_EVERY) == 0:
            return "failure", "ConnectionError: the demo's runner drops out now and then"
        return await stage.ci.run(job)

    stage.narrator.show(
        f"[bold]The dashboard is at [link={stage.dashboard}]{stage.dashboard}[/link][/]\n"
        "[dim]A scripted team keeps the queue full. CI is slowed down, and drops out now and "
        "then. Press Ctrl-C to stop.[/]\n"
    )
    stage.github.ci.work = slow_and_flaky
    changes = _changes()
    flying: list[PullRequest] = []
    while True:
        for pr in [pr for pr in flying if pr.state == "merged" or pr.replies("Merge failed")]:
            flying.remove(pr)
            if pr.state == "open":
                pr.edit(state="closed")
            stage.repo.delete_branch(pr.branch)
        if len(flying) < IN_FLIGHT:
            pr = stage.propose(next(changes))
            await stage.next_second()
            pr.review()
            pr.comment("@trunkline merge")
            flying.append(pr)
        await stage.narrator.catch_up()
        del stage.github.webhooks.log[:-1000], stage.github.requests[:]  # this may run for hours
        await asyncio.sleep(0.5)


def _changes() -> Iterator[DemoPull]:
    """Endless changes. Now and then one calls free what the one before starts to charge for."""
    for serial, thing in enumerate(itertools.cycle(THINGS), 1):
        cents, words = 100 + 5 * serial, thing.replace("_", " ")
        fee = module(thing, f"def fee():\n    return {cents}\n", "fee()", cents)
        yield DemoPull(f"feat: charge {cents} cents for {words}", f"fee-{serial}", fee)
        if serial % CLASH_EVERY == 0:
            source = f"import os\n\n\ndef is_free():\n    return not os.path.exists('{thing}.py')\n"
            offer = module("offer", source, "is_free()", True)
            yield DemoPull(f"feat: advertise free {words}", f"offer-{serial}", offer)
