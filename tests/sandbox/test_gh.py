"""GitHub's own command-line client, unchanged, on the sandbox."""

import json

import pytest

from tests.harness import required_checks, reviews
from tests.sandbox.gh import Terminal


@pytest.fixture
async def run(github, tmp_path):
    return await Terminal.in_a_clone(github, tmp_path / "home")


async def test_a_pull_request_from_create_to_merge(repo, run):
    repo.ruleset(reviews(), required_checks("test"))
    await run.push("feature")
    assert "/demo/app/pull/1" in await run("gh pr create --fill")
    assert "1\tAdd feature\tfeature\tOPEN" in await run("gh pr list")

    repo.check(repo.sha("feature"), "failure")
    repo.status(repo.sha("feature"), context="style")
    assert "test\tfail" in await run("gh pr checks", status=1)
    repo.check(repo.sha("feature"))
    required = await run("gh pr checks --required")
    assert ("test\tpass" in required, "style" in required) == (True, False)

    assert "policy prohibits the merge" in await run("gh pr merge --squash", status=1)
    assert "your own pull request" in await run("gh pr review --approve", status=1)
    await run("gh pr review 1 --approve --body Fine", by="reviewer")
    assert "#issuecomment-" in await run("gh pr comment --body Thanks")
    shown = await run("gh pr view")
    assert "reviewers:\treviewer (Approved)" in shown
    assert "additions:\t1" in shown
    assert "Thanks" in await run("gh pr view --comments")

    await run("gh pr merge --squash --delete-branch")
    assert (repo.log()[0].subject, repo.tip("feature")) == ("Add feature (#1)", None)
    assert "state:\tMERGED" in await run("gh pr view 1")


@pytest.mark.long
async def test_the_flags_that_people_add(repo, run):
    repo.api("admin", "POST", "labels", {"name": "bug"})
    await run.push("feature")
    await run("gh pr create --draft --title Fix --body Why --label bug --reviewer reviewer")
    assert "already exists" in await run("gh pr create --fill", status=1)
    await run("gh pr ready; gh pr close 1; gh pr reopen 1")
    await run("gh pr review 1 --request-changes --body No", by="admin")
    fields = "isDraft,labels,files,commits,reviewRequests,latestReviews,mergeable,statusCheckRollup"
    shown = json.loads(await run(f"gh pr view --json {fields}"))
    assert (shown["isDraft"], shown["mergeable"]) == (False, "MERGEABLE")
    assert [it["name"] for it in shown["labels"]] == ["bug"]
    assert [it["path"] for it in shown["files"]] == ["feature.txt"]
    assert [it["login"] for it in shown["reviewRequests"]] == ["reviewer"]
    assert [it["state"] for it in shown["latestReviews"]] == ["CHANGES_REQUESTED"]

    forked = repo.open_pr({"b.txt": "1"}, by="outsider")
    assert "outsider:change-1" in await run("gh pr list --state all")
    await run(f"gh pr checkout {forked.number}; test -f b.txt")
    assert "write access" in await run("gh pr merge 2 --merge", by="outsider", status=1)
    assert "Could not resolve to a PullRequest" in await run("gh pr view 9", status=1)
