"""Answers of GitHub's that a reader of its reference would not expect."""

import os

import pytest

from bot.sandbox import ApiError
from tests.harness import reviews

SUITES = """{ repository(owner: "demo", name: "app") { pullRequest(number: 1) { commits(last: 1) {
  nodes { commit { statusCheckRollup { contexts(first: 9) { nodes { ... on CheckRun {
    name checkSuite { app { slug } } } } } } } } } } } }"""
CHECKOUT = """
on: [push, pull_request]
jobs:
  usual: {steps: [{uses: actions/checkout@v4}]}
  head:
    steps: [{uses: actions/checkout@v4, with: {ref: "${{ github.event.pull_request.head.sha }}"}}]
  none: {steps: [{run: "true"}]}
"""


async def test_a_private_app_is_an_error_beside_good_data_for_each_check(github, repo, app):
    pr = repo.open_pr({"a": "1"})
    for name in "test", "lint":
        repo.check(pr.head, name=name)
    answer = await app.graphql(SUITES)
    assert [(it["type"], it["path"][-1]) for it in answer["errors"]] == [("FORBIDDEN", "app")] * 2
    assert "{'name': 'lint', 'checkSuite': {'app': None}}" in str(answer["data"])
    apps = {slug: (await app("GET", f"/apps/{slug}")).status for slug in github.world.apps}
    assert apps == {"trunkline": 200, "github-actions": 200, "ci": 403}


async def test_only_a_jobs_log_says_what_it_tested(github, repo):
    base = repo.commit("main", {".github/workflows/ci.yml": CHECKOUT})
    github.ci.enable()
    pr = repo.open_pr({"a": "1"})
    first = pr.head
    github.faults.lag("test_merge")
    pr.commit({"a": "2"})
    for job in github.ci.running:
        job.finish("success", "Done")
    logs = {(it.event, it.name): it.check.log for it in github.ci.jobs if it.head == pr.head}
    stale = repo.sha("refs/pull/1/merge")
    assert (
        f"Z HEAD is now at {stale[:7]} Merge {first} into {base}\n" in logs["pull_request", "usual"]
    )
    assert f"HEAD is now at {pr.head[:7]} Change a" in logs["pull_request", "head"]
    assert logs["pull_request", "none"] == "Done"
    assert "HEAD is now at" not in logs["push", "usual"]
    assert logs["push", "usual"].endswith(f"Z {pr.head}\nDone")


async def test_a_job_that_logs_its_own_checkout_has_it_once(github, repo):
    repo.commit("main", {".github/workflows/ci.yml": CHECKOUT})
    github.ci.enable()
    repo.open_pr({"a": "1"})
    job = next(it for it in github.ci.running if it.name == "usual")
    job.finish("success", own := f"[command]/usr/bin/git log -1 --format=%H\n{job.commit}\n")
    assert job.check.log == own


async def test_an_asynchronous_merge_bypasses_only_when_asked(repo, app):
    pr = repo.open_pr({"a": "1"})
    repo.ruleset(reviews(), bypass="always")
    await app("PUT", "pulls/1/merge-async", {})
    assert pr.state == "open"
    await app("PUT", "pulls/1/merge-async", {"bypass_rules": True})
    assert pr.state == "merged"


async def test_an_organisations_ruleset_covers_the_repositories_that_it_names(github, repo):
    other = github.add_repo("demo/other")
    made = repo.ruleset(reviews(), of_org=True)
    with pytest.raises(ApiError, match="through a pull request"):
        repo.commit("main", {"a": "1"})
    other.commit("main", {"a": "1"})
    (rule,) = repo.api("reviewer", "GET", "rules/branches/main")
    assert (rule["ruleset_source_type"], rule["ruleset_source"]) == ("Organization", "demo")
    for by, path in ("admin", ""), ("maintainer", "/orgs/demo/"):
        with pytest.raises(ApiError, match="404"):
            repo.api(by, "DELETE", f"{path}rulesets/{made['id']}")


async def test_a_name_that_is_not_utf8_can_be_listed_everywhere(repo, app):
    sha = repo.commit("main", {os.fsdecode(b"caf\xe9"): "1"}, message="Add")
    for path in "contents", f"git/trees/{sha}?recursive=1", f"commits/{sha}":
        assert "caf\ufffd" in str((await app("GET", path)).data)
