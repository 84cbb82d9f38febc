"""Where GitHub asks for more than its rules spell out, or says so in an unusual place."""

import pytest

from bot.github.registration import manifest
from tests.harness import failure, failures, required_checks, reviews

long = pytest.mark.long
NOT_ENOUGH = "GitHub does not count the reviews so far as enough"


async def test_whoever_asked_copilot_cannot_approve_its_pr(team, repo, github):
    pr = github.ask_copilot({"a.py": "1"}, by="maintainer")
    repo.ruleset(reviews(), bypass="always")
    repo.check(pr.head)
    pr.review(by="maintainer")
    await team.merge(pr)
    assert NOT_ENOUGH in failure(pr)
    pr.review()
    await team.merge(pr)
    assert pr.state == "merged"


@long
async def test_copilots_pr_for_nobody_needs_one_more_approval(team, repo, github):
    pr = github.ask_copilot({"a.py": "1"}, by=None)
    repo.protect(
        required_pull_request_reviews={"bypass_pull_request_allowances": {"apps": ["trunkline"]}}
    )
    repo.check(pr.head)
    pr.review()
    await team.merge(pr)
    assert NOT_ENOUGH in failure(pr)


@long
async def test_copilots_pr_gains_nothing_by_sitting_on_a_stack(team, repo, github):
    low = team.green_pr({"a.py": "1"})
    high = github.ask_copilot({"b.py": "1"}, by="maintainer", base=low.branch)
    repo.ruleset(reviews(), bypass="always")
    repo.check(high.head)
    low.review()
    high.review(by="maintainer")
    await team.merge(high, options="--stack")
    assert NOT_ENOUGH in failure(high)


@long
async def test_a_commit_of_nobodys_needs_the_extra_approval(team, repo):
    pr = repo.open_pr({"a.py": "1"})
    repo.check(pr.commit({"a.py": "2"}, author=("x", "x@example.com")))
    repo.ruleset(reviews(require_extra_approval_for_unattributed_changes=True), bypass="always")
    pr.review()
    await team.merge(pr)
    assert NOT_ENOUGH in failure(pr)
    pr.review(by="admin")
    await team.merge(pr)
    assert pr.state == "merged"


@long
async def test_a_commit_of_nobodys_gains_nothing_by_sitting_on_a_stack(team, repo):
    low = team.green_pr({"a.py": "1"})
    high = repo.open_pr({"b.py": "1"}, base=low.branch)
    repo.check(high.commit({"b.py": "2"}, author=("x", "x@example.com")))
    repo.ruleset(reviews(require_extra_approval_for_unattributed_changes=True), bypass="always")
    low.review()
    high.review()
    await team.merge(high, options="--stack")
    assert NOT_ENOUGH in failure(high)
    high.review(by="admin")
    await team.merge(high, options="--stack")
    await team.run_ci()
    assert "b.py" in repo.files("main")


@pytest.mark.parametrize(
    ("value", "bypass", "lands"),
    [
        (True, "always", False),
        pytest.param(2, "pull_request", False, marks=long),
        pytest.param(True, None, True, marks=long),
        pytest.param(False, "always", True, marks=long),
        pytest.param({"enabled": False, "teams": [1]}, "always", True, marks=long),
    ],
)
async def test_an_unknown_parameter_is_never_bypassed(team, repo, value, bypass, lands):
    pr = repo.open_pr({"a.py": "1"})
    repo.check(pr.head)
    repo.ruleset(reviews(0), bypass=bypass)
    repo.add_rule_parameters("pull_request", require_second_factor=value)
    await team.merge(pr)
    assert (pr.state == "merged") == lands
    assert lands or "cannot judge: `pull_request.require_second_factor`" in failure(pr)


async def test_githubs_own_queue_under_classic_protection_is_refused_at_once(team, repo):
    pr = team.green_pr({"a.py": "1"})
    repo.protect()
    repo.require_merge_queue()
    await team.merge(pr)
    assert "requires GitHub's own merge queue" in failure(pr)
    assert team.candidates() == []


@long
async def test_an_asynchronous_merge_uses_the_bypass_that_the_gate_counted_on(team, repo, bot):
    team.configure("checks: {required: [test]}\nmerge: {method: squash}")
    low = repo.open_pr({"a.py": "1"})
    high = repo.open_pr({"b.py": "1"}, base=low.branch)
    repo.api("maintainer", "POST", "stacks", {"pull_requests": [low.number, high.number]})
    repo.ruleset(required_checks("test"), bypass="pull_request")
    repo.check(low.head, "failure")
    await team.say(low, '@trunkline merge -f "the test is broken"', by="admin")
    await bot.wait(60, steps=6)
    assert (low.state, failures(low)) == ("merged", [])
    assert high.pull.stack  # a refusal would have made the bot dissolve it


@long
@pytest.mark.parametrize("hidden", [False, True])
async def test_an_organisations_ruleset_binds_like_any_other(team, repo, github, hidden):
    pr = repo.open_pr({"a.py": "1"})
    repo.check(pr.head)
    repo.ruleset(reviews(), bypass="always", of_org=True)
    if hidden:
        github.faults.fail("GET .*/rulesets/", 404, times=100)
    await team.merge(pr)
    assert "requires 1 approving review" in failure(pr)
    pr.review()
    await team.merge(pr)
    assert pr.state == "merged"


@long
async def test_an_app_made_from_the_manifest_hears_that_its_organisation_was_renamed(team, github):
    github.world.subscriptions = set(
        manifest("App", "", "", "https://bot.example")["default_events"]
    )
    pr = team.green_pr({"a.py": "1"})
    github.rename_user("demo", "shown")
    await team.merge(pr)
    await team.run_ci()
    assert "installation_target.renamed" in [it.name for it in github.webhooks.log]
    assert pr.state == "merged"
