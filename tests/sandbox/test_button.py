"""What the merge button writes and closes, as GitHub documents it."""

import pytest

ADA = "Ada", "ada@example.com"
SIGNED = "Signed-off-by: Ada <ada@example.com>"
CREDITED = "Co-authored-by: Ada <ada@example.com>"


@pytest.mark.parametrize(
    ("method", "title", "body", "expected"),
    [
        ("merge", "MERGE_MESSAGE", "PR_TITLE", "Merge pull request #1 from demo/work\n\nTitle"),
        ("merge", "PR_TITLE", "PR_BODY", "Title (#1)\n\nDescription"),
        ("merge", "PR_TITLE", "BLANK", "Title (#1)"),
        ("squash", "COMMIT_OR_PR_TITLE", "COMMIT_MESSAGES", "Subject (#1)\n\nWhy"),
        ("squash", "PR_TITLE", "COMMIT_MESSAGES", "Title (#1)\n\nWhy"),
        ("squash", "PR_TITLE", "PR_BODY", "Title (#1)\n\nDescription"),
        ("squash", "PR_TITLE", "BLANK", "Title (#1)"),
    ],
)
async def test_the_message_follows_the_settings(repo, method, title, body, expected):
    kind = "merge_commit" if method == "merge" else "squash_merge_commit"
    repo.api("admin", "PATCH", "", {f"{kind}_title": title, f"{kind}_message": body})
    words = {"message": "Subject\n\nWhy", "title": "Title", "body": "Description"}
    repo.open_pr({"a": "1"}, branch="work", **words).merge(method)
    assert repo.log()[0].message == expected


async def test_a_squash_lists_several_commits_and_credits_their_writers(repo):
    pr = repo.open_pr({"a": "1"}, title="Title")
    pr.commit({"b": "1"}, message=f"More\n\n{SIGNED}", author=ADA)
    pr.merge("squash", by="admin")
    assert repo.log()[0].author.name == "maintainer"
    assert repo.log()[0].message == (
        f"Title (#1)\n\n* Change a\n\n* More\n\n{SIGNED}\n\n---------\n\n{SIGNED}\n{CREDITED}"
    )


async def test_a_merge_closes_what_the_prose_names_and_what_is_linked(repo):
    issues = [repo.api("admin", "POST", "issues", {"title": "Bug"}) for _ in range(5)]
    pr = repo.open_pr(
        {"a": "1"}, body=f"Fixes #1, closes {issues[1]['html_url']} `fixes #3` <!-- fixes #4 -->"
    )
    pr.link_issue(5)
    pr.merge()
    assert [issue["number"] for issue in repo.api("admin", "GET", "issues")] == [4, 3]


async def test_an_owner_needs_write_access_and_a_team_its_own(repo, github):
    github.add_team("core", "reviewer")
    github.add_team("fans", "reviewer", role=None)
    repo.commit("main", {"CODEOWNERS": "* @reviewer @outsider\n/a @demo/core @demo/fans # @x\n"})
    errors = repo.api("admin", "GET", "codeowners/errors")["errors"]
    assert [(error["line"], error["column"]) for error in errors] == [(1, 13), (2, 15)]
