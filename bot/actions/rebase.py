from bot.actions.call import Call
from bot.commands.model import Rebase


async def rebase(call: Call, options: Rebase) -> None:
    raise NotImplementedError
