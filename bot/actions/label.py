from bot.actions.call import Call
from bot.commands.model import Label


async def label(call: Call, options: Label) -> None:
    raise NotImplementedError
