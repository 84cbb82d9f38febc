"""Hands each request to its command."""

from __future__ import annotations

import asyncio

from bot import lookups
from bot.actions.call import Call, conclude, reply, who_gave
from bot.actions.cancel import cancel
from bot.actions.cherry_pick import cherry_pick
from bot.actions.command_limit import TOO_MANY, is_over_limit, silent_outcome
from bot.actions.drci import drci
from bot.actions.label import label
from bot.actions.merge import merge
from bot.actions.rebase import rebase
from bot.actions.revert import revert
from bot.actions.status import status
from bot.actions.try_run import try_run
from bot.commands import model
from bot.lifecycle.entries import Cancelled
from bot.lookups.pulls import absorb_pull
from bot.messages import merging, usage
from bot.queue.transitions import apply
from bot.step.context import StepContext
from bot.store.queries import latest_entry, pending_requests
from bot.store.tables import Request


async def handle(ctx: StepContext, request: Request) -> None:
    if (is_flood := await is_over_limit(ctx, request)) and (
        outcome := await silent_outcome(ctx, request)
    ):
        return conclude(ctx, request, outcome, None, TOO_MANY)
    pr, access = await asyncio.gather(
        ctx.github.read.pull_request(request.number),
        lookups.access(ctx, request.actor, ctx.cycle.began),
    )
    await absorb_pull(ctx, pr)
    pending = await pending_requests(ctx.db, ctx.repo.id, Request.number == request.number)
    if any(other.order < request.order for other in pending):
        return  # the reading found an earlier command, whose webhook was lost
    call = Call(ctx, request, pr, access)
    if is_flood and not call.is_author:  # an author's `cancel` always works
        return await call.answer("ignored", detail=TOO_MANY)
    match options := request.command:
        case model.Merge():
            await merge(call, options)
        case model.Try():
            await try_run(call, options)
        case model.Rebase():
            await rebase(call, options)
        case model.Revert():
            await revert(call, options)
        case model.CherryPick():
            await cherry_pick(call, options)
        case model.Label():
            await label(call, options)
        case model.Drci():
            await drci(call, options)
        case model.Cancel():
            await cancel(call, quiet=is_flood)
        case model.Status():
            await status(call)
        case model.Help():
            await call.answer("answered", usage.help_text(ctx.handle))
        case model.Invalid():
            await call.answer("answered", usage.invalid(options, ctx.handle), options.cause)


async def give_up(ctx: StepContext, request: Request, why: str) -> None:
    conclude(ctx, request, "set aside", None, why)
    entry = await latest_entry(ctx.db, ctx.repo.id, request.number)
    if isinstance(request.command, model.Cancel) and entry and entry.is_active:
        # Whether or not they had the right, stopping is the mistake that can be undone.
        await apply(ctx, entry, Cancelled(who_gave(request)))
        return await reply(ctx, request, merging.left_the_queue(entry.head))
    await reply(ctx, request, usage.gave_up(request.command, why))
