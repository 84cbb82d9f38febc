import json
from uuid import uuid4

import pytest

from bot.github import events
from bot.housekeeping.review_requests import GITHUBS_TURN
from bot.sandbox import Sandbox
from bot.store.tables import Delivery
from tests.harness import CONFIG
from tests.housekeeping.helpers import (
    IMPLICATIONS,
    LABELER,
    ROOT,
    asked,
    labels,
    reports,
    tags,
    unlabel,
)
from tests.schemas import checker

EVERYTHING = {
    CONFIG: """
chores:
  title_labels: {fix: '(?i)^fix'}
  cc: {core: '@ada'}
  tracking_issue: 1
  ci_tags: [ciflow/trunk]
  welcome: Hello @$author, this is $5 well spent.
  contributor_label: contributor
  template: [{heading: Why}]
  retry_workflows: ['*']
  cancel_on_close: true
""",
    LABELER: "core: [src/**]\nciflow/trunk: [src/**]\n",
    IMPLICATIONS: "- {all: [core, fix], then: [urgent]}\n",
    "CODEOWNERS": "/src/ @reviewer @demo/core @maintainer someone@example.com\n",
}


@pytest.fixture
async def github(tmp_path, clock):
    async with Sandbox(tmp_path, clock, record=True) as sandbox:
        yield sandbox


@pytest.fixture
async def everything(github, repo, bot):
    github.add_team("core", "reviewer")
    for name in "core", "ciflow/trunk", "fix", "urgent", "contributor":
        repo.api("admin", "POST", "labels", {"name": name, "description": "A label"})
    listing = "Subscribe here.\r\n\r\n* urgent @grace @outsider\r\n* other @nobody\r\n"
    repo.api("admin", "POST", "issues", {"title": "Subscriptions", "body": listing})
    repo.commit("main", EVERYTHING)
    await bot.settle()


async def redeliver(github, bot):
    """Under new delivery ids, so that the inbox cannot tell."""
    async with bot.session() as db:
        for sent in github.webhooks.log:
            if sent.name in events.WANTED - events.INSTALLATION_EVENTS:
                payload = events.encode(events.decode(json.dumps(sent.payload)))
                row = {"event": sent.name, "payload": payload, "received_at": bot.clock.now}
                db.add(Delivery(guid=str(uuid4()), repo_id=github.people.repo.id, **row))
        await db.commit()
    await bot.settle()


def writes(requests):
    return [r for r in requests if r["method"] != "GET" and r["path"] != "/api/graphql"]


async def test_every_chore_takes_ten_requests_and_is_done_once(github, repo, bot, everything):
    before = len(github.requests)
    pr = repo.open_pr({"src/a.py": "1"}, by="outsider", title="Fix it", body="# Why\nIt broke.")
    await bot.wait(2 * GITHUBS_TURN, steps=2)
    assert len(github.requests) - before <= 10
    assert labels(pr) == {"core", "ciflow/trunk", "fix", "urgent", "contributor"}
    assert pr.pull.body == "# Why\nIt broke.\n\ncc @ada @grace"
    assert asked(pr) == {"reviewer", "core", "maintainer"}
    assert [run["conclusion"] for run in reports(repo, pr, "PR Template")] == ["success"]
    assert len(pr.replies("Hello @outsider, this is $5 well spent.")) == 1

    pr.review()
    unlabel(repo, pr, "urgent")
    pr.edit(body="# Why\n\ncc @ada")
    await bot.settle()
    assert "`Why` is empty" in reports(repo, pr, "PR Template")[0]["output"]["summary"]

    before, tagged = len(github.requests), tags(repo)
    await redeliver(github, bot)
    assert writes(github.requests[before:]) == []
    assert tags(repo) == tagged == {f"ciflow/trunk/{pr.number}": pr.head}
    assert pr.pull.body == "# Why\n\ncc @ada"
    assert checker.problems(github.traffic) == []


@pytest.mark.long
async def test_three_thousand_files_cost_no_more_requests(github, repo, bot, everything):
    before = len(github.requests)
    pr = repo.open_pr({f"src/{n % 50}/{n}.py": "1" for n in range(3000)}, title="Fix all")
    await bot.wait(2 * GITHUBS_TURN, steps=2)
    assert len(github.requests) - before <= 10
    assert labels(pr) == {"core", "ciflow/trunk", "fix", "urgent"}
    assert asked(pr) == {"reviewer", "core"}
    assert tags(repo) == {f"ciflow/trunk/{pr.number}": pr.head}


async def test_an_edit_that_the_cc_line_overwrote_is_put_back(github, repo, bot, everything):
    pr = repo.open_pr({"a": "1"}, body="First draft")
    await bot.settle()
    edit = github.faults.hold("PATCH .*/pulls/")
    pr.label("core")
    working = await bot.until(edit)
    pr.edit(body="# Why\nSecond thoughts")
    edit.release()
    await working
    assert pr.pull.body == "# Why\nSecond thoughts\n\ncc @ada"

    pr.label("urgent")
    await bot.settle()
    await redeliver(github, bot)
    assert pr.pull.body == "# Why\nSecond thoughts\n\ncc @ada @grace @outsider"

    fields = {"title": "Broken", "body": "Help", "labels": ["core", "fix"]}
    number = repo.api("maintainer", "POST", "issues", fields)["number"]
    await bot.settle()
    assert repo.repo.issues[number].body == "Help\n\ncc @ada @grace @outsider"


@pytest.mark.long
async def test_paddles_chores_work_with_merging_off(repo, bot):
    repo.commit("main", {CONFIG: (ROOT / "config/paddle-style.yml").read_text()})
    body = "### PR Category\nKernels\n### PR Types\nDocs\n### Description\nWords"
    pr = repo.open_pr({"a": "1"}, by="outsider", body=body)
    await bot.settle()
    (report,) = reports(repo, pr, "CheckPRTemplate")
    assert (report["conclusion"], report["output"]["title"]) == ("failure", "Fix PR Category")
    assert "`PR Category` does not allow `Kernels`" in report["output"]["summary"]
    assert "`User Experience`, `Execute Infrastructure`" in report["output"]["summary"]

    pr.edit(body=body.replace("Kernels", "cinn, Others"))
    await bot.settle()
    assert reports(repo, pr, "CheckPRTemplate")[0]["conclusion"] == "success"
    pr.commit({"a": "2"}, by="outsider")
    await bot.settle()
    assert reports(repo, pr, "CheckPRTemplate")[0]["conclusion"] == "success"
    assert labels(pr) == {"contributor"}
    assert len(pr.replies()) == 1


@pytest.mark.long
async def test_the_template_check_is_not_awaited_on_a_candidate(repo, bot, team):
    team.configure("chores: {template: [{heading: Why}]}")
    pr = team.green_pr({"a": "1"}, body="# Why\nBecause.")
    await bot.settle()
    await team.merge(pr)
    await bot.wait(70)
    await team.run_ci()
    await bot.wait(70)
    assert pr.state == "merged"
