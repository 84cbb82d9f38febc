"""GitHub's own stacks, and asynchronous merges."""

import uuid
from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Meta

from bot.sandbox import stacks
from bot.sandbox.api import Body, Call, Reply, route
from bot.sandbox.errors import found
from bot.sandbox.model import AsyncMerge, Json, Stack
from bot.sandbox.render import issues as render
from bot.sandbox.render.accounts import ids
from bot.sandbox.render.repos import api
from bot.sandbox.routes.pulls import READ, WRITE, Merge
from bot.sandbox.world import iso


class NewStack(Body):
    pull_requests: Annotated[list[int], Meta(min_length=2, max_length=100)]


class Addition(Body):
    pull_requests: Annotated[list[int], Meta(min_length=1, max_length=100)]


class BackgroundMerge(Merge):
    merge_action: Literal["default", "direct_merge"] = "default"
    bypass_rules: bool = False


def _stack(call: Call) -> Stack:
    return found(call.repo.stacks.get(int(call.args["number"])))


def _shown(call: Call, it: Stack) -> Json:
    return {
        **ids(it),
        "number": it.number,
        "url": f"{api(call.world, call.repo)}/stacks/{it.number}",
        "base": {"ref": it.base},
        "open": any(pull.state == "open" for pull in it.pulls),
        "created_at": iso(it.created_at),
        "pull_requests": [render.listed_pull(call.world, pull) for pull in it.pulls],
    }


@route("GET ~/stacks", READ, query="pull_request")
def list_stacks(call: Call) -> list[Json]:
    rows = (
        stack
        for stack in call.repo.stacks.values()
        if any(call.matches(pull_request=pull.number) for pull in stack.pulls)
    )
    return [_shown(call, stack) for stack in call.page(rows)]


@route("POST ~/stacks", WRITE, status=201)
def create_stack(call: Call, body: NewStack) -> Json:
    pulls, number = stacks.stackable(call.repo, body.pull_requests, []), call.world.next_id()
    stack = call.repo.stacks[number] = Stack(number, number, pulls[0].base, call.world.now(), pulls)
    return _shown(call, stack)


@route("GET ~/stacks/{number}", READ)
def get_stack(call: Call) -> Json:
    return _shown(call, _stack(call))


@route("POST ~/stacks/{number}/add", WRITE)
def add_to_stack(call: Call, body: Addition) -> Json:
    stack = _stack(call)
    stack.pulls += stacks.stackable(call.repo, body.pull_requests, stack.pulls)
    return _shown(call, stack)


@route("POST ~/stacks/{number}/unstack", WRITE)
def unstack(call: Call) -> Json | Reply:
    stack = _stack(call)
    stack.pulls = [pull for pull in stack.pulls if pull.merged]
    if stack.pulls:
        return _shown(call, stack)
    del call.repo.stacks[stack.number]
    return Reply(204)


@route("PUT ~/pulls/{number}/merge-async", "contents:write")
def merge_async(call: Call, body: BackgroundMerge) -> Reply:
    pull = call.pull
    if pull.merged:
        return Reply(200, stacks.merged(pull.merge_commit))
    if pull.state != "open" or pull.draft:
        message = "Pull request is closed or still a draft."
        return Reply(400, {"status": "failed", "details": {"message": message}})
    for earlier in pull.async_merges.values():
        if earlier.result["status"] == "pending":
            return Reply(409, earlier.result)
    key, head = str(uuid.uuid4()), body.sha or pull.head
    details = {
        "message": "Merge request enqueued.",
        "uuid": key,
        "merge_method": body.merge_method,
        "merge_action": body.merge_action,
        "expected_head_sha": head,
    }
    pending = {"status": "pending", "details": details}
    job = AsyncMerge(head, body.merge_method, body.commit_title, body.commit_message, pending)
    pull.async_merges[key] = job
    actor = replace(call.actor, bypasses=body.bypass_rules)
    call.world.faults.unless_lagging(
        "async_merge", lambda: stacks.run_merge(call.world, actor, pull, job)
    )
    return Reply(202, pending)


@route("GET ~/pulls/{number}/merge-async/{uuid}", "contents:read")
def get_merge_result(call: Call) -> Json:
    return found(call.pull.async_merges.get(call.args["uuid"])).result
