import asyncio
import base64
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from bot.git.errors import GitError, LeaseLost, PushRefused, Unauthorized
from bot.git.model import RefUpdate
from tests.git.origin import Origin, token


@pytest.fixture
async def heads(origin, mirror, base):
    commits = [origin.commit(name, {name: ""}, base) for name in ("one", "two")]
    await mirror.ensure(*commits)
    return commits


async def test_a_push_is_a_compare_and_swap(origin, mirror, base, heads):
    one, two = heads
    for _ in range(2):
        await mirror.push("main", one, expected=base)
    for commit, expected in [(two, base), (two, None), (None, base), (None, None)]:
        with pytest.raises(LeaseLost):
            await mirror.push("main", commit, expected=expected)
    assert origin.tip("main") == one

    for _ in range(2):
        await mirror.push("main", None, expected=one)
    with pytest.raises(LeaseLost):
        await mirror.push("main", two, expected=one)
    assert origin.tip("main") is None


async def test_a_name_that_another_branch_is_in_the_way_of_is_refused(mirror, heads):
    with pytest.raises(PushRefused, match="refs/heads/one"):
        await mirror.push("one/more", heads[0], expected=None)


async def test_a_fast_forward_of_a_rewound_branch_is_refused(mirror, base, heads):
    with pytest.raises(LeaseLost):
        await mirror.push("main", heads[0], expected=heads[1])


async def test_of_two_racing_pushes_one_wins(origin, mirror, base, heads):
    pushes = (mirror.push("main", head, expected=base) for head in heads)
    outcomes = await asyncio.gather(*pushes, return_exceptions=True)
    assert isinstance(outcomes[1 - outcomes.index(None)], LeaseLost | GitError)
    assert origin.tip("main") == heads[outcomes.index(None)]


async def test_several_refs_move_together_or_not_at_all(origin, mirror, base, heads):
    tag = RefUpdate("refs/tags/v1", base, None)
    with pytest.raises(LeaseLost):
        await mirror.push_refs([tag, RefUpdate("refs/heads/main", *heads)])
    assert origin.git("tag") == ""

    gone = RefUpdate("refs/heads/gone", None, base)
    await mirror.push_refs([tag, gone, RefUpdate("refs/heads/main", heads[0], base)])
    assert (origin.git("tag"), origin.tip("main")) == ("v1", heads[0])


async def test_branches_are_deleted_whether_or_not_they_exist(origin, mirror, heads):
    await mirror.delete_branches(["one", "absent", "two", "*"])
    assert origin.git("branch", "--format=%(refname:short)") == "main"


async def test_a_push_to_a_fork(tmp_path, origin, mirror, base):
    fork = Origin(tmp_path / "fork")
    await mirror.push("work", base, expected=None, url=str(fork.path))
    assert (fork.tip("work"), origin.tip("work")) == (base, None)


async def test_a_refusal_carries_the_remotes_words(origin, mirror, base, heads):
    origin.refuse_pushes("error: GH006: Protected branch update failed")
    with pytest.raises(PushRefused) as refused:
        await mirror.push("main", heads[0], expected=base)
    assert refused.value.reason.startswith("error: GH006: Protected branch update failed\n")
    with pytest.raises(PushRefused):
        await mirror.delete_branches(["one"])


@pytest.mark.parametrize(
    ("status", "on_fetch", "on_push"),
    [
        (401, Unauthorized, Unauthorized),
        (403, Unauthorized, PushRefused),
        (502, GitError, GitError),
        (301, GitError, GitError),
    ],
)
async def test_http_errors_are_told_apart_and_hide_the_token(
    mirror, base, status, on_fetch, on_push
):
    secret, headers = await token(), []

    async def answer(request):
        headers.append(request.headers["Authorization"])
        text = f"Denied {secret} {headers[-1]}"
        return web.Response(status=status, text=text, headers={"Location": "/moved"})

    async with RawTestServer(answer) as server:
        mirror.url = str(server.make_url("/app.git"))
        with pytest.raises(on_fetch) as fetch:
            await mirror.fetch_branch("main")
        with pytest.raises(on_push) as push:
            await mirror.push("new", base, expected=None)

    credentials = base64.b64encode(f"x-access-token:{secret}".encode()).decode()
    assert headers == [f"Basic {credentials}"] * 2
    assert (fetch.type, push.type) == (on_fetch, on_push)
    written = f"{fetch.value} {push.value} {Path(mirror.path, 'config').read_text()}"
    assert secret not in written
    assert credentials not in written


async def test_a_cancelled_fetch_hangs_up(origin, mirror, base):
    calls = asyncio.Queue()
    async with await asyncio.start_server(lambda *ends: calls.put_nowait(ends), "127.0.0.1") as s:
        mirror.url = f"http://127.0.0.1:{s.sockets[0].getsockname()[1]}/app.git"
        fetch = asyncio.create_task(mirror.fetch_branch("main"))
        reader, writer = await calls.get()
        fetch.cancel()
        with pytest.raises(asyncio.CancelledError):
            await fetch
        await asyncio.wait_for(reader.read(), 20)
        writer.close()

    mirror.url = str(origin.path)
    assert await mirror.fetch_branch("main") == base
