"""Doctor's trial of the bot's own queries on one of the repository's PRs."""

from __future__ import annotations

from collections.abc import AsyncIterator

from bot.facts import Rules
from bot.gate.check_apps import unproven_sources
from bot.github.check_apps import with_apps
from bot.github.client import RepositoryClient
from bot.github.errors import Denied, Refused, Unavailable
from bot.github.preflight import read_everything, sample_pull
from bot.install.findings import Finding
from bot.messages.reasons import explain, names

ALWAYS_MADE_UP_FOR = {"app"}  # REST names a private App when a rule needs it


async def try_reading(
    github: RepositoryClient, branch: str, rules: Rules
) -> AsyncIterator[Finding]:
    github.withheld_fields.clear()
    try:
        if (number := await sample_pull(github, branch)) is None:
            await github.read.sweep(float("inf"), [])
            text = (
                "It has no PR yet. Run doctor again once it has, to try all of the bot's queries."
            )
            yield Finding("ok", "queries", text)
            return
        pr = await read_everything(github, number)
        checks = await with_apps(github, pr.head, pr.checks, rules.checks, rules, (), github.app_id)
    except Denied as denial:
        fix = "No merge can start until an admin has changed that."
        yield Finding("fault", "queries", f"PRs cannot be read: {denial}.", fix)
        return
    except (Unavailable, Refused) as error:
        yield Finding("unknown", "queries", f"PRs cannot be read: {error}.", "Run doctor again.")
        return
    yield Finding("ok", "queries", f"The bot's queries work on #{number}.")
    if withheld := sorted(github.withheld_fields - ALWAYS_MADE_UP_FOR):
        text = f"GitHub does not give the App these fields: {names(withheld)}."
        yield Finding("warning", "queries", text, "Nothing, as merges can do without them.")
    for reason in unproven_sources(checks, rules):
        yield Finding("fault", "checks", explain(reason, "merge"))
