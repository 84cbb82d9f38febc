"""The events that start workflows, and the `github` context that each gives them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from bot.sandbox import merging
from bot.sandbox.model import HEADS, Account, Json, Pull, Repo, WorkflowRun
from bot.sandbox.world import World


@dataclass(eq=False)
class Trigger:
    repo: Repo
    event: str
    user: Account
    branch: str
    head: str  # where the result is reported
    commit: str  # what is tested: for `pull_request`, the merge with the base
    ref: str
    render: Callable[[], Json] = field(repr=False)
    pull: Pull | None = None
    action: str | None = None

    @cached_property
    def payload(self) -> Json:
        """The event's webhook. It must first be read before anything else changes."""
        return self.render()


def tested(world: World, pull: Pull) -> tuple[str, str] | None:
    """The commit and the ref on which `pull_request` workflows run, unless there is a conflict."""
    if pull.merged and pull.merge_commit:
        return pull.merge_commit, HEADS + pull.base
    ref = f"refs/pull/{pull.number}/merge"
    stale = pull.repo.refs.get(ref) if "test_merge" in world.faults.lags else None
    merge = stale or merging.trial_merge(world, pull)
    return (merge, ref) if merge else None


def github_context(world: World, trigger: Trigger, run: WorkflowRun | None) -> Json:
    repo, payload = trigger.repo, trigger.payload
    pull = payload.get("pull_request")
    context = {
        "event": payload,
        "event_name": trigger.event,
        "sha": trigger.commit,
        "ref": trigger.ref,
        "ref_name": trigger.ref.split("/", 2)[2],
        "ref_type": "branch",
        "head_ref": pull["head"]["ref"] if pull else "",
        "base_ref": pull["base"]["ref"] if pull else "",
        "actor": trigger.user.login,
        "actor_id": str(trigger.user.id),
        "repository": repo.full_name,
        "repository_id": str(repo.id),
        "repository_owner": repo.owner.login,
        "repository_owner_id": str(repo.owner.id),
        "server_url": world.web_url,
        "api_url": world.api_url,
        "graphql_url": f"{world.web_url}/api/graphql",
    }
    if run is None:
        return context
    return context | {
        "triggering_actor": run.triggering_actor.login,
        "workflow": run.name,
        "workflow_ref": f"{repo.full_name}/{run.path}@{trigger.ref}",
        "workflow_sha": trigger.commit,
        "run_id": str(run.id),
        "run_number": str(run.number),
        "run_attempt": str(run.attempt),
    }
