from bot.actions.call import Call
from bot.commands.model import Revert


async def revert(call: Call, options: Revert) -> None:
    raise NotImplementedError
