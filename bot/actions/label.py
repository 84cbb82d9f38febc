"""`label A "B c"`. The housekeeping lane does the work, so that no merge waits for it."""

from bot.actions.call import Call
from bot.commands.model import Label
from bot.messages import housekeeping as messages

MAX_NAMES = 20


async def label(call: Call, options: Label) -> None:
    if not (call.is_writer or call.is_author):
        return await call.answer("refused", messages.LABELS_NOT_YOURS, "no write access")
    if len(options.names) > MAX_NAMES:
        return await call.answer("refused", messages.too_many_labels(MAX_NAMES), "too many")
    call.ctx.add_task(
        "label",
        call.pr.number,
        lane="housekeeping",
        names=options.names,
        by_writer=call.is_writer,
        request=call.request.id,
        branch=call.pr.default_branch.name,
    )
    await call.answer("accepted", detail=", ".join(options.names))
