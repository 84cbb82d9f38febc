"""`trunkline serve`."""

from __future__ import annotations


def serve() -> None:
    """Run the bot until it is told to stop."""
    import asyncio
    import signal

    import structlog
    import uvloop
    from pydantic import SecretStr

    from bot.github.errors import Refused, Unavailable
    from bot.logs import configure_logs
    from bot.settings import load_settings
    from bot.web.server import open_server, working

    async def run() -> None:
        stop = asyncio.Event()
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with open_server(settings) as server:
            try:
                await server.services.github.check_credentials()
            except (Unavailable, Refused) as error:  # webhooks are stored meanwhile
                log.warning("starting without GitHub", why=str(error))
            async with working(server):
                log.info("listening", host=settings.host, port=server.port)
                await stop.wait()
            log.info("stopping, once the work under way is done")

    settings = load_settings()
    hidden = (value for _, value in settings if isinstance(value, SecretStr))
    configure_logs(secrets=[value.get_secret_value() for value in hidden])
    log = structlog.get_logger()
    uvloop.run(run())
