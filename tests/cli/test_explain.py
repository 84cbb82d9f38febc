from tests.harness import required_checks, reviews


async def test_explain_gives_the_whole_verdict_and_does_nothing(team, repo, bot, cli, monkeypatch):
    for name, value in bot.env.items():
        monkeypatch.setenv(name, value)
    repo.ruleset(reviews(), required_checks("lint"))
    pr = team.green_pr({"a.py": "1"})
    await bot.settle()

    said = await cli("explain", f"demo/app#{pr.number}", "--as", "outsider", status=1)
    assert "outsider does not have write access" in said
    assert "requires 1 approving review" in said
    assert "have not reported: lint" in said

    pr.review()
    repo.check(pr.head, name="lint")
    found = await cli.json("explain", f"demo/app#{pr.number}")
    assert (found["refusals"], found["waits"]) == ([], [])
    assert (found["land"], found["required"]) == ("api", ["lint", "test"])
    await bot.settle()
    assert (pr.state, pr.replies()) == ("open", [])


async def test_explain_foresees_the_ci_that_a_merge_would_start(team, bot, cli, monkeypatch):
    for name, value in bot.env.items():
        monkeypatch.setenv(name, value)
    team.configure("labels: {add_on_merge: full-ci}\nchecks: {required: [test]}")
    pr = team.green_pr({"a.py": "1"})
    await bot.settle()
    assert "the merge's labels start" in " ".join(
        (await cli.json("explain", f"demo/app#{pr.number}"))["waits"]
    )
