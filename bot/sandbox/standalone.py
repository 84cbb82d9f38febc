"""The sandbox as a process of its own."""

import asyncio
import json
import signal
from collections.abc import Callable
from pathlib import Path

from bot.sandbox.site import LOOPBACK, Sandbox, free_port


async def serve(folder: Path, announce: Callable[[str], None]) -> None:
    stop = asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Sandbox(folder) as github:
        port = free_port()
        facts = {
            "api_url": github.api_url,
            "web_url": github.web_url,
            "repo": github.people.repo.full_name,
            "handle": github.world.app.slug,
            "tokens": github.tokens,
            "bot_url": f"http://{LOOPBACK}:{port}",
            "bot_env": github.bot_env(port),
        }
        draft = folder / "sandbox.json.new"
        draft.touch(0o600)
        draft.write_text(json.dumps(facts, indent=2) + "\n")
        final = draft.replace(folder / "sandbox.json")
        announce(f"The sandbox is at {github.web_url}. Its tokens and settings are in {final}.")
        await stop.wait()
        final.unlink(missing_ok=True)
