"""`trunkline serve`."""

from __future__ import annotations


def serve() -> None:
    """Run the bot until it is told to stop."""
    import asyncio
    import signal

    import structlog
    import uvloop

    from bot.logs import configure_logs
    from bot.settings import load_settings
    from bot.web.server import open_server, working

    async def run() -> None:
        stop = asyncio.Event()
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with open_server(settings) as server, working(server):
            structlog.get_logger().info("listening", host=settings.host, port=server.port)
            await stop.wait()

    settings = load_settings()
    configure_logs()
    uvloop.run(run())
