"""What the bot sends and what it is sent fit GitHub's published schemas and real payloads."""

import json
import re
from pathlib import Path

import pytest

from bot.github import events
from bot.sandbox import Sandbox, api
from tests.harness import REQUIRE_TEST, required_checks, reviews
from tests.schemas import checker

REAL = Path(__file__).parents[3] / "shared" / "real" / "webhooks"


@pytest.fixture
async def github(tmp_path, clock):
    async with Sandbox(tmp_path, clock, record=True) as sandbox:
        yield sandbox


async def test_the_traffic_of_merges_fits_the_schemas(team, repo, github, bot):
    team.configure(REQUIRE_TEST + "queue: {trigger: pull_request}\nmerge: {method: squash}")
    repo.ruleset(reviews(), required_checks("test"))
    prs = [team.green_pr({f"{name}.py": "1"}) for name in "ab"]
    for pr in prs:
        pr.review()
    await team.merge(*prs)
    await bot.wait(60)
    await team.run_ci()

    assert {pr.state for pr in prs} == {"merged"}
    assert "\n".join(checker.problems(github.traffic)) == ""


@pytest.mark.long
def test_the_oldest_enterprise_server_lacks_only_routes_that_the_bot_can_do_without():
    paths = checker.spec("openapi/generated/ghes-3.17.json").document["paths"]
    served = {(verb, it["operationId"]) for path in paths.values() for verb, it in path.items()}
    lacking = {
        route.template
        for route in api.ROUTES
        if (route.method.lower(), checker.operation(route.method, route.template)["operationId"])
        not in served
    }
    assert {
        path for path in lacking if not re.search("/(stacks|merge-async|approve)", path)
    } == set()


@pytest.mark.skipif(not REAL.is_dir(), reason="the recorded webhooks are not beside the project")
def test_recorded_webhooks_are_read():
    def read(name):
        recorded = json.loads((REAL / f"{name}.json").read_bytes())
        event = events.decode(json.dumps(recorded.get("payload", recorded)))
        assert events.decode(events.encode(event)) == event
        return event

    for action in "opened", "synchronize", "labeled", "closed":
        assert len(read(f"pull_request.{action}").pull_request.head.sha) == 40
    assert read("push").ref.startswith("refs/")
    assert events.comment_of(read("issue_comment")) is None  # on an issue
    assert events.comment_of(read("pull_request_comment")).kind == "comment"
    assert events.comment_of(read("pull_request_review")).kind == "review"
    assert events.check_of(read("workflow_run.completed"))[1].state == "failure"
