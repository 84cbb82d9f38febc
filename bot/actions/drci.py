"""`drci`: refresh the CI summary now."""

from __future__ import annotations

from bot.actions.call import Call
from bot.commands.model import Drci
from bot.gate.reasons import NotAllowed
from bot.messages import summary
from bot.summary.listen import ASKED
from bot.summary.refresh import opted_out
from bot.work import lookups
from bot.work.blocks import issues_changed


async def drci(call: Call, options: Drci) -> None:
    work = call.work
    if not call.is_writer and not call.is_author:
        return await call.refuse([NotAllowed(call.request.actor.login)], "", "Refresh")
    loaded = await lookups.config(work)
    config = loaded.config
    if loaded.fault:
        return await call.refuse([loaded.fault], f"@{work.handle} drci", "Refresh")
    if not config.summary.enabled:
        return await call.answer("refused", summary.is_off())
    if call.pr.state != "open" or opted_out(call.pr, config):
        return await call.answer("refused", summary.not_for_this_pr(config.summary.opt_out_label))
    await issues_changed(work)
    work.errand(ASKED, call.pr.number, lane="chores")
    await call.answer("answered")
