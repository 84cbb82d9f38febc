"""The bot's own check run on a queued PR, which says what the PR waits for."""

from __future__ import annotations

from bot.facts import OWN_CHECK
from bot.messages.text import fit
from bot.step.context import StepContext
from bot.store.queries import latest_entry
from bot.store.queue_tables import ACTIVE, Entry
from bot.store.tables import Task

TASK = "check run"
# Only a landing may pass it: a team can require it, to block the merge button.
ENDINGS = {
    "landed": ("success", "Landed"),
    "failed": ("cancelled", "The merge failed"),
    "cancelled": ("cancelled", "The merge was cancelled"),
}


def refresh(ctx: StepContext, entry: Entry) -> None:
    if entry.shows_check and not entry.check_due:
        entry.check_due = True
        ctx.add_task(TASK, entry.number)


async def bring_up_to_date(ctx: StepContext, task: Task) -> None:
    entry = await latest_entry(ctx.db, ctx.repo.id, task.number)
    if entry is None:
        return
    entry.check_due = False
    if entry.state in ACTIVE:
        title = "In the merge queue" if entry.state == "queued" else "Waiting to join the queue"
        await _show(ctx, entry, None, title, urgent=entry.check_shown.endswith("success"))
    elif entry.check_run_id:
        await _show(ctx, entry, *ENDINGS[entry.state], urgent=True)


async def let_pass(ctx: StepContext, entry: Entry) -> None:
    """For a landing that is about to be made. Should it not happen, the task takes this back."""
    refresh(ctx, entry)
    await _show(ctx, entry, "success", "Landing", urgent=True)


async def _show(
    ctx: StepContext, entry: Entry, conclusion: str | None, title: str, *, urgent: bool
) -> None:
    wanted = f"{entry.head} {conclusion or entry.announced}"
    if wanted == entry.check_shown or (await ctx.github.permissions()).get("checks") != "write":
        return
    # A finished check run cannot be counted on to start again, so a new one replaces it.
    reusable = entry.check_shown.startswith(entry.head) and not entry.check_shown.endswith(
        "success"
    )
    entry.check_shown = f"{entry.head} perhaps {conclusion}" if conclusion else entry.check_shown
    await ctx.record()
    entry.check_run_id = await ctx.github.show_check(
        entry.check_run_id if reusable else None,
        name=OWN_CHECK,
        commit=entry.head,
        conclusion=conclusion,
        title=title,
        summary=fit(entry.reason)[:60_000],
        urgent=urgent,
    )
    entry.check_shown = wanted
