"""Spoils each field of the bot's queries in turn. It may be done without, or stop the reading."""

from contextlib import closing

import graphql
import pytest
from msgspec.structs import asdict

from bot.github.app import GitHubApp
from bot.github.documents import document, operations
from bot.github.errors import Denied, Unavailable
from bot.github.reader import Reader
from bot.sandbox.graph.endpoint import schema
from bot.settings import Settings
from tests.harness import reviews
from tests.schemas import checker

pytestmark = pytest.mark.long

# If one of these changed, a merge could go through that should not.
DECISIVE = ["state", "draft", "head", "base", "labels", "held_by_github", "opened_at", "from_fork"]


def fields_of(name):
    types, found = graphql.TypeInfo(schema()), {}

    class Lister(graphql.Visitor):
        def enter_field(self, node, *_):
            if not node.name.value.startswith("__"):
                found[f"{types.get_parent_type()}.{node.name.value}"] = types.get_type()

    graphql.visit(graphql.parse(document(name).text), graphql.TypeInfoVisitor(types, Lister()))
    return found


def decisive(pr):
    return (
        {name: asdict(pr)[name] for name in DECISIVE},
        [(it.kind, it.name, it.state, it.workflow_id, it.event) for it in pr.checks],
        [(it.state, it.by_writer) for it in pr.reviews],
        [(it.body, it.edited) for it in pr.comments],
        [it.current for it in pr.retargets],
        pr.force_push and pr.force_push.at,
    )


@pytest.fixture
def pr(github, repo):
    repo.commit("main", {".github/workflows/ci.yml": "on: pull_request\njobs: {test: {}}"})
    repo.push("release", repo.sha())
    repo.ruleset(reviews(2))
    github.ci.enable()
    pr = repo.open_pr({"a.py": "1"}, by="outsider", base="release")
    pr.edit(base="main")
    pr.commit({"a.py": "2"}, onto="main")
    repo.check(pr.head, "failure")
    repo.status(pr.head, "pending")
    repo.push("trunkline/queue/1-a", pr.head)
    pr.label("hold")
    pr.comment("@trunkline cancel")
    pr.review(comments=[{"path": "a.py", "line": 1, "body": "Why?"}])
    return pr


@pytest.mark.parametrize("how", ["forbidden", "failing", "absent", "null"])
async def test_no_spoiled_field_crashes_a_reading_or_changes_its_sense(github, clock, pr, how):
    env = {key.removeprefix("TRUNKLINE_").lower(): it for key, it in github.bot_env(0).items()}
    app, home = GitHubApp(Settings(**env), clock), github.people.repo
    with closing(app.transport):
        reader = Reader(app.installation(github.installation().id), home.id, home.full_name)
        whole, stopping = decisive(await reader.pull_request(pr.number)), set()
        for field, kind in (fields_of("PullRequest") | fields_of("Sweep")).items():
            if how == "null" and graphql.is_non_null_type(kind):
                continue
            github.faults.spoiled = {field: how}
            try:
                await reader.sweep(0, [pr.pull.node_id])
                read = await reader.pull_request(pr.number)
            except (Denied, Unavailable):
                stopping.add(field)
            else:  # a null with no error is an answer like any other
                assert how == "null" or decisive(read) == whole, field
    assert "PullRequest.labels" in stopping
    assert "CheckSuite.app" not in stopping


def test_each_query_is_valid_without_any_of_its_spare_fields():
    for name in operations():
        for spare in document(name).spares.values():
            text = document(name, frozenset([spare.name])).text
            assert checker.document_problems(text) == [], (name, spare.name)
