import html
import random
import re
from html.parser import HTMLParser

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text, update

from bot.messages.text import code, link
from bot.store.queue_tables import Pause
from bot.store.tables import Audit, Repo
from bot.store.views import EntryView, QueueView, RunView
from bot.web import figures
from bot.web.markup import LONGEST_REASON, markdown
from tests.web.values import HOSTILE, TOKEN


def words(reply):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", reply.text)).split())


def samples(reply):
    families = text_string_to_metric_families(reply.text)
    return {
        (it.name.removeprefix("trunkline_"), *sorted(it.labels.values())): it.value
        for family in families
        for it in family.samples
    }


async def test_pages_and_metrics_follow_prs_from_command_to_outcome(team, repo, ask):
    assert "Nothing is waiting" in words(await ask("/"))
    good = await team.queued_pr({"a": "1"}, title="A good change")
    slow = repo.open_pr({"b": "1"}, title="A slow change")
    repo.check(slow.head, None)
    draft = team.green_pr({"c": "1"}, draft=True)
    await team.merge(slow, draft)

    assert re.search("A good change.*testing.*A slow change.*checking", words(await ask("/")))
    assert re.search("checking.*test", words(await ask(f"/demo/app/pull/{slow.number}")))
    assert re.search("refused.*draft", words(await ask(f"/demo/app/pull/{draft.number}")))
    assert "No merge command" in words(await ask("/demo/app/pull/9999999999"))
    seen = samples(await ask("/metrics"))
    assert seen["queue_pulls", "demo/app", "main", "testing"] == 1
    assert seen["queue_pulls", "checking", "demo/app", "main"] == 1
    assert seen["queue_runs", "demo/app", "main"] >= 1

    await team.bot.wait(150)
    await team.run_ci()
    story = words(await ask(f"/demo/app/pull/{good.number}"))
    assert re.search(f"Timeline Merge .*CI run.*passed.*Landed as {repo.sha()[:7]}", story)
    assert re.search("Landed in 7 days 1 .*≤ 5 min 1 ", words(await ask("/")))
    seen = samples(await ask("/metrics", TOKEN))
    assert seen["day_merges", "demo/app", "landed"] == 1
    assert 150 < seen["day_wait_seconds", "demo/app"] < 300
    assert seen["webhooks_total", "202"] > 0 == seen["inbox_webhooks",]

    await ask("/webhook", method="POST")
    assert samples(await ask("/metrics", TOKEN))["webhooks_total", "401"] == 1
    assert (await ask("/demo/app?page=0")).status == 400
    assert "shorter than this" in words(await ask("/demo/app?page=2"))


async def test_errors_and_system_users_are_for_the_team_alone(team, bot, repo, clock, ask):
    pr, key = await team.queued_pr({"a": "1"}), {"repo_id": repo.repo.id, "at": clock.now}
    async with bot.session() as db:
        db.add(Pause(**key, branch="", reason="Release day", by="sysop"))
        db.add(Audit(**key, number=1, actor="sysop (CLI)", action="priority"))
        db.add(Audit(**key, number=1, actor="bot", action="note set aside", detail="/srv/disk"))
        await db.execute(update(Repo).values(trouble="/srv/disk is full"))
        await db.commit()
    for path in "/", f"/demo/app/pull/{pr.number}":
        stranger, member = words(await ask(path)), words(await ask(path, TOKEN))
        assert "Release day" in stranger and "cannot finish" in stranger
        for secret in "sysop", "/srv/disk":
            assert secret in member and secret not in stranger
    seen = samples(await ask("/metrics"))
    assert seen["repository_stuck", "demo/app"] == seen["queue_held", "demo/app", "main"] == 1


async def test_it_is_ready_once_github_was_reached_and_while_the_database_answers(bot, ask):
    assert (await ask("/readyz")).status == 200
    async with bot.session() as db:
        await db.execute(text("ALTER TABLE marks RENAME TO lost"))
        await db.commit()
    reply = await ask("/readyz")
    assert (reply.status, reply.text) == (503, "not ready: the database does not answer\n")
    assert (await ask("/healthz")).status == 200


async def test_it_is_not_ready_before_it_has_reached_github(bot):
    await bot.kill()
    await bot.start()
    url = f"http://127.0.0.1:{bot.server.port}/readyz"
    async with aiohttp.ClientSession() as client, client.get(url) as reply:
        assert reply.status == 503 and "GitHub" in await reply.text()


def tags(markup):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda name, attributes: found.append((name, *attributes))
    parser.feed(markup)
    return found


def test_whatever_a_reason_quotes_stays_text():
    pieces = [HOSTILE, "`", "``", "[x](http://a)", "![x](http://a)", "<b>", "\n\n", "**", " ", "\\"]
    chance = random.Random(1)
    for _ in range(300):
        quoted = "".join(chance.choices(pieces, k=chance.randint(1, 8)))
        reason = f"{code(quoted)} failed in {link(quoted, 'https://ci.example/1')}."
        expected = [("p",), ("code",), ("a", ("href", "https://ci.example/1")), ("code",)]
        assert tags(markdown(reason)) == expected, reason
        assert {tag[0] for tag in tags(markdown(quoted))} <= {"p", "a", "code", "strong", "em"}
    assert tags(markdown("[a](javascript:b) [c](data:image/png;d) [e](//f)")) == [("p",)]
    assert tags(markdown("`[a](http://b)" + "x" * LONGEST_REASON + "`")) == [("p",)]


def test_a_run_is_a_line_with_a_stop_at_each_of_its_prs():
    def run(serial, state, *numbers):
        return RunView(serial, "queue", numbers, "c", state, 0, None, 0, ())

    entries = tuple(
        EntryView(n, "o/r", n, "", "main", "h", "m", 0, "queued", "", 0, 0, None, None, None)
        for n in (11, 12, 13, 14)
    )
    runs = run(1, "running", 10, 11, 13), run(2, "passed", 10)
    (lane,) = figures.lanes(QueueView("main", None, entries, runs))
    assert [lane.marks(row) for row in range(4)] == ["stop below", "above below", "stop above", ""]
    assert lane.held == (11, 13)

    crowded = QueueView(
        "main", None, entries, runs + tuple(run(n, "failed", 12) for n in range(3, 30))
    )
    assert [lane.run.id for lane in figures.lanes(crowded)] == [1, *range(23, 30)]


def test_the_plot_of_waits_spans_the_waits():
    assert figures.histogram([60, 60, 60, 121]) == [
        ("≤ 1 min", 0.75, "3"),
        ("≤ 2 min", 0, "0"),
        ("≤ 5 min", 0.25, "1"),
    ]
    assert figures.histogram([10**6]) == [("> 24 h", 1, "1")]
