"""Carries out an accepted `label` command."""

from __future__ import annotations

from bot.config.housekeeping import CI_LABEL_PREFIX
from bot.github.errors import Refused
from bot.github.issues import add_labels, defined_labels
from bot.housekeeping.settings import load_settings, note_source
from bot.lookups.blocks import MERGE_TAGS
from bot.lookups.labels import note_chosen
from bot.messages import housekeeping as messages
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.tables import Task


async def give_labels(ctx: StepContext, task: Task) -> None:
    details = task.details
    defined = {_fold(name): name for name in await defined_labels(ctx.github)}
    asked = [name for typed in details["names"] for name in _names_in(typed, defined)]
    unknown = [name for name in asked if _fold(name) not in defined]
    allowed = list(dict.fromkeys(defined[_fold(name)] for name in asked if name not in unknown))
    protected: list[str] = []
    if allowed and not details["by_writer"]:
        settings = await load_settings(ctx, await note_source(ctx, details["branch"], moved=True))
        protected = list(filter(settings.protection.covers, allowed))
        allowed = [name for name in allowed if name not in protected]
    refusal = None
    if allowed:
        if details["by_writer"]:
            await note_chosen(ctx, task.number, allowed)
        await ctx.record()
        try:
            await add_labels(ctx.github, task.number, allowed)
        except Refused as error:
            allowed, refusal = [], str(error)
    if any(name.lower().startswith(CI_LABEL_PREFIX) for name in allowed):
        # A label that was on already sends no webhook.
        ctx.add_task(MERGE_TAGS, task.number, lane="housekeeping", branch=details["branch"])
        ctx.wake_at(ctx.now())
    if unknown or protected or refusal:
        body = messages.labels_not_added(allowed, unknown, protected, refusal, defined.values())
        await say(ctx, task.number, f"labels {details['request']}", body, urgent=False)


def _names_in(typed: str, defined: dict[str, str]) -> list[str]:
    """Split what was typed at its commas, unless it names a label as it stands."""
    return [typed] if _fold(typed) in defined else list(filter(_fold, typed.split(",")))


def _fold(name: str) -> str:
    return " ".join(name.lower().split())
