"""What people type, and what they are told."""

from tests.harness import failure, progress


async def test_quoted_commands_never_run_and_a_real_one_above_them_does(team):
    pr = team.green_pr({"a.py": "1"}, onto="main")
    for text in (
        "> @trunkline merge",
        "```\n@trunkline merge\n```",
        "Type `@trunkline merge`",
        "Should we ask @trunkline merge it?",
        "Thanks!\n\nOn 4 Jan 2027, someone wrote:\n@trunkline merge",
    ):
        await team.say(pr, text)
    assert pr.replies() == []

    await team.say(pr, " @Trunkline\u00a0MERGE \u2013g\r\n\r\n> @trunkline cancel")
    assert pr.state == "merged"


async def test_bad_syntax_gets_the_cause_the_nearest_spelling_and_the_usage(team):
    pr = team.green_pr({"a.py": "1"})
    await team.say(pr, "@trunkline merge --gren")

    assert "`--gren`" in failure(pr)
    assert "Did you mean `@trunkline merge --green`?" in failure(pr)
    assert "Usage:" in failure(pr)


async def test_status_and_help(team, repo):
    pr = repo.open_pr({"a.py": "1"})
    repo.check(pr.head, None)
    await team.say(pr, "@trunkline help")
    assert "@trunkline cancel" in pr.replies()[-1]

    await team.say(pr, "@trunkline status")
    assert "not in the queue" in pr.replies()[-1]

    await team.merge(pr)
    await team.say(pr, "@trunkline status")
    assert "Waiting for checks to finish: `test`. Deadline:" in pr.replies()[-1]


async def test_repeating_merge_keeps_the_place(team):
    pr = await team.queued_pr({"a.py": "1"})
    candidates = team.candidates()
    await team.merge(pr)

    assert team.candidates() == candidates
    assert len(pr.replies("Merge started")) == 1
    assert pr.replies("keeps its place")


async def test_the_author_may_cancel_and_a_stranger_may_not(team, github):
    github.add_user("stranger")
    pr = team.green_pr({"a.py": "1"}, by="outsider")
    await team.merge(pr, options=f"--sha {pr.head}")
    await team.say(pr, "@trunkline cancel", by="stranger")
    assert team.candidates()

    await team.say(pr, "@trunkline cancel", by="outsider")
    assert "Cancelled" in progress(pr)


async def test_a_stranger_cannot_use_up_the_write_budget(team, bot):
    pr = team.green_pr({"a.py": "1"})
    for _ in range(25):
        pr.comment("@trunkline help", by="outsider")
    await bot.settle()

    assert len(pr.replies()) == 20


async def test_a_command_on_an_issue_is_ignored(team, repo, bot):
    issue = repo.api("maintainer", "POST", "issues", {"title": "A bug"})
    repo.api(
        "maintainer", "POST", f"issues/{issue['number']}/comments", {"body": "@trunkline merge"}
    )
    await bot.settle()

    assert len(repo.api("admin", "GET", f"issues/{issue['number']}/comments")) == 1


async def test_try_reports_and_lands_nothing(team, repo):
    good, bad = team.green_pr({"good.py": "1"}), team.green_pr({"bad.py": "1"})
    queued = await team.queued_pr({"queued.py": "1"})
    for pr in good, bad:
        await team.say(pr, "@trunkline try")
    assert len(team.candidates()) == 2  # the queue's own, and one try at a time

    await team.run_ci(passes=lambda files: "bad.py" not in files)
    await team.bot.wait(20)
    await team.run_ci(passes=lambda files: "bad.py" not in files)
    assert good.replies("Try passed")
    assert bad.replies("Try failed")
    assert (good.state, bad.state, queued.state) == ("open", "open", "merged")
    assert team.candidates() == []


async def test_try_needs_the_rights_and_the_pin_of_merge(team):
    pr = team.green_pr({"a.py": "1"}, by="outsider")
    await team.say(pr, "@trunkline try", by="outsider")
    await team.say(pr, "@trunkline try")

    assert "write access" in pr.replies()[0]
    assert f"`@trunkline try --sha {pr.head}`" in pr.replies()[1]
    assert team.candidates() == []
