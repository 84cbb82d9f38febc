"""The real bot against the sandbox, on one clock that the test moves."""

import asyncio
import subprocess
import sys
import time
from contextlib import AsyncExitStack

from bot.facts import CANDIDATE_PREFIX
from bot.sandbox import free_port
from bot.settings import Settings
from bot.web.server import open_server

CONFIG = ".github/trunkline.yml"
REQUIRE_TEST = "checks:\n  required: [test]\n"
PUSHED = "New commits were pushed while merging. Please rerun the merge command."


class Clock:
    def __init__(self):
        self.now = float(int(time.time()))

    def __call__(self):
        return self.now


def reviews(count=1, **parameters):
    off = {
        "dismiss_stale_reviews_on_push": False,
        "require_code_owner_review": False,
        "require_last_push_approval": False,
        "required_review_thread_resolution": False,
    }
    parameters = off | parameters | {"required_approving_review_count": count}
    return {"type": "pull_request", "parameters": parameters}


def required_checks(*names, strict=False):
    parameters = {
        "required_status_checks": [{"context": name} for name in names],
        "strict_required_status_checks_policy": strict,
    }
    return {"type": "required_status_checks", "parameters": parameters}


def failures(pr):
    return [body for body in pr.replies("Merge failed") if "Merge started" not in body]


def failure(pr):
    """The one failure comment."""
    (body,) = failures(pr)
    return body


def progress(pr):
    """The latest status comment."""
    return pr.replies("Merge started")[-1]


def has_passed(repo, commit):
    checks = repo.repo.latest_checks(commit)
    return any((check.name, check.conclusion) == ("test", "success") for check in checks)


def git_trailers(message, *options):
    parse = ["git", "interpret-trailers", "--parse", *options]
    found = subprocess.check_output(parse, input=message + "\n", encoding="utf-8", timeout=20)
    return found.splitlines()


class Meter:
    """Counts the bot's matching requests, git's too. It misses those that an older fault fails."""

    def __init__(self, github, pattern="."):
        self._fault = github.faults.fail(pattern, skip=sys.maxsize)

    @property
    def count(self):
        return sys.maxsize - self._fault.skip

    def reset(self):
        self._fault.skip = sys.maxsize


class Bot:
    """It works only inside `settle` and `wait`, so a story decides what happens in between."""

    def __init__(self, github, clock, **settings):
        self.github, self.clock = github, clock
        self.env = github.bot_env(0)
        self.overrides = settings
        self.server = None
        self.skew = 0  # seconds by which its clock is ahead of everyone else's

    async def start(self):
        port = free_port()
        self.env = self.github.bot_env(port)
        given = {name.removeprefix("TRUNKLINE_").lower(): text for name, text in self.env.items()}
        self.settings = Settings(**given | self.overrides)
        self._stack = AsyncExitStack()
        opening = open_server(self.settings, lambda: self.clock() + self.skew)
        self.server = await self._stack.enter_async_context(opening)

    async def kill(self):
        """Stop at once, wherever it is."""
        if self.server:
            await self.server.scheduler.stop(timeout=0)
            await self._stack.aclose()
            self.server = None

    async def restart(self):
        await self.kill()
        await self.start()
        await self.settle()

    async def settle(self):
        """Until every webhook is delivered and nothing is due."""
        while True:
            await self.github.drained()
            await self.server.scheduler.drain()
            if not self.github.busy and not await self.server.scheduler.start_due():
                return

    async def wait(self, seconds, steps=1):
        for _ in range(steps):
            self.clock.now += seconds / steps
            await self.settle()

    async def until(self, fault):
        """Work until the sandbox holds the fault's request. Gives the task to await afterwards."""
        working = asyncio.create_task(self.settle())
        reached = asyncio.create_task(fault.reached())
        await asyncio.wait([working, reached], return_when=asyncio.FIRST_COMPLETED)
        assert reached.done(), "the bot never made that request"
        return working

    def session(self):
        return self.server.services.database.session()


class Team:
    """What people and their CI do around the bot, on one repository."""

    def __init__(self, repo, bot):
        self.repo, self.bot, self.clock = repo, bot, bot.clock
        self.green_trees = set()
        self.tested = []  # the file names of each candidate that CI has judged
        self._reported = set()
        self._moves = 0

    def configure(self, text):
        self.repo.commit("main", {CONFIG: text}, by="admin")

    def move_trunk(self):
        """Leave open PRs behind the trunk, so that their own checks are not enough."""
        self._moves += 1
        return self.repo.commit("main", {"trunk.txt": str(self._moves)}, by="admin")

    def green_pr(self, files, **fields):
        """A PR that starts one commit behind the trunk, and whose own check has passed."""
        if "base" not in fields and "onto" not in fields:
            fields["onto"] = self.repo.log()[-1].sha
        pr = self.repo.open_pr(files, **fields)
        self.repo.check(pr.head)
        return pr

    async def say(self, pr, text, by="maintainer"):
        """Comment after a moment's reading, and let the bot act."""
        self.clock.now += 6
        comment = pr.comment(text, by=by)
        await self.bot.settle()
        return comment

    async def merge(self, *prs, options=""):
        self.clock.now += 6
        for pr in prs:
            pr.comment(f"@trunkline merge {options}".strip())
        await self.bot.settle()

    async def queued_pr(self, files, **fields):
        pr = self.green_pr(files, **fields)
        await self.merge(pr)
        assert pr.replies("Merge started"), pr.replies()
        return pr

    def candidates(self):
        return list(self.repo.branches(CANDIDATE_PREFIX).values())

    def report(self, passes=lambda files: True):
        """Report `test` on each new candidate, judging by its files. The bot is not run."""
        new = [commit for commit in self.candidates() if commit not in self._reported]
        for commit in new:
            self._reported.add(commit)
            files = self.repo.files(commit)
            self.tested.append(set(files))
            if green := passes(files):
                self.green_trees.add(self.repo.tree(commit))
            self.repo.check(commit, "success" if green else "failure")
        return new

    async def run_ci(self, passes=lambda files: True, rounds=40):
        """Judge candidates until the bot starts no more."""
        idle = 0
        for _ in range(rounds):
            idle = 0 if self.report(passes) else idle + 1
            if idle == 2:
                return
            await self.bot.wait(5)
        raise AssertionError("the bot keeps starting candidates")

    def trunk_was_tested(self):
        return self.repo.tree("main") in self.green_trees
