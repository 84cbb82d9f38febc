"""The manual's first steps: real commands in an empty folder, a real browser, no public URL."""

import asyncio
import os
import re
import shutil
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from playwright.async_api import async_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="no Chromium; .ci/browser installs one"
)


@pytest.fixture
def clock():
    return time.time


@asynccontextmanager
async def running(*arguments):
    process = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("trunkline"),
        *arguments,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.terminate()
        print((await process.communicate())[0].decode())


async def read_until(process, pattern):
    seen = ""
    async for line in process.stdout:
        seen += line.decode()
        if found := re.search(pattern, seen):
            return found[0]
    raise AssertionError(seen)


@pytest.mark.long
async def test_from_an_empty_folder_to_a_first_merge(folder, github, repo, trunkline, monkeypatch):
    async with (
        running("setup", "--org", "demo", "--github-url", github.web_url, "--no-browser") as setup,
        async_playwright() as playwright,
    ):
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)
        page = await browser.new_page()
        await page.goto(await read_until(setup, r"http://\S+state=\S+"))
        assert "read classic branch protection" in await page.inner_text("table")
        await page.get_by_role("button", name="Continue to GitHub").click()
        await page.get_by_label("GitHub App name").fill("Demo Queue")
        await page.get_by_role("button", name="Create GitHub App for demo").click()
        await page.get_by_role("button", name="Install").click()
        await page.get_by_role("heading", name="demo-queue is installed").wait_for()
        await browser.close()
        command = await read_until(setup, r"@\S+ merge")
        assert await setup.wait() == 0

    monkeypatch.delenv("TRUNKLINE_WEB_URL")  # from here on, the saved file must say it
    assert f"TRUNKLINE_WEB_URL={github.web_url}\n" in (folder / "trunkline.env").read_text()
    monkeypatch.setenv("TRUNKLINE_PORT", "0")
    monkeypatch.setenv("TRUNKLINE_SWEEP_SECONDS", "0.5")
    repo.commit("main", {".github/trunkline.yml": "checks: {required: [test]}"}, by="admin")
    pr = repo.open_pr({"hello.py": "print('hello')\n"})
    repo.check(pr.head)

    async with running("serve") as serve:
        report = (await trunkline("doctor")).output
        assert "the bot polls GitHub" in report and "0 faults, 0 warnings" in report
        await read_until(serve, "polling GitHub")
        pr.comment(command)
        async with asyncio.timeout(60):
            while pr.state != "merged":
                await asyncio.sleep(0.05)

    assert command == "@demo-queue merge" and "hello.py" in repo.files()
    assert all(delivery.status == 0 for delivery in github.webhooks.log)
