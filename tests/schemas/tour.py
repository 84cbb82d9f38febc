"""One long story that calls every route of the sandbox and causes every kind of webhook."""

import base64
import time

import jwt

from bot.sandbox import api, auth, registration

WORKFLOW = "name: CI\non: [pull_request, workflow_dispatch]\njobs:\n  test: {}\n"


async def take(github):
    repo = github.people
    parts = _app, _people, _git, _issues, _pulls, _stacks, _checks, _actions, _rules, _life_cycle
    for part in parts:
        part(github, repo, lambda *request, by="admin": repo.api(by, *request))
    _new_app(github)
    await github.drained()


def _app(github, repo, call):
    def send(token, method, path, body=b""):
        actor = auth.authenticate(github.world, f"Bearer {token}")
        reply = api.dispatch(github.world, actor, method, path, body)
        assert reply.status < 300, reply
        return reply.body

    claims = {
        "iss": str(github.world.app.id),
        "iat": int(time.time()),
        "exp": int(time.time()) + 60,
    }
    key = jwt.encode(claims, auth.app_key(), "RS256")
    installation = f"/app/installations/{github.installation().id}"
    delivery = f"/app/hook/deliveries/{send(key, 'GET', '/app/hook/deliveries')[0]['id']}"
    for path in "/app", "/app/installations", installation, "/app/hook/config", delivery:
        send(key, "GET", path)
    send(key, "GET", "/repos/demo/app/installation")
    send(key, "POST", delivery + "/attempts")
    token = send(key, "POST", installation + "/access_tokens")["token"]
    send(token, "GET", "/installation/repositories")
    check = f'{{"name": "Queue", "head_sha": "{repo.sha()}"}}'.encode()
    number = send(token, "POST", "/repos/demo/app/check-runs", check)["id"]
    call("POST", f"check-runs/{number}/rerequest")
    call("GET", "/apps/trunkline")


def _people(github, repo, call):
    team = "/orgs/demo/teams/core"
    call("POST", "/orgs/demo/teams", {"name": "Core"})
    call("PUT", team + "/memberships/reviewer", {"role": "member"})
    call("PUT", team + "/repos/demo/app", {"permission": "push"})
    call("PUT", "collaborators/outsider", {"permission": "triage"})
    for path in "", "/members", "/memberships/reviewer":
        call("GET", team + path)
    for path in "/user", "/users/trunkline[bot]", "/orgs/demo/teams", "collaborators":
        call("GET", path)
    call("GET", "collaborators/outsider/permission")
    for path in "collaborators/outsider", team + "/memberships/reviewer", team:
        call("DELETE", path)
    github.add_team("owners", "reviewer")
    repo.commit("main", {"docs/CODEOWNERS": "/nothing @nobody\n"})
    call("GET", "codeowners/errors?ref=main")


def _git(github, repo, call):
    start = repo.sha()
    blob = call("POST", "git/blobs", {"content": "one"})["sha"]
    entry = {"path": "src/a", "mode": "100644", "type": "blob", "sha": blob}
    tree = call("POST", "git/trees", {"base_tree": repo.tree(), "tree": [entry]})["sha"]
    commit = call("POST", "git/commits", {"message": "A", "tree": tree, "parents": [start]})["sha"]
    call("POST", "git/refs", {"ref": "refs/heads/a/b", "sha": start})
    call("PATCH", "git/refs/heads/a/b", {"sha": commit})
    content = base64.b64encode(b"two").decode()
    sha = call("PUT", "contents/b", {"message": "B", "content": content})["content"]["sha"]
    for path in (
        *(f"git/blobs/{blob}", f"git/trees/{tree}?recursive=1", f"git/commits/{commit}"),
        *("git/ref/heads/a/b", "git/matching-refs/heads/", "branches", "branches/a/b"),
        *("commits?path=b", "commits/a/b", "compare/main...a/b", "contents/b", "contents"),
        "activity?ref=refs/heads/main",
    ):
        call("GET", path)
    call("DELETE", "contents/b", {"message": "No B", "sha": sha})
    call("POST", "merges", {"base": "main", "head": "a/b"})
    call("DELETE", "git/refs/heads/a/b")


def _issues(github, repo, call):
    call("POST", "labels", {"name": "bug", "color": "ff0000"})
    issue = f"issues/{call('POST', 'issues', {'title': 'Broken', 'labels': ['bug']})['number']}"
    comment = f"issues/comments/{call('POST', issue + '/comments', {'body': 'Hm'})['id']}"
    call("PATCH", "labels/bug", {"new_name": "Bug", "description": "A fault"})
    for method in "POST", "DELETE":
        call(method, issue + "/assignees", {"assignees": ["reviewer"]})
    call("PATCH", comment, {"body": "Ah"})
    call("POST", comment + "/reactions", {"content": "eyes"})
    call("POST", issue + "/labels", {"labels": ["a"]})
    call("PUT", issue + "/labels", {"labels": ["a", "b"]})
    for path in "issues", "issues/comments", "labels", "labels/bug", comment + "/reactions":
        call("GET", path)
    for path in issue, issue + "/labels", issue + "/comments", comment:
        call("GET", path)
    for path in issue + "/labels/a", issue + "/labels", "labels/bug", comment:
        call("DELETE", path)
    call("PATCH", issue, {"state": "closed", "title": "Mended"})
    call("PATCH", issue, {"state": "open"})


def _pulls(github, repo, call):
    repo.push("release", repo.sha())
    pr = repo.open_pr({"c": "1"}, base="release", body="Text")
    pull = f"pulls/{pr.number}"
    pr.edit(base="main", title="New")
    pr.edit(state="closed")
    pr.edit(state="open")
    pr.set_draft()
    pr.set_draft(False)
    pr.label("x", "undescribed")
    call("DELETE", f"issues/{pr.number}/labels/x")
    pr.comment("Fine")
    for method in "POST", "DELETE":
        call(method, f"issues/{pr.number}/assignees", {"assignees": ["reviewer"]})
    call(
        "POST",
        pull + "/requested_reviewers",
        {"reviewers": ["admin"], "team_reviewers": ["owners"]},
    )
    review = f"{pull}/reviews/{call('POST', pull + '/reviews', {'body': 'Soon'})['id']}"
    call("POST", review + "/events", {"event": "APPROVE"})
    call("PUT", review, {"body": "Good"})
    call("PUT", review + "/dismissals", {"message": "Old"})
    inline = {"body": "Why?", "path": "c", "line": 1, "commit_id": pr.head}
    number = call("POST", pull + "/comments", inline)["id"]
    call("POST", f"{pull}/comments/{number}/replies", {"body": "Because"})
    pr.resolve_threads()
    repo.commit("main", {"d": "1"})
    call("PUT", pull + "/update-branch", {"expected_head_sha": pr.head})
    for path in "", "/files", "/commits", "/reviews", "/comments", "/requested_reviewers":
        call("GET", pull + path)
    for path in "pulls?state=all", review, f"commits/{pr.head}/pulls", f"issues/{pr.number}":
        call("GET", path)
    pr.merge("squash")
    call("GET", pull + "/merge")


def _stacks(github, repo, call):
    low = repo.open_pr({"low": "1"})
    middle = repo.open_pr({"middle": "1"}, base=low.branch)
    high = repo.open_pr({"high": "1"}, base=middle.branch)
    made = call("POST", "stacks", {"pull_requests": [low.number, middle.number]})
    stack, merge = f"stacks/{made['number']}", f"pulls/{low.number}/merge-async"
    call("POST", stack + "/add", {"pull_requests": [high.number]})
    job = call("PUT", merge, {"sha": low.head, "merge_method": "squash"})["details"]["uuid"]
    for path in f"stacks?pull_request={low.number}", stack, f"{merge}/{job}":
        call("GET", path)
    call("GET", f"pulls/{high.number}")
    call("PUT", merge)
    call("POST", stack + "/unstack")


def _checks(github, repo, call):
    note = {
        "path": "c",
        "start_line": 1,
        "end_line": 1,
        "annotation_level": "failure",
        "message": "!",
    }
    check = repo.check(repo.sha(), None)
    path, output = (
        f"check-runs/{check['id']}",
        {"title": "T", "summary": "S", "annotations": [note]},
    )
    call("PATCH", path, {"status": "completed", "conclusion": "failure", "output": output}, by="ci")
    repo.status(repo.sha())
    for each in (
        path,
        path + "/annotations",
        f"check-suites/{check['check_suite']['id']}/check-runs",
    ):
        call("GET", each)
    for each in "check-runs", "check-suites", "statuses", "status":
        call("GET", f"commits/main/{each}")


def _actions(github, repo, call):
    repo.commit("main", {".github/workflows/ci.yml": WORKFLOW})
    github.ci.enable()
    repo.open_pr({"e": "1"}, by="outsider")
    run = f"actions/runs/{call('GET', 'actions/runs')['workflow_runs'][0]['id']}"
    for step in "approve", "cancel", "rerun", "force-cancel", "rerun-failed-jobs":
        call("POST", f"{run}/{step}")
    github.ci.running[0].finish("failure", "It broke")
    job = f"actions/jobs/{call('GET', run + '/jobs')['jobs'][0]['id']}"
    for path in run, job, job + "/logs", "forks":
        call("GET", path)
    call("POST", job + "/rerun")
    call("POST", "actions/workflows/ci.yml/dispatches", {"ref": "main"})
    github.ci.start_dynamic(repo.repo, "main", "Copilot code review")


def _rules(github, repo, call):
    reviews = {
        "required_approving_review_count": 1,
        "dismiss_stale_reviews_on_push": True,
        "require_code_owner_review": False,
        "require_last_push_approval": False,
        "required_review_thread_resolution": False,
    }
    checks = {
        "required_status_checks": [{"context": "test"}],
        "strict_required_status_checks_policy": True,
    }
    ruleset = repo.ruleset(
        {"type": "pull_request", "parameters": reviews},
        {"type": "required_status_checks", "parameters": checks},
        {"type": "deletion"},
        bypass="always",
    )
    actors = {"users": ["admin"], "teams": ["owners"], "apps": ["trunkline"]}
    repo.protect(
        required_status_checks={"strict": True, "contexts": ["test"]},
        required_pull_request_reviews={"bypass_pull_request_allowances": actors},
        restrictions=actors,
    )
    own, protection = f"rulesets/{ruleset['id']}", "branches/main/protection"
    for path in "rulesets", own, "rules/branches/main", "branches/main", protection:
        call("GET", path)
    call("PUT", own, {"enforcement": "disabled"})
    for switch in "enforce_admins", "required_signatures":
        call("POST", f"{protection}/{switch}")
        call("DELETE", f"{protection}/{switch}")
    inherited = repo.ruleset({"type": "pull_request", "parameters": reviews}, of_org=True)["id"]
    shared = f"/orgs/demo/rulesets/{inherited}"
    for path in "/orgs/demo/rulesets", shared, f"rulesets/{inherited}", "rules/branches/main":
        call("GET", path)
    call("PUT", shared, {"enforcement": "disabled"})
    call("DELETE", shared)
    call("DELETE", own)
    call("DELETE", protection)


def _life_cycle(github, repo, call):
    github.rename_user("demo", "shown")
    github.rename_user("shown", "demo")
    call("POST", "/user/repos", {"name": "own", "auto_init": True})
    call("POST", "/orgs/demo/repos", {"name": "shared"})
    call("GET", "")
    call(
        "PATCH",
        "",
        {"name": "renamed", "private": True, "default_branch": "release", "archived": True},
    )
    call("PATCH", "", {"private": False, "archived": False})
    github.suspend()
    github.suspend(False)
    github.set_permissions(statuses="write")
    github.add_repo("other/lib")
    call("POST", "transfer", {"new_owner": "other"})
    call("DELETE", "")
    github.delete_installation("other")


def _new_app(github):
    sent = list(github.webhooks.log)  # a new App starts with an empty log
    manifest = registration.Manifest(github.web_url, github.web_url)
    code = registration.register(github.world, github.account("admin"), "Second", manifest)
    github.webhooks.log += sent
    path = f"/app-manifests/{code}/conversions"
    assert api.dispatch(github.world, auth.ANONYMOUS, "POST", path, b"").status == 201
