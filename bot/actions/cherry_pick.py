from bot.actions.call import Call
from bot.commands.model import CherryPick


async def cherry_pick(call: Call, options: CherryPick) -> None:
    raise NotImplementedError
