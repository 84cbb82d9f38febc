"""The last test: the real bot takes a command, tests a candidate and lands it."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from bot.web.server import open_server
from tests.contract.scratch import Differs, Skipped, expect
from tests.harness import required_checks

PASSED = {"state": "success", "context": "contract"}


async def whole_merge(s):
    """The bot lands a PR, with the tree that its candidate had"""
    pull = await s.pull()
    await s.commit(pull.base)  # so that the PR's own check is not enough
    await s.call("POST", f"statuses/{pull.head}", PASSED)
    with suppress(Skipped):  # then the bot waits a quiet minute instead
        await s.ruleset(pull.base, required_checks("contract"))
    tested = set()

    async def tree(commit):
        return (await s.call("GET", f"git/commits/{commit}"))["tree"]["sha"]

    with TemporaryDirectory() as folder:
        own = {
            "data_dir": Path(folder),
            "database_url": None,
            "host": "127.0.0.1",
            "port": 0,
            "sweep_seconds": 5,  # webhooks do not come here
            "webhook_secret": SecretStr(s.prefix),
        }
        async with open_server(s.settings.model_copy(update=own), s.clock) as server:

            async def state():
                await server.scheduler.drain()
                for commit in set((await s.branches(s.app.candidate_prefix)).values()) - tested:
                    await s.call("POST", f"statuses/{commit}", PASSED)
                    tested.add(commit)
                for comment in await s.call("GET", f"issues/{pull.number}/comments"):
                    if "### Merge failed" in comment["body"]:
                        raise Differs(comment["body"].partition("### ")[2])
                return (await s.pull_fields(pull.number, "state"))["state"]

            await state()
            await s.pause(10)  # a command that follows a push at once is refused
            command = {"body": f"@{s.app.slug} merge"}
            await s.call("POST", f"issues/{pull.number}/comments", command)
            seconds = await s.soon(state, "MERGED", "the PR's state", patience=300)
    landed = await tree(await s.tip(pull.base))
    expect(landed in [await tree(commit) for commit in tested], True, "whether its tree was tested")
    return f"in {seconds:.0f} s"
