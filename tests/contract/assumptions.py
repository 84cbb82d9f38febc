"""What the bot assumes of GitHub. Each function tests what its docstring says, and may add a note.

Those marked `unsourced` rest on no documentation and no report, only on the sandbox's guess.
"""

from functools import partial
from urllib.parse import quote

from bot.github.client import RepositoryClient
from bot.github.inspection import read_everything
from bot.github.job_logs import LogOutOfReach, read_log
from bot.github.rules import KNOWN_PARAMETERS
from tests.contract.scratch import Differs, Skipped, expect
from tests.harness import reviews

ASSUMPTIONS = []
WORKFLOW = """name: Contract
on: pull_request
jobs:
  checkout:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
"""


def assumption(test):
    ASSUMPTIONS.append(test)
    return test


def unsourced(test):
    test.is_unsourced = True
    return assumption(test)


def client(s):
    return RepositoryClient(s.api, s.app, s.repository["id"], s.name)


async def field(s, pull, name):
    return (await s.pull_fields(pull.number, name))[name]


async def settled(s, pull, mergeable="MERGEABLE"):
    return await s.soon(lambda: field(s, pull, "mergeable"), mergeable, "`mergeable`")


@assumption
async def missing_permission(s):
    """A refusal for want of a permission names it in a header"""
    asked = {"permissions": {"metadata": "read"}, "repository_ids": [s.repository["id"]]}
    path = f"/app/installations/{s.installation_id}/access_tokens"
    token = (await s.github.send("POST", path, asked)).json()["token"]
    ref = {"ref": f"refs/heads/{s.prefix}denied", "sha": (await s.sample()).head}
    reply = await s.send("POST", "git/refs", ref, by=token)
    expect((reply.status, reply.message), (403, "Resource not accessible by integration"))
    header = reply.headers.get("x-accepted-github-permissions", "")
    expect("contents=write" in header, True, f"`contents=write` in {header!r}")


@assumption
async def conditional_requests(s):
    """An unchanged reply is a 304"""
    path = f"git/ref/heads/{(await s.sample()).base}"
    etag = (await s.send("GET", path, by="app")).headers.get("etag", "")
    expect((await s.send("GET", path, by="app", **{"If-None-Match": etag})).status, 304)


@assumption
async def queries(s):
    """Every query of the bot's is answered"""
    pull = await s.sample()
    read = await read_everything(client(s), pull.number)
    expect((read.head, read.base, read.author.id), (pull.head, pull.base, s.person["id"]))
    return s.api.withheld and f"it did without {', '.join(sorted(s.api.withheld))}"


@assumption
async def undefined_field(s):
    """A field that the server lacks is refused by name"""
    details = (await s.graphql("noSuchField"))["errors"][0].get("extensions", {})
    expect((details.get("code"), details.get("fieldName")), ("undefinedField", "noSuchField"))


@assumption
async def private_app(s):
    """Another private App is an error beside good data in GraphQL, and is named in REST"""
    head = (await s.sample()).head
    suites = (await s.call("GET", f"commits/{head}/check-suites", by="app"))["check_suites"]
    slugs = {it["id"]: it["app"]["slug"] for it in suites if it["app"]}
    seen = {key: (await s.read_elsewhere(f"/apps/{it}", "app")).status for key, it in slugs.items()}
    if not (hidden := {key for key, status in seen.items() if status != 200}):
        raise Skipped("install a second private App that may write checks")
    fields = "checkSuites(first: 100) { nodes { databaseId app { slug } } }"
    answer = await s.graphql(f'object(oid: "{head}") {{ ... on Commit {{ {fields} }} }}')
    nodes = answer["data"]["repository"]["object"]["checkSuites"]["nodes"]
    expect({it["databaseId"] for it in nodes if not it["app"]}, hidden, "the set of hidden suites")
    expect({it["type"] for it in answer.get("errors", ())}, {"FORBIDDEN"}, "the kind of error")


@assumption
async def comments(s):
    """Both APIs give a comment one id, only REST adds [bot], and an edit shows"""
    pull = await s.sample()
    made = await s.call("POST", f"issues/{pull.number}/comments", {"body": "One"}, "app")
    await s.call("PATCH", f"issues/comments/{made['id']}", {"body": "Two"})
    fields = "comments(last: 1) { nodes { fullDatabaseId lastEditedAt author { login } } }"
    (node,) = (await s.pull_fields(pull.number, fields))["comments"]["nodes"]
    expect((made["user"]["login"], node["author"]["login"]), (f"{s.app.slug}[bot]", s.app.slug))
    expect((int(node["fullDatabaseId"]), bool(node["lastEditedAt"])), (made["id"], True))


@assumption
async def permission(s):
    """The App can tell that a person is an admin"""
    found = await s.call("GET", f"collaborators/{s.person['login']}/permission", by="app")
    expect((found["permission"], found["user"]["id"]), ("admin", s.person["id"]))


@assumption
async def checks(s):
    """A commit's rollup has the newest result of each check run and status"""
    head = (await s.sample()).head
    for result in "failure", "success":
        run = {"name": "contract run", "head_sha": head, "conclusion": result}
        await s.call("POST", "check-runs", run, "app")
        await s.call("POST", f"statuses/{head}", {"state": result, "context": "contract status"})

    async def results():
        found = await client(s).read.checks(head)
        return sorted((it.kind, it.state) for it in found if it.name.startswith("contract "))

    await s.soon(results, [("run", "success"), ("status", "success")], "the rollup")


@assumption
async def unprotected(s):
    """A branch without classic protection is a 404 that says so"""
    path = f"branches/{quote((await s.sample()).base, safe='')}/protection"
    reply = await s.send("GET", path, by="app")
    if "upgrade" in reply.message.lower():
        raise Skipped("the plan has no branch rules for a private repository")
    expect((reply.status, reply.message), (404, "Branch not protected"))


@assumption
async def pinned_check(s):
    """Classic protection pins a required check to the App that last reported it"""
    branch = await s.branch()
    run = {"name": "contract pin", "head_sha": await s.commit(branch), "conclusion": "success"}
    await s.call("POST", "check-runs", run, "app")
    asked = {"strict": False, "contexts": ["contract pin"]}
    (check,) = (await s.protect(branch, required_status_checks=asked))["required_status_checks"][
        "checks"
    ]
    expect(check["app_id"], s.app.id, "its App")


@assumption
async def guarded_merge(s):
    """A merge that names another head is a 409"""
    pull = await s.sample()
    await settled(s, pull)
    reply = await s.send(
        "PUT", f"pulls/{pull.number}/merge", {"sha": await s.tip(pull.base)}, "app"
    )
    expect(reply.status, 409)


@assumption
async def conflict(s):
    """A conflict shows in `mergeable` after the base moves, and its merge is a 405"""
    pull = await s.pull("contract.txt")
    await s.commit(pull.base, "contract.txt")
    seconds = await settled(s, pull, "CONFLICTING")
    reply = await s.send("PUT", f"pulls/{pull.number}/merge", {"sha": pull.head}, "app")
    expect(reply.status, 405)
    return f"after {seconds:.0f} s: {reply.message}"


@assumption
async def merged_by_push(s):
    """A push that brings a PR's head to its base marks it as merged"""
    pull = await s.pull()
    await s.call("PATCH", f"git/refs/heads/{pull.base}", {"sha": pull.head}, "app")
    await s.soon(lambda: field(s, pull, "state"), "MERGED", "its state")


@assumption
async def timeline(s):
    """A new base and a force push are on the timeline, and deleting the base closes the PR"""
    pull, other = await s.pull(), await s.branch()
    await s.call("PATCH", f"pulls/{pull.number}", {"base": other})
    rewritten = {"sha": await s.commit(pull.base), "force": True}
    await s.call("PATCH", f"git/refs/heads/{pull.branch}", rewritten)

    async def events():
        read = await client(s).read.pull_request(pull.number)
        return [it.current for it in read.retargets], read.force_push and read.force_push.pusher.id

    await s.soon(events, ([other], s.person["id"]), "the timeline")
    await s.call("DELETE", f"git/refs/heads/{other}")
    await s.soon(lambda: field(s, pull, "state"), "CLOSED", "its state")


@assumption
async def rule_parameters(s):
    """The bot knows each parameter that GitHub gives a rule for reviews"""
    branch = await s.branch()
    ruleset = await s.ruleset(branch, reviews())
    rules = await s.call("GET", f"rules/branches/{quote(branch, safe='')}", by="app")
    (given,) = [rule["parameters"] for rule in rules if rule["ruleset_id"] == ruleset]
    expect(given.keys() - KNOWN_PARAMETERS["pull_request"], set(), "the set of new ones")


@assumption
async def bypass_in_merges(s):
    """`reviewDecision` ignores the App's bypass, which a plain merge uses unasked"""
    pull = await s.pull()
    await s.ruleset(pull.base, reviews(), bypass=True)
    await s.soon(lambda: field(s, pull, "reviewDecision"), "REVIEW_REQUIRED", "`reviewDecision`")
    await settled(s, pull)
    await s.call("PUT", f"pulls/{pull.number}/merge", {"sha": pull.head}, "app")


@assumption
async def bypass_in_async_merges(s):
    """An asynchronous merge bypasses only with `bypass_rules`"""
    pull = await s.pull()
    await s.ruleset(pull.base, reviews(), bypass=True)
    await settled(s, pull)
    path = f"pulls/{pull.number}/merge-async"

    async def status(key):
        return (await s.call("GET", f"{path}/{key}", by="app"))["status"]

    for bypass, outcome in (False, "failed"), (True, "merged"):
        reply = await s.send("PUT", path, {"sha": pull.head, "bypass_rules": bypass}, "app")
        if reply.status == 404 and s.api.enterprise_version:
            raise Skipped("this server has no asynchronous merge")
        expect(reply.status, 202)
        result = partial(status, reply.json()["details"]["uuid"])
        await s.soon(result, outcome, f"the result with bypass_rules={bypass}")


@assumption
async def checkout_log(s):
    """A job reports on the PR's head, and its log names the test merge"""
    if (await s.api.permissions()).get("workflows") != "write":
        raise Skipped("the App may not write workflows")
    pull = await s.pull(".github/workflows/contract.yml", WORKFLOW, by="app")
    base, jobs = await s.tip(pull.base), []

    async def has_finished():
        found = await client(s).read.checks(pull.head)
        jobs[:] = [it for it in found if it.label == "Contract / checkout" and it.finished]
        return bool(jobs)

    async def names_the_merge():
        try:
            return f"Merge {pull.head} into {base}" in (await read_log(client(s), jobs[0].id) or "")
        except LogOutOfReach:
            return False

    try:
        await s.soon(has_finished, True, "the job's end", patience=90)
    except Differs:
        raise Skipped("Actions ran no job within 90 s") from None
    expect((jobs[0].app_slug, jobs[0].event), ("github-actions", "pull_request"))
    await s.soon(names_the_merge, True, "whether the log names it")


@unsourced
async def bypass_mode(s):
    """`current_user_can_bypass` speaks of the App, for an installation token"""
    branch, modes = await s.branch(), []
    for bypass in True, False:
        ruleset = await s.ruleset(branch, reviews(), bypass)
        found = await s.call("GET", f"rulesets/{ruleset}", by="app")
        modes.append(found.get("current_user_can_bypass"))
    expect(modes, ["always", "never"], "it, with a bypass and without,")


@unsourced
async def activity(s):
    """The activity log soon shows a push and who made it"""
    branch = await s.branch()
    head = await s.commit(branch)

    async def newest():
        pushes = await client(s).pushes(s.name, branch)
        return [(push.commit, push.pusher and push.pusher.id) for push in pushes[:1]]

    return f"after {await s.soon(newest, [(head, s.person['id'])], 'its newest entry'):.0f} s"


@unsourced
async def fork_activity(s):
    """The App can read the activity log of a public fork, and not of a private one"""
    fork = (await s.fork_pull())["repo"]
    reply = await s.read_elsewhere(f"/repos/{fork['full_name']}/activity", "app")
    expect(reply.status, 404 if fork["private"] else 200)


@unsourced
async def private_fork(s):
    """`headRepository` is null for a private fork"""
    if not (await s.fork_pull())["repo"]["private"]:
        raise Skipped("the fork is public")
    answer = await s.graphql(f"pullRequest(number: {s.fork_pr}) {{ headRepository {{ name }} }}")
    expect(answer["data"]["repository"]["pullRequest"], {"headRepository": None})
    return "errors" in answer and answer["errors"][0]["message"]


@unsourced
async def approval_by_app(s):
    """`authorCanPushToRepository` is true for an App that may write contents"""
    pull = await s.sample()
    await s.call("POST", f"pulls/{pull.number}/reviews", {"event": "APPROVE"}, "app")
    fields = "reviews(last: 1) { nodes { authorCanPushToRepository } }"
    (review,) = (await s.pull_fields(pull.number, fields))["reviews"]["nodes"]
    expect(review["authorCanPushToRepository"], True)


@unsourced
async def no_webhook(s):
    """An App without a webhook has a hook config without a URL, or none"""
    reply = await s.read_elsewhere("/app/hook/config", await s.github.token())
    if reply.status == 200 and reply.json().get("url"):
        raise Skipped("this App has a webhook")
    expect(reply.status in (200, 404), True, f"whether {reply.status} is 200 or 404")
    return f"it is a {reply.status}"


@unsourced
async def manifest_conversion(s):
    """A manifest's code is looked up without credentials, in private mode too"""
    reply = await s.github.transport.send("POST", "/app-manifests/no-such-code/conversions", {})
    expect(reply.status, 404, "the answer to an unknown code")
    return not s.api.enterprise_version and "this is no Enterprise Server"
