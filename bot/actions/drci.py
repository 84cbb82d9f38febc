from bot.actions.call import Call
from bot.commands.model import Drci


async def drci(call: Call, options: Drci) -> None:
    raise NotImplementedError
