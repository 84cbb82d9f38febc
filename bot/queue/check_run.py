"""The bot's own check run on a queued PR, which says what the PR waits for."""

from __future__ import annotations

from msgspec.structs import replace

from bot.facts import OWN_CHECK
from bot.messages.text import fit
from bot.step.context import StepContext
from bot.store.queries import latest_entry
from bot.store.queue_tables import Entry, OwnCheck
from bot.store.tables import Task

TASK = "check run"
# Only a landing may pass it: a team can require it, to block the merge button.
ENDINGS = {
    "landed": ("success", "Landed"),
    "failed": ("cancelled", "The merge failed"),
    "cancelled": ("cancelled", "The merge was cancelled"),
}


def refresh(ctx: StepContext, entry: Entry) -> None:
    if entry.check and not entry.check.is_due:
        entry.check = replace(entry.check, is_due=True)
        ctx.add_task(TASK, entry.number)


async def bring_up_to_date(ctx: StepContext, task: Task) -> None:
    entry = await latest_entry(ctx.db, ctx.repo.id, task.number)
    if entry is None or entry.check is None:
        return
    entry.check = replace(entry.check, is_due=False)
    if entry.is_active:
        title = "In the merge queue" if entry.state == "queued" else "Waiting to join the queue"
        await _show(ctx, entry, None, title, urgent=entry.check.may_be_green)
    elif entry.check.id or entry.check.may_be_green:
        await _show(ctx, entry, *ENDINGS[entry.state], urgent=True)


async def let_pass(ctx: StepContext, entry: Entry) -> None:
    """Turn the check green for a landing. Should that not happen, the task takes this back."""
    entry.check = entry.check or OwnCheck()
    refresh(ctx, entry)
    await _show(ctx, entry, "success", "Landing", urgent=True)


async def _show(
    ctx: StepContext, entry: Entry, conclusion: str | None, title: str, *, urgent: bool
) -> None:
    shown, content = entry.check or OwnCheck(), conclusion or entry.announced
    is_current = (shown.commit, shown.content) == (entry.head, content)
    if is_current or (await ctx.github.permissions()).get("checks") != "write":
        return
    is_green = conclusion == "success"
    if conclusion:
        entry.check = replace(shown, content="", may_be_green=shown.may_be_green or is_green)
    await ctx.record()
    # A finished check run cannot be counted on to start again, so a new one replaces it.
    run_id = await ctx.github.show_check(
        shown.id if shown.commit == entry.head and not shown.may_be_green else None,
        name=OWN_CHECK,
        commit=entry.head,
        conclusion=conclusion,
        title=title,
        summary=fit(entry.reason)[:60_000],
        urgent=urgent,
    )
    entry.check = OwnCheck(run_id, entry.head, content, is_green, shown.is_due)
