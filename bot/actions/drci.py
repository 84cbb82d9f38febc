"""`drci`: refresh the CI summary now."""

from __future__ import annotations

from bot import lookups
from bot.actions.call import Call
from bot.commands.model import Drci
from bot.gate.reasons import NotAllowed
from bot.lookups.blocks import issues_changed
from bot.messages import summary
from bot.summary.hooks import ASKED
from bot.summary.refresh import opted_out


async def drci(call: Call, options: Drci) -> None:
    ctx = call.ctx
    if not call.is_writer and not call.is_author:
        return await call.refuse([NotAllowed(call.request.actor.login)], "", "Refresh")
    loaded = await lookups.config(ctx)
    config = loaded.config
    if loaded.fault:
        return await call.refuse([loaded.fault], f"@{ctx.handle} drci", "Refresh")
    if not config.summary.enabled:
        return await call.answer("refused", summary.is_off())
    if call.pr.state != "open" or opted_out(call.pr, config):
        return await call.answer("refused", summary.not_for_this_pr(config.summary.opt_out_label))
    await issues_changed(ctx)
    ctx.add_task(ASKED, call.pr.number, lane="housekeeping")
    await call.answer("answered")
