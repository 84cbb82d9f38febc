"""The bot lends no one its rights, and unknown is not green."""

import math

import pytest

from tests.harness import (
    CONFIG,
    REQUIRE_TEST,
    failure,
    failures,
    progress,
    required_checks,
    reviews,
)


async def test_a_refusal_lists_every_cause(team, repo):
    repo.ruleset(reviews(2, required_review_thread_resolution=True), bypass="always")
    pr = team.green_pr({"README.md": "mine"}, draft=True)
    repo.check(pr.head, "failure", "lint")
    pr.review("REQUEST_CHANGES", comments=[{"path": "README.md", "line": 1, "body": "Why?"}])
    await team.merge(pr)

    for cause in "draft", "requested changes", "2 approving reviews", "conversations", "`lint`":
        assert cause in failure(pr)
    assert pr.replies("Merge started") == []


async def test_a_conflict_is_found_by_merging_whatever_github_says(team, repo, github):
    github.faults.lag("mergeable")
    clashing, clean = team.green_pr({"README.md": "mine"}), team.green_pr({"a.py": "1"})
    repo.commit("main", {"README.md": "theirs"}, by="admin")
    await team.merge(clashing, clean)
    await team.run_ci()

    assert "conflicts with `main` in `README.md`" in failure(clashing)
    assert clean.state == "merged"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda repo, pr: repo.check(pr.head, "failure", "lint"), "`lint`"),
        (lambda repo, pr: pr.set_draft(), "draft"),
        (lambda repo, pr: pr.edit(state="closed"), "closed"),
        (lambda repo, pr: pr.review("REQUEST_CHANGES"), "requested changes"),
        (lambda repo, pr: repo.ruleset(reviews(), bypass="always"), "1 approving review"),
        (lambda repo, pr: repo.api("admin", "DELETE", "collaborators/maintainer"), "write access"),
    ],
    ids=["check", "draft", "closed", "changes", "new rule", "rights"],
)
async def test_conditions_are_read_again_before_landing(team, repo, github, change, cause):
    pr = await team.queued_pr({"a.py": "1"})
    github.webhooks.drop()
    change(repo, pr)
    github.webhooks.resume()
    await team.run_ci()

    assert cause in failure(pr)
    assert "a.py" not in repo.files()


async def test_approvals_of_readers_and_deleted_users_do_not_count(team, repo, github):
    repo.ruleset(reviews(), bypass="always")
    github.add_user("leaver", "write")
    pr = team.green_pr({"a.py": "1"})
    pr.review(by="outsider")
    pr.review(by="leaver")
    github.delete_user("leaver")
    await team.merge(pr)

    assert "the PR has 0" in failure(pr)


@pytest.mark.parametrize("rule", ["dismiss_stale_reviews_on_push", "require_last_push_approval"])
async def test_a_push_after_an_approval_needs_a_new_one_where_the_rules_say_so(
    team, repo, bot, rule
):
    repo.ruleset(reviews(**{rule: True}), bypass="always")
    pr = team.green_pr({"a.py": "1"})
    pr.review()
    await bot.wait(10)
    repo.check(pr.commit({"a.py": "2"}))
    await team.merge(pr)
    assert "approv" in failure(pr)

    pr.review()
    await team.merge(pr)
    await team.run_ci()
    assert pr.state == "merged"


async def test_an_approval_outlives_merging_the_trunk_in_as_on_github(team, repo):
    repo.ruleset(reviews(), bypass="always")
    pr = team.green_pr({"a.py": "1"})
    pr.review()
    repo.api("maintainer", "PUT", f"pulls/{pr.number}/update-branch", {})
    repo.check(pr.head)
    await team.merge(pr)

    assert pr.state == "merged"


async def test_code_owners_come_from_the_base_branch(team, repo, github):
    github.add_user("keeper")
    github.add_team("core", "keeper")
    repo.commit("main", {"CODEOWNERS": "*.py @demo/core @demo/gone\n"}, by="admin")
    repo.ruleset(reviews(require_code_owner_review=True), bypass="always")
    pr = team.green_pr({"a.py": "1", ".github/CODEOWNERS": "* @reviewer\n"})
    pr.review()
    await team.merge(pr)
    assert "A code owner must approve `a.py`. Ask `@demo/core`" in failure(pr)

    pr.review(by="keeper")
    await team.merge(pr)
    await team.run_ci()
    assert pr.state == "merged"


async def test_rights_follow_the_account_and_not_its_login(team, github, bot, clock):
    github.add_user("guest")
    pr = team.green_pr({"a.py": "1"}, onto="main")
    github.webhooks.hold()
    clock.now += 6
    pr.comment("@trunkline merge", by="guest")
    github.rename_user("guest", "former-guest")
    github.rename_user("reviewer", "guest")
    github.webhooks.resume()
    await bot.settle()

    assert "does not have write access" in failure(pr)
    assert pr.state == "open"


@pytest.mark.parametrize(
    ("protect", "cause"),
    [
        (lambda repo: repo.protect(lock_branch=True), "locked"),
        (lambda repo: repo.ruleset({"type": "required_signatures"}, bypass="always"), "signed"),
        (lambda repo: repo.ruleset({"type": "update"}, bypass="always"), "restricts updates"),
        (
            lambda repo: repo.protect(
                restrictions={"users": [], "teams": [], "apps": ["trunkline"]}
            ),
            "`maintainer` is not listed",
        ),
        (
            lambda repo: repo.ruleset(
                {
                    "type": "required_deployments",
                    "parameters": {"required_deployment_environments": ["staging"]},
                },
                bypass="always",
            ),
            "cannot judge: `required_deployments`",
        ),
    ],
    ids=["lock", "signatures", "updates", "pushers", "deployments"],
)
async def test_a_bypass_is_never_used_against_the_rules(team, repo, protect, cause):
    protect(repo)
    pr = team.green_pr({"a.py": "1"}, onto="main")
    await team.merge(pr)

    assert cause in failure(pr)


async def test_missing_permissions_are_named_at_the_command(team, repo, github, bot):
    pr = team.green_pr({".github/workflows/ci.yml": "on: push\njobs: {}\n"})
    repo.protect(required_linear_history=True)
    github.set_permissions(workflows=None, administration=None)
    await bot.settle()
    await team.merge(pr)

    assert "**Workflows: write**" in failure(pr)
    assert "**Administration: read**" in failure(pr)


@pytest.mark.parametrize("status", [403, 429, 503])
@pytest.mark.parametrize("read", ["graphql PullRequest", "GET .*/permission", "GET .*/rules/"])
async def test_an_unreadable_fact_delays_the_command_and_lets_nothing_in(
    team, github, bot, read, status
):
    pr = team.green_pr({"a.py": "1"}, onto="main")
    github.faults.fail(read, status, times=math.inf)
    await team.merge(pr)
    await bot.wait(120, steps=2)
    assert pr.state == "open"

    github.faults.clear()
    await bot.wait(120)
    assert pr.state == "merged"
    assert failures(pr) == []


async def test_an_invalid_config_holds_merges_and_says_why(team, repo, bot):
    team.configure("checks:\n  requierd: [test]\n")
    pr = await team.queued_pr({"a.py": "1"})
    assert "line 2" in progress(pr).lower()
    assert "required" in progress(pr)
    assert team.candidates() == []

    team.configure(REQUIRE_TEST)
    await team.run_ci()
    assert pr.state == "merged"


async def test_a_pr_cannot_loosen_the_config_for_itself(team, repo):
    pr = repo.open_pr({CONFIG: "checks: {optional: ['*']}\n"})
    repo.check(pr.head, "failure")
    await team.merge(pr)

    assert "`test`" in failure(pr)


async def test_force_is_for_admins_and_skips_ci_but_no_review_or_cla(team, repo):
    repo.ruleset(reviews(), required_checks("test"), bypass="always")
    pr = repo.open_pr({"a.py": "1"})
    repo.check(pr.head, "failure")
    repo.status(pr.head, "failure", "license/cla")
    force = '@trunkline merge -f "trunk is down"'
    await team.say(pr, force)
    assert "does not have admin access" in failures(pr)[-1]

    await team.say(pr, force, by="admin")
    assert "approving review" in failures(pr)[-1]
    assert "license/cla" in failures(pr)[-1]
    assert "`test`" not in failures(pr)[-1]

    pr.review()
    repo.status(pr.head, "success", "license/cla")
    await team.say(pr, force, by="admin")
    assert pr.state == "merged"
    assert "`trunk is down`" in progress(pr)


async def test_ignore_current_excuses_what_fails_now_unless_the_branch_requires_it(team, repo):
    repo.ruleset(required_checks("test"), bypass="always")
    known, later, required = (team.green_pr({f"{name}.py": "1"}) for name in "abc")
    for pr in known, later:
        repo.check(pr.head, "failure", "docs")
    repo.check(required.head, "failure")
    await team.merge(known, later, required, options="-i")
    repo.check(later.head, "failure", "lint")
    for candidate in team.candidates():
        repo.check(candidate, "failure", "docs")
    await team.run_ci()

    assert "excused: `docs`" in progress(known)
    assert "`lint`" in failure(later)
    assert "`test`" in failure(required)


async def test_a_404_on_the_protection_does_not_mean_that_there_is_none(team, repo, github):
    allowed = {
        "required_approving_review_count": 1,
        "bypass_pull_request_allowances": {"apps": ["trunkline"]},
    }
    repo.protect(required_pull_request_reviews=allowed)
    github.faults.fail("GET .*/protection", 404, times=math.inf, message="Not Found")
    pr = team.green_pr({"a.py": "1"}, onto="main")
    await team.merge(pr)

    assert "may not read the branch's protection" in failure(pr)


async def test_whoever_had_the_bot_open_a_pr_cannot_approve_it(team, repo):
    landed = await team.queued_pr({"a.py": "1"}, onto="main")
    repo.ruleset(reviews(), bypass="always")
    await team.say(landed, '@trunkline revert -m "it broke" -c weird')
    revert = repo.pr(repo.repo.pulls[-1].number)
    repo.check(revert.head)
    revert.review(by="maintainer")
    await team.run_ci()
    assert revert.state == "open"

    revert.review(by="reviewer")
    await team.run_ci()
    assert "a.py" not in repo.files()


async def test_a_request_for_changes_on_the_same_commit_in_another_pr_blocks(team, repo):
    repo.ruleset(reviews(), bypass="always")
    objected = team.green_pr({"a.py": "1"})
    objected.review("REQUEST_CHANGES")
    repo.push("copy", objected.head)
    copy = repo.api(
        "maintainer", "POST", "pulls", {"title": "Copy", "head": "copy", "base": "main"}
    )
    pr = repo.pr(copy["number"])
    pr.review(by="admin")
    await team.merge(pr)

    assert f"on the same commit in #{objected.number}" in failure(pr)


@pytest.mark.parametrize(
    ("owners", "bypass", "asked"),
    [
        ("@outsider", None, None),
        ("@Nobody @demo/fans gone@example.com", "always", None),
        ("@outsider @reviewer", "always", "Ask `@reviewer`."),
    ],
)
async def test_an_owner_who_cannot_write_owns_nothing(team, repo, github, owners, bypass, asked):
    github.add_team("fans", "reviewer", role=None)
    repo.commit("main", {".github/CODEOWNERS": f"/docs/ {owners}\n"}, by="admin")
    repo.ruleset(reviews(0, require_code_owner_review=True), bypass=bypass)
    pr = team.green_pr({"docs/a": "1"}, base="main")
    await team.merge(pr)
    assert asked in failure(pr) if asked else pr.state == "merged"
