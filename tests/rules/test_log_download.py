"""A job's log lies on another host, which must never see the installation's token."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from bot.github.api import Api
from bot.github.budget import Budget
from bot.github.job_logs import LogOutOfReach, read_log
from bot.github.transport import Transport

TOKEN, SIGNATURE = "ghs_made_up", "sig=made-up"


class WithToken(Api):
    async def token(self):
        return TOKEN

    def forget_token(self):
        pass


async def test_the_token_goes_to_the_api_alone_and_the_signed_address_into_no_error():
    at_api, at_store = [], []

    async def store(request):
        at_store.append(f"{request.url} {list(request.headers.items())}")
        return web.Response(text="the log", status=200 if request.path == "/1" else 403)

    async def api(request):
        at_api.append(request.headers["Authorization"])
        job = request.path.split("/")[-2]
        raise web.HTTPFound(logs.make_url(f"/{job}?{SIGNATURE}"))

    async with RawTestServer(store) as logs, RawTestServer(api) as host:
        with closing(Transport(str(host.make_url("/api/v3")))) as transport:
            client = WithToken(transport, Budget(time.time, 0, 0))
            github = SimpleNamespace(api=client, path="/repos/demo/app")
            assert await read_log(github, 1) == "the log"
            with pytest.raises(LogOutOfReach) as refusal:
                await read_log(github, 2)

    assert at_api == [f"Bearer {TOKEN}"] * 2
    assert [TOKEN in seen or "Authorization" in seen for seen in at_store] == [False, False]
    assert SIGNATURE not in str(refusal.value)
    assert refusal.value.__suppress_context__
