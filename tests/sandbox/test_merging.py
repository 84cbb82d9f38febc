import pytest

from bot.sandbox import ApiError


def reviews(count=1, **more):
    return {
        "type": "pull_request",
        "parameters": {"required_approving_review_count": count, **more},
    }


def checks(strict=False, **more):
    wanted = {"required_status_checks": [{"context": "test", **more}]}
    parameters = wanted | {"strict_required_status_checks_policy": strict}
    return {"type": "required_status_checks", "parameters": parameters}


def refused(pr, why, method="merge", **options):
    with pytest.raises(ApiError, match=f"(?s)^405.*{why}"):
        pr.merge(method, **options)


@pytest.mark.parametrize(
    ("method", "subjects", "parents"),
    [
        ("merge", ["Merge pull request #1 from demo/change-1"], 2),
        ("squash", ["Title of change-1 (#1)"], 1),
        ("rebase", ["Change b", "Change a"], 1),
    ],
)
async def test_each_method_makes_its_own_history_and_the_same_tree(repo, method, subjects, parents):
    repo.commit("main", {"a": "1\n2\n3\n4\n5\n"})
    pr = repo.open_pr({"a": "one\n2\n3\n4\n5\n"})
    pr.commit({"b": "new"})
    repo.commit("main", {"a": "1\n2\n3\n4\nfive\n"})
    assert pr.merge(method)["sha"] == repo.sha()
    assert [commit.subject for commit in repo.log()[:-3]] == subjects
    assert len(repo.log()[0].parents) == parents
    assert repo.files() == {"README.md": "# app\n", "a": "one\n2\n3\n4\nfive\n", "b": "new"}
    assert pr.state == "merged"
    refused(pr, "not mergeable")


async def test_conflicts_drafts_moved_heads_and_disabled_methods_are_refused(repo):
    pr = repo.open_pr({"a": "1"}, draft=True)
    refused(pr, "draft")
    pr.set_draft(False)
    with pytest.raises(ApiError, match="409 Head branch was modified"):
        repo.api("admin", "PUT", "pulls/1/merge", {"sha": repo.sha()})
    repo.api("admin", "PATCH", "", {"allow_squash_merge": False})
    refused(pr, "Squash merges are not allowed", "squash")
    repo.commit("main", {"a": "2"})
    refused(pr, "not mergeable")
    looks = [repo.api("admin", "GET", "pulls/1")["mergeable_state"] for _ in range(2)]
    assert looks == ["unknown", "dirty"]


async def test_only_a_writers_standing_approval_counts(repo):
    repo.ruleset(reviews())
    pr = repo.open_pr({"a": "1"})
    pr.review(by="outsider")
    refused(pr, "1 approving review")
    pr.review()
    pr.review("COMMENT")
    objection = pr.review("REQUEST_CHANGES", by="admin")
    refused(pr, "requesting changes")
    repo.api("admin", "PUT", f"pulls/1/reviews/{objection['id']}/dismissals", {"message": "Done"})
    assert pr.merge()["merged"]


@pytest.mark.parametrize("setting", ["dismiss_stale_reviews_on_push", "require_last_push_approval"])
async def test_updating_the_branch_can_void_an_approval(repo, setting):
    pr = repo.open_pr({"a": "1"})
    repo.commit("main", {"b": "1"})
    repo.ruleset(reviews(**{setting: True}))
    pr.review()
    repo.api("maintainer", "PUT", "pulls/1/update-branch")
    refused(pr, "approv")
    pr.review()
    assert pr.merge()["merged"]


async def test_code_owners_come_from_the_base_and_the_last_match_wins(github, repo):
    github.add_team("docs", "admin")
    repo.commit("main", {"CODEOWNERS": "* @reviewer\n/docs/ @demo/docs # prose\n/docs/free/\n"})
    repo.ruleset(reviews(0, require_code_owner_review=True))
    assert repo.open_pr({"docs/free/a": "1"}).merge()["merged"]
    pr = repo.open_pr({"docs/deep/a": "1", "CODEOWNERS": ""})
    pr.review()
    refused(pr, "code owner review from @demo/docs")
    pr.review(by="admin")
    assert pr.merge()["merged"]


async def test_required_checks_must_pass_on_an_up_to_date_head(repo):
    one, two = repo.open_pr({"a": "1"}), repo.open_pr({"b": "1"})
    repo.ruleset(checks(strict=True))
    refused(one, "is expected")
    repo.check(one.head, "skipped")
    repo.status(one.head, "failure")
    refused(one, "is failing")
    repo.status(one.head)
    repo.check(two.head)
    one.merge()
    refused(two, "is expected")
    looks = [repo.api("admin", "GET", "pulls/2")["mergeable_state"] for _ in range(2)]
    assert looks == ["unknown", "behind"]
    repo.api("maintainer", "PUT", "pulls/2/update-branch")
    repo.check(two.head)
    assert two.merge()["merged"]


async def test_a_check_tied_to_an_app_ignores_others_and_lets_its_commit_be_pushed(github, repo):
    repo.ruleset(checks(integration_id=github.world.ci_app.id))
    sha = repo.commit("side", {"a": "1"})
    repo.status(sha, by="maintainer")
    with pytest.raises(ApiError, match="is expected"):
        repo.push("main", sha)
    repo.check(sha)
    repo.push("main", sha)
    assert repo.sha() == sha


@pytest.mark.parametrize(
    ("mode", "reported", "push", "merge"),
    [
        (None, "never", 422, 405),
        ("pull_request", "pull_requests_only", 422, 200),
        ("always", "always", 200, 200),
    ],
)
async def test_bypass_modes(repo, app, mode, reported, push, merge):
    number = repo.ruleset(reviews(), bypass=mode)["id"]
    repo.open_pr({"a": "1"})
    ruleset = (await app("GET", f"rulesets/{number}")).data
    assert (ruleset["current_user_can_bypass"], "bypass_actors" in ruleset) == (reported, False)
    sha = repo.commit("side", {"b": "1"})
    assert (await app("PATCH", "git/refs/heads/main", {"sha": sha})).status == push
    assert (await app("PUT", "pulls/1/merge")).status == merge


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"required_pull_request_reviews": {}}, "approving review"),
        ({"required_linear_history": True}, "merge commits"),
        ({"lock_branch": True}, "locked"),
        ({"restrictions": {"users": ["reviewer"], "teams": []}}, "not authorized"),
        ({"required_conversation_resolution": True}, "conversation"),
    ],
)
async def test_classic_protection_binds_all_but_admins(repo, settings, why):
    repo.protect(**settings)
    pr = repo.open_pr({"a": "1"})
    pr.review("COMMENT", comments=[{"path": "a", "line": 1, "body": "Why?"}])
    refused(pr, why)
    assert pr.merge(by="admin")["merged"]


async def test_a_classic_allowance_skips_reviews_but_not_checks(repo, app):
    repo.protect(
        required_pull_request_reviews={"bypass_pull_request_allowances": {"apps": ["trunkline"]}},
        required_status_checks={"strict": False, "contexts": ["test"]},
    )
    sha = repo.commit("side", {"a": "1"})
    assert (await app("PATCH", "git/refs/heads/main", {"sha": sha})).status == 422
    repo.check(sha)
    assert (await app("PATCH", "git/refs/heads/main", {"sha": sha})).status == 200


async def test_required_signatures_leave_only_the_authors_squash(repo):
    repo.ruleset({"type": "required_signatures"})
    pr = repo.open_pr({"a": "1"})
    refused(pr, "verified signatures")
    refused(pr, "verified signatures", "rebase")
    refused(pr, "Only the author", "squash", by="admin")
    assert pr.merge("squash")["merged"]


@pytest.mark.parametrize(
    ("automatic", "outcome"), [(True, ("open", "main")), (False, ("closed", "change-1"))]
)
async def test_only_automatic_deletion_retargets_dependent_pull_requests(repo, automatic, outcome):
    repo.api("admin", "PATCH", "", {"delete_branch_on_merge": automatic})
    lower = repo.open_pr({"a": "1"})
    upper = repo.open_pr({"b": "1"}, base=lower.branch)
    lower.merge()
    if not automatic:
        repo.delete_branch(lower.branch)
    assert repo.tip(lower.branch) is None
    assert (upper.state, upper.pull.base) == outcome


async def test_closing_keywords_act_only_on_the_default_branch(repo):
    for _ in range(3):
        repo.api("outsider", "POST", "issues", {"title": "Broken"})
    repo.push("release", repo.sha())
    repo.open_pr({"a": "1"}, base="release", body="Fixes #1").merge()
    repo.open_pr({"b": "1"}, body="Closes demo/app#2, see #1", message="Resolved #3").merge()
    assert [issue["number"] for issue in repo.api("admin", "GET", "issues")] == [1]


async def test_maintainers_push_to_a_fork_only_while_its_owner_allows_it(repo):
    pr = repo.open_pr({"a": "1"}, by="outsider")
    assert pr.commit({"a": "2"}, by="maintainer") == pr.head
    pr.edit(maintainer_can_modify=False)
    with pytest.raises(ApiError, match="403"):
        pr.commit({"a": "3"}, by="maintainer")


async def test_a_wildcard_rule_guards_other_branches_but_a_star_stops_at_a_slash(repo):
    repo.protect()
    repo.widen_protection("main", "queue/*")
    for branch in "queue/a", "queue/b/c":
        repo.push(branch, repo.sha())
    repo.delete_branch("queue/b/c")
    with pytest.raises(ApiError, match="GH006"):
        repo.delete_branch("queue/a")


@pytest.mark.parametrize(
    ("kind", "parameters", "why"),
    [
        ("update", {}, "Cannot update"),
        ("merge_queue", {}, "merge queue"),
        ("required_deployments", {"required_deployment_environments": ["staging"]}, "deployments"),
        ("commit_message_pattern", {"operator": "starts_with", "pattern": "fix:"}, "pattern"),
        ("pull_request", {"allowed_merge_methods": ["squash"]}, "method is not allowed"),
    ],
)
async def test_rulesets_bind_admins_too(repo, kind, parameters, why):
    repo.ruleset({"type": kind, "parameters": parameters})
    refused(repo.open_pr({"a": "1"}), why, by="admin")
