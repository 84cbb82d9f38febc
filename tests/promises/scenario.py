"""Plays acts against the real bot, and checks the promises after each step.

An act is a tuple: the name of a method of `Cast` or `Troubles`, then its arguments.
"""

import asyncio
import re
import shutil
from collections import Counter
from contextlib import contextmanager, suppress

from bot.sandbox import WRITE, ApiError
from tests.harness import Meter
from tests.promises import comments, history, lasting
from tests.promises.cast import Cast

REQUESTS = {
    "write": WRITE,
    "landing": lasting.LANDING,
    "push": r"^git push ",
    "connection": r"^git connect ",  # the start of a push, before git has seen the refs
    "comment": r"^(POST|PATCH) .*/comments",
    "read": r"^GET |^graphql |^git fetch ",
}
# The bot makes none of these between its last look and a landing.
FAR_FROM_LANDING = re.compile(r"/comments|refs/heads/trunkline/")
WAITS = (3, 3, 10, 40, 40, *[70] * 12, *[1000] * 3)  # seconds, while a scenario is wound up
PATIENCE = 150  # real seconds, after which the bot is taken to be going round in circles


class Troubles:
    """What goes wrong with GitHub and with the bot's machine. `hit` counts what was felt."""

    def __init__(self, bot):
        self.bot, self.github = bot, bot.github
        self.failures = []
        self._first_delivery = len(self.github.webhooks.log)

    def webhooks(self, mode):
        """`drop`, `hold` or `repeat`."""
        getattr(self.github.webhooks, mode)()

    def late_webhooks(self):
        self.github.webhooks.resume(reverse=True)

    def redeliver(self):
        """Whatever was dropped arrives after all, long after what followed it."""
        for delivery in self.github.webhooks.log[self._first_delivery :]:
            if delivery.status == 0:
                self.github.webhooks.redeliver(delivery)

    def fail(self, kind, when, skip=0, times=1):
        fault = self.github.faults.fail(REQUESTS[kind], when=when, skip=skip, times=times)
        self.failures.append(fault)

    def rate_limit(self, requests):
        self.github.faults.rate_limit(requests, seconds=30)

    def expire_tokens(self):
        self.github.expire_tokens()

    def lag(self):
        self.github.faults.lag("new_ref", "pull_ref", "mergeable", "pull_open", "base_modified")

    def lose_mirror(self):
        shutil.rmtree(self.bot.settings.data_dir / "mirrors", ignore_errors=True)

    def recover(self):
        self.github.faults.clear()
        self.github.faults.catch_up()
        lasting.real_limits(self.github.faults)
        self.late_webhooks()


class Scenario:
    def __init__(self, bot, repo, setting, errors):
        self.bot, self.github, self.repo, self.errors = bot, bot.github, repo, errors
        self.cast, self.troubles = Cast(repo, bot.clock, setting), Troubles(bot)
        self.prs = self.cast.prs
        self.script = [f"async with stage.scenario({setting}) as play:"]
        self.reached = Counter()
        self.close_calls = []  # spans of ids in which an act may have come after the last look
        self.pauses = []  # spans of ids
        self.fair_failures = []  # patterns of what a sound PR may have been turned away with
        self._first_request = len(self.github.requests)

    async def do(self, *acts):
        """The acts, with the bot looking away; then the bot's turn."""
        with self._step("do", *acts):
            self._act(*acts)
            await self._settle()

    async def while_down(self, *acts):
        """The bot is stopped, misses the acts and their webhooks, and starts again."""
        with self._step("while_down", *acts):
            await self.bot.kill()
            self._act(*acts)
            await self.github.drained()
            await self.bot.start()
            await self._settle()
            self.reached["restart"] += 1

    async def interrupt(self, causes, kind, skip, when, meanwhile, ending):
        """Hold a request that follows the causes, and act meanwhile. Gives the request, if any.

        It ends in `go on`, `502`, `crash`, or `straggle`: a crash that the request outlives.
        """
        with self._step("interrupt", causes, kind, skip, when, meanwhile, ending):
            fault = self.github.faults.hold(REQUESTS[kind], when=when, skip=skip)
            self._act(*causes)
            working = asyncio.create_task(self._settle())
            held = asyncio.create_task(fault.reached())
            await asyncio.wait([working, held], return_when=asyncio.FIRST_COMPLETED)
            held.cancel()
            began = self.github.world.next_id()
            if not fault.hits:
                fault.release()
                await working
                self._act(*meanwhile)
                await self._settle()
                return None
            await self._end_hold(fault, working, meanwhile, ending)
            if not FAR_FROM_LANDING.search(fault.hits[0]):
                self.close_calls.append(range(began, self.github.world.next_id()))
            self.reached[f"held request, then {ending}"] += 1
            self.reached["act during a landing"] += kind == "landing" and bool(meanwhile)
            return fault.hits[0]

    async def endure(self, name, acts=(), hours=1, closely=False, restarts=()):
        """One of `lasting.TROUBLES` begins, the acts follow, and CI goes on working.

        `restarts` may hold `during` and `after`. The trouble ends a minute short of its hours.
        """
        trouble = lasting.TROUBLES[name]
        with self._step("endure", name, acts, hours, closely, restarts):
            self._note_troubles()
            self._act(("recover",))
            await self._settle()
            self.fair_failures += filter(None, [trouble.may_fail])
            meters = Meter(self.github), Meter(self.github, WRITE)
            async with trouble.lasts(self) as was_felt:
                self._act(*acts)
                await self._restart_if("during" in restarts)
                await self._watch(trouble, lasting.steps(trouble.hours or hours, closely), *meters)
                self.reached[f"lasting: {name}"] += was_felt()
            self._act(("wait", lasting.MINUTE), ("recover",))
            await self._restart_if("after" in restarts)

    async def finish(self):
        """GitHub recovers and CI does its work, so every command must come to its end."""
        with self._step("finish"):
            self._note_troubles()
            self._act(("recover",), ("mend_config",))
            for seconds in WAITS:
                await self._settle()
                if not comments.loose_ends(self):
                    break
                self._act(("approve_reverts",), ("mend_trunks",), ("wait", seconds), ("ci",))
            assert not comments.loose_ends(self), comments.loose_ends(self)
            comments.check_fair_merges_landed(self)
        self.reached.update(comments.outcomes(self))

    async def _restart_if(self, wanted):
        if wanted:
            await self.bot.kill()
            await self.bot.start()
        await self._settle()

    async def _watch(self, trouble, stretches, requests, writes):
        quiet = []  # the seconds of each turn since a check, a branch or the queue last changed
        for stretch in stretches:
            for seconds in stretch:
                before = self._progress()
                self._act(("ci",))
                if self._progress() != before:
                    await self._settle()
                self._act(("wait", seconds - 1))  # CI took the other second
                await self._settle()
                quiet = [*quiet, seconds] if self._progress() == before else []
                if sum(quiet) >= lasting.MINUTE and len(quiet) > 1:
                    dark = lasting.in_the_dark(trouble, comments.waiting(self))
                    assert not dark, f"promise 6: no reason after {sum(quiet)} s: {dark[0]}"
            assert requests.count <= lasting.MAX_REQUESTS, f"{requests.count} requests in an hour"
            assert writes.count <= lasting.MAX_WRITES, f"{writes.count} writes in an hour"
            requests.reset()
            writes.reset()

    def _progress(self):
        repo = self.repo.repo
        results = sum(check.name == "test" for check in repo.checks.values())
        return len(repo.activity), results, len(comments.waiting(self))

    async def _end_hold(self, fault, working, meanwhile, ending):
        if ending in ("crash", "straggle"):
            working.cancel()
            await asyncio.wait([working])
            await self.bot.kill()
        self._act(*meanwhile)
        await self.github.drained()
        if ending in ("go on", "502"):
            fault.release(502 if ending == "502" else None)
            return await working
        if ending == "crash":
            fault.release(502)
        await self.bot.start()
        await self._settle()
        if ending == "straggle":
            fault.release()
            await asyncio.sleep(0)  # the sandbox serves a released request in one go
            await self._settle()

    def _act(self, *acts):
        for name, *arguments in acts:
            if hasattr(self.troubles, name):
                getattr(self.troubles, name)(*arguments)
                self.reached[" ".join([name, *arguments[: name == "webhooks"]])] += 1
            else:
                with suppress(ApiError):  # GitHub refuses people too
                    getattr(self.cast, name)(*arguments)

    async def _settle(self):
        async with asyncio.timeout(PATIENCE):
            await self.bot.settle()

    def _note_troubles(self):
        statuses = {request["status"] for request in self.github.requests[self._first_request :]}
        self.reached["401 met"] += 401 in statuses
        for fault in self.troubles.failures:
            self.reached[f"5xx met {fault.when} the effect"] += bool(fault.hits)

    @contextmanager
    def _step(self, name, *arguments):
        self.script.append(f"    await play.{name}({', '.join(map(repr, arguments))})")
        try:
            yield
            assert not self.errors, self.errors[0]
            history.check(self)
            comments.check(self)
        except Exception as error:
            error.add_note("\n".join([*self.script, "", comments.transcript(self)]))
            raise
