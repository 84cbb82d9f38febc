import pytest


async def read(app, fields):
    query = (
        f'{{ repository(owner: "demo", name: "app") {{ pullRequest(number: 1) {{ {fields} }} }} }}'
    )
    reply = await app.graphql(query)
    return reply.get("errors") or reply["data"]["repository"]["pullRequest"]


@pytest.mark.parametrize(
    "paging", ["", "(first: 0)", "(last: 101)", "(first: 1, last: 1)", '(first: 1, after: "x")']
)
async def test_connections_demand_a_size_within_limits(repo, app, paging):
    repo.open_pr({"a": "1"})
    [error] = await read(app, f"comments{paging} {{ nodes {{ body }} }}")
    assert error["path"][-1] == "comments"


async def test_comments_page_backwards_and_show_edits_bots_and_deleted_authors(github, repo, app):
    pr = repo.open_pr({"a": "1"})
    pr.comment("gone", by="outsider")
    github.delete_user("outsider")
    number = (await app("POST", "issues/1/comments", {"body": "draft"})).data["id"]
    repo.api("reviewer", "PATCH", f"issues/comments/{number}", {"body": "edited"})
    fields = "{ pageInfo { startCursor hasPreviousPage } nodes { lastEditedAt author { login } } }"
    last = (await read(app, f"comments(last: 1) {fields}"))["comments"]
    assert last["nodes"] == [
        {"lastEditedAt": "2027-01-15T08:00:00Z", "author": {"login": "trunkline"}}
    ]
    cursor = last["pageInfo"]["startCursor"]
    first = (await read(app, f'comments(last: 5, before: "{cursor}") {fields}'))["comments"]
    assert first["nodes"] == [{"lastEditedAt": None, "author": None}]
    assert (last["pageInfo"]["hasPreviousPage"], first["pageInfo"]["hasPreviousPage"]) == (
        True,
        False,
    )


async def test_what_people_do_bumps_updated_at_and_checks_do_not(repo, app, clock):
    pr = repo.open_pr({"a": "1"})
    for deed, bumps in (
        (lambda: pr.comment("x"), True),
        (pr.review, True),
        (lambda: pr.commit({"a": "2"}), True),
        (lambda: pr.label("x"), True),
        (lambda: pr.edit(title="x"), True),
        (lambda: repo.check(pr.head), False),
    ):
        before = await read(app, "updatedAt")
        clock.now += 1
        deed()
        assert (await read(app, "updatedAt") != before) == bumps


async def test_the_rollup_drops_repeats_only_within_a_suite(github, repo, app):
    repo.commit("main", {".github/workflows/ci.yml": "on: [push, pull_request]\njobs: {test: {}}"})
    github.ci.enable()
    pr = repo.open_pr({"a": "1"})
    repo.check(pr.head, "failure")
    repo.check(pr.head, "success")
    repo.status(pr.head, "pending", "CLA")
    repo.status(pr.head, "success", "cla")
    counts = "totalCount checkRunCountsByState { state count }"
    rollup = f"statusCheckRollup {{ contexts(first: 1) {{ {counts} }} }}"
    found = await read(app, f"commits(last: 1) {{ nodes {{ commit {{ {rollup} }} }} }}")
    assert found["commits"]["nodes"][0]["commit"]["statusCheckRollup"]["contexts"] == {
        "totalCount": 4,
        "checkRunCountsByState": [
            {"state": "IN_PROGRESS", "count": 2},
            {"state": "SUCCESS", "count": 1},
        ],
    }


async def test_errors_name_their_kind_and_leave_the_other_data(github, repo, app):
    repo.open_pr({"a": "1"})
    reply = await app.graphql(
        "query($ids: [ID!]!) { nodes(ids: $ids) { id } }", ids=["x", repo.repo.node_id]
    )
    assert reply["data"]["nodes"] == [None, {"id": repo.repo.node_id}]
    assert reply["errors"][0]["type"] == "NOT_FOUND"
    assert "Field 'nonsense' doesn't exist" in (await read(app, "nonsense"))[0]["message"]
    github.set_permissions(pull_requests=None)
    await app.sign_in()
    assert (await read(app, "title"))[0]["type"] == "FORBIDDEN"
