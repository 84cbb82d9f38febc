"""`trunkline demo`."""

from __future__ import annotations

from typing import Annotated

import typer


def demo(
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep a busy queue running behind the dashboard.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The dashboard's port; 0 takes a free one.")
    ] = 0,
) -> None:
    """See the bot at work on a local stand-in for GitHub. Needs no account and no network."""
    import asyncio
    import logging
    import shutil
    import signal
    from contextlib import suppress

    from rich.console import Console

    from bot.demo.busy import keep_busy
    from bot.demo.stage import forget_the_users_settings, open_stage
    from bot.demo.story import play
    from bot.errors import UserError
    from bot.logs import configure_logs

    async def run() -> None:
        async with open_stage(Console(highlight=False), port) as stage:
            show = asyncio.create_task(keep_busy(stage) if watch else play(stage))
            for number in signal.SIGTERM, signal.SIGINT:
                asyncio.get_running_loop().add_signal_handler(number, show.cancel)
            with suppress(asyncio.CancelledError):
                await show
        if show.cancelled() and not watch:
            raise typer.Exit(130)

    if not shutil.which("git"):
        raise UserError("The demo needs git 2.39 or later on the PATH.")
    forget_the_users_settings()
    configure_logs(logging.ERROR)
    asyncio.run(run())
