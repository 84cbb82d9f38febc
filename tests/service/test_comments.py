"""A comment whose fate is in doubt is shown once."""

from tests.harness import progress


async def test_a_deleted_comment_whose_replacement_went_unanswered_is_not_doubled(
    team, repo, github, bot
):
    pr = await team.queued_pr({"a.py": "1"})
    comments = repo.api("admin", "GET", f"issues/{pr.number}/comments")
    (started,) = [comment for comment in comments if "Merge started" in comment["body"]]
    repo.api("admin", "DELETE", f"issues/comments/{started['id']}")
    github.faults.fail("POST .*/comments", when="after")
    repo.check(team.candidates()[0])
    await bot.wait(4, steps=4)
    assert len(pr.replies("Merge started")) == 1
    assert "Landed" in progress(pr)
