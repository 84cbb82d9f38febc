"""Several PRs at once."""

from tests.harness import REQUIRE_TEST, failure, failures, progress


def lacks(*names):
    return lambda files: not set(names) <= files.keys()


async def test_a_red_batch_is_narrowed_to_its_culprit(team, repo):
    prs = {name: team.green_pr({f"{name}.py": "1"}) for name in ("a", "b", "bad", "c")}
    await team.merge(*prs.values())
    assert len(team.candidates()) > 1
    await team.run_ci(passes=lacks("bad.py"))

    bad = prs.pop("bad")
    assert "`test` fails when this PR is tested on top of the trunk" in failure(bad)
    assert failure(bad).count("](http") >= 2
    assert {pr.state for pr in prs.values()} == {"merged"}
    assert team.trunk_was_tested()
    assert team.candidates() == []


async def test_of_two_prs_that_pass_alone_and_fail_together_one_lands(team):
    prs = [team.green_pr({f"{name}.py": "1"}) for name in "ab"]
    await team.merge(*prs)
    await team.run_ci(passes=lacks("a.py", "b.py"))

    landed, ejected = sorted(prs, key=lambda pr: pr.state)
    assert landed.state == "merged"
    assert f"together with #{landed.number}" in failure(ejected)


async def test_a_pr_that_fails_on_the_trunk_is_told_what_landed_that_its_branch_lacks(team, repo):
    await team.queued_pr({"known.py": "1"})
    await team.run_ci()
    late = team.green_pr({"b.py": "1"}, onto=repo.log()[0].sha)
    partner = await team.queued_pr({"a.py": "1"})
    await team.run_ci()
    await team.merge(late)
    await team.run_ci(passes=lacks("a.py", "b.py"))

    assert f"The cause may be a clash with #{partner.number}, which" in failure(late)


async def test_where_two_prs_could_be_the_partner_both_are_named(team):
    innocent, ejected, partner = (team.green_pr({f"{name}.py": "1"}) for name in "abc")
    await team.merge(innocent, partner)
    await team.run_ci()
    await team.merge(ejected)
    await team.run_ci(passes=lacks("b.py", "c.py"))

    assert f"one of #{innocent.number} and #{partner.number}" in failure(ejected)


async def test_a_refused_run_of_the_trunk_is_explained_and_tried_again_later(team, repo, bot):
    bad = await team.queued_pr({"bad.py": "1"})
    team.report(passes=lacks("bad.py"))
    await bot.settle()
    rules = repo.ruleset({"type": "creation"}, branch="refs/heads/trunkline/**/*")
    team.report(passes=lacks("bad.py"))
    await bot.settle()
    assert "I need to test `main` alone" in progress(bad)

    repo.api("admin", "DELETE", f"rulesets/{rules['id']}")
    await bot.wait(60)
    await team.run_ci(passes=lacks("bad.py"))
    assert "`test` fails when this PR is tested on top of the trunk" in failure(bad)


async def test_one_flake_ejects_nobody(team, bot):
    pr = await team.queued_pr({"a.py": "1"})
    team.report(passes=lambda files: False)
    await bot.settle()
    await team.run_ci()

    assert pr.state == "merged"
    assert failures(pr) == []


async def test_a_red_trunk_holds_the_queue_and_lets_a_fix_through(team):
    def fixed(files):
        return "fix.py" in files

    innocent = await team.queued_pr({"a.py": "1"})
    await team.run_ci(passes=fixed)
    assert "`test` fails on `main` itself" in progress(innocent)
    assert failures(innocent) == []

    fix = await team.queued_pr({"fix.py": "1"})
    await team.run_ci(passes=fixed)
    assert (fix.state, innocent.state) == ("merged", "merged")


async def test_a_green_run_lands_the_prs_of_a_run_that_never_reports(team, repo, bot):
    a = await team.queued_pr({"a.py": "1"})
    b = await team.queued_pr({"b.py": "1"})
    (both,) = [c for c in team.candidates() if {"a.py", "b.py"} <= repo.files(c).keys()]
    repo.check(both)
    await bot.settle()

    assert (a.state, b.state) == ("merged", "merged")
    assert repo.tree("main") == repo.tree(both)


async def test_of_two_prs_that_conflict_the_second_is_told_once_the_first_lands(team):
    first, second = team.green_pr({"same.py": "1"}), team.green_pr({"same.py": "2"})
    other = team.green_pr({"other.py": "1"})
    await team.merge(first, second, other)
    assert failures(second) == []
    await team.run_ci()

    assert (first.state, other.state) == ("merged", "merged")
    assert "conflicts with `main` in `same.py`" in failure(second)


async def test_a_higher_priority_lands_first(team, repo, clock):
    team.configure(REQUIRE_TEST + "queue: {slots: 1, batch: 1}")
    usual, urgent = team.green_pr({"usual.py": "1"}), team.green_pr({"urgent.py": "1"})
    clock.now += 6
    usual.comment("@trunkline merge")
    urgent.comment("@trunkline merge -p 5")
    await team.run_ci()

    assert [commit.subject.split()[3] for commit in repo.log()[:2]] == ["#1", "#2"]
    assert all(repo.tree(commit.sha) in team.green_trees for commit in repo.log()[:2])


async def test_the_eta_comes_from_runs_measured_before_a_restart(team, bot):
    await team.queued_pr({"a.py": "1"})
    await bot.wait(100)
    await team.run_ci()
    await bot.restart()
    pr = await team.queued_pr({"b.py": "1"})

    assert "ETA: about 2 minutes" in progress(pr)


async def test_the_ci_of_a_dropped_run_is_cancelled(team, repo, github, bot):
    repo.commit("main", {".github/workflows/ci.yml": "on: push\njobs:\n  test: {}\n"}, by="admin")
    pr = team.green_pr({"a.py": "1"})
    github.ci.enable()
    await team.merge(pr)
    assert github.ci.running

    await team.say(pr, "@trunkline cancel")
    assert not github.ci.running
