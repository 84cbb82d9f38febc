from playwright.async_api import expect

from tests.web.values import HOSTILE, TOKEN

PHONE = {"width": 360, "height": 740}


async def test_a_stranger_then_a_team_member_use_the_dashboard(
    browser, site, team, start_secret_project
):
    """One story, as starting a browser is its main cost."""
    pr = await team.queued_pr({"a": "1"}, title=HOSTILE)
    await start_secret_project()
    page = await browser.new_page(base_url=site, viewport=PHONE, color_scheme="dark")
    complaints, addresses = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: addresses.append(request.url))
    await page.clock.install()

    reply = await page.goto("/")
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    title = page.get_by_role("link", name=f"#{pr.number} ")
    await expect(title).to_have_text(f"#{pr.number} {HOSTILE}")
    await expect(page.locator("main img, main script")).to_have_count(0)
    await expect(page.locator("td.lane.stop.running").first).to_be_visible()
    assert "hush" not in await page.content()
    assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    # The page keeps itself current, without taking the keyboard's place away.
    await title.focus()
    await team.run_ci()
    await page.clock.fast_forward(3000)
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    await expect(title).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text(f"#{pr.number} {HOSTILE}")
    await expect(page.locator(".timeline")).to_contain_text("Landed as")
    assert complaints == []

    await page.goto("/hush/skunkworks/pull/1")
    for token in "a guess", TOKEN:
        await expect(page.get_by_label("Dashboard token")).to_be_focused()
        await page.keyboard.insert_text(token)
        async with page.expect_navigation():
            await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text("#1 Buy the rival")
    assert await page.evaluate("document.cookie") == ""

    async with page.expect_navigation():
        await page.get_by_role("button", name="Sign out").click()
    assert "hush" not in await page.content()
    assert (await page.goto("/hush/skunkworks")).status == 404
    assert all(url.startswith(site) and TOKEN not in url for url in addresses)
