"""Rulesets of repositories and organisations. Only rules that are enforced are accepted."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from bot.sandbox import events, guards
from bot.sandbox.api import Body, Call, route
from bot.sandbox.errors import ApiError, found, invalid
from bot.sandbox.model import HEADS, Account, Json, Ruleset
from bot.sandbox.rules import EXTRA_APPROVAL

Method = Literal["merge", "squash", "rebase"]
OF_ORG, ORG_ADMIN = "/orgs/{org}/rulesets", "organization_administration:write"


class Reviews(Body):
    required_approving_review_count: Annotated[int, Meta(ge=0, le=10)] = 0
    dismiss_stale_reviews_on_push: bool = False
    require_code_owner_review: bool = False
    require_last_push_approval: bool = False
    required_review_thread_resolution: bool = False
    require_extra_approval_for_unattributed_changes: bool | UnsetType = UNSET
    dismissal_restriction: Json | UnsetType = UNSET
    required_reviewers: Annotated[list[Json], Meta(max_length=0)] = field(default_factory=list)
    allowed_merge_methods: list[Method] = field(
        default_factory=lambda: ["merge", "squash", "rebase"]
    )


class Context(Body, omit_defaults=True):
    context: str
    integration_id: int | None = None


class Checks(Body):
    required_status_checks: list[Context]
    strict_required_status_checks_policy: bool = False
    do_not_enforce_on_create: bool = False


class Update(Body):
    update_allows_fetch_and_merge: bool = False


class Deployments(Body):
    required_deployment_environments: list[str]


class Scanning(Body):
    code_scanning_tools: list[dict[str, str]]


class Queue(Body):
    check_response_timeout_minutes: int = 60
    grouping_strategy: Literal["ALLGREEN", "HEADGREEN"] = "ALLGREEN"
    max_entries_to_build: int = 5
    max_entries_to_merge: int = 5
    merge_method: Literal["MERGE", "SQUASH", "REBASE"] = "MERGE"
    min_entries_to_merge: int = 1
    min_entries_to_merge_wait_minutes: int = 5


class Pattern(Body, omit_defaults=True):
    operator: Literal["starts_with", "ends_with", "contains", "regex"]
    pattern: str
    name: str = ""
    negate: bool = False

    def __post_init__(self) -> None:
        try:
            re.compile(self.pattern if self.operator == "regex" else "")
        except re.error as error:
            raise ValueError(str(error)) from None


PARAMETERS: dict[str, type[Body]] = {
    "pull_request": Reviews,
    "required_status_checks": Checks,
    "update": Update,
    "required_deployments": Deployments,
    "code_scanning": Scanning,
    "merge_queue": Queue,
    "commit_message_pattern": Pattern,
    "commit_author_email_pattern": Pattern,
    "committer_email_pattern": Pattern,
    "branch_name_pattern": Pattern,
    **dict.fromkeys(["creation", "deletion", "non_fast_forward"], Body),
    **dict.fromkeys(["required_linear_history", "required_signatures"], Body),
}


class Rule(Body):
    type: str
    parameters: Json = field(default_factory=dict)

    def checked(self) -> Json:
        if self.type not in PARAMETERS:
            raise invalid("Ruleset", f"The sandbox does not know the rule `{self.type}`")
        try:
            parameters = msgspec.to_builtins(
                msgspec.convert(self.parameters, PARAMETERS[self.type])
            )
        except msgspec.ValidationError as error:
            raise ApiError(422, f"Invalid rule '{self.type}': {error}") from None
        return {"type": self.type} | ({"parameters": parameters} if parameters else {})


class BypassActor(Body):
    actor_type: Literal[
        "Integration", "OrganizationAdmin", "RepositoryRole", "Team", "User", "DeployKey"
    ]
    actor_id: int | None = None
    bypass_mode: Literal["always", "pull_request", "exempt"] = "always"


class RefNames(Body):
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)


class RepositoryNames(RefNames):
    protected: bool = False


class RepositoryIds(Body):
    repository_ids: list[int]


class Conditions(Body, omit_defaults=True):
    ref_name: RefNames | None = None
    repository_name: RepositoryNames | None = None
    repository_id: RepositoryIds | None = None


class RulesetFields(Body):
    name: str | None = None
    enforcement: Literal["disabled", "active", "evaluate"] | None = None
    target: Literal["branch", "tag"] | None = None
    conditions: Conditions | None = None
    rules: list[Rule] | None = None
    bypass_actors: list[BypassActor] | None = None


def _org(call: Call) -> Account | None:
    """The organisation whose own rulesets are asked for. Only its owners may."""
    if call.repository:
        return None
    org = found(call.world.account(call.args["org"]))
    return found(org if call.actor.app or org.members.get(call.user) == "admin" else None)


def _own(call: Call) -> dict[int, Ruleset]:
    return (_org(call) or call.repo).rulesets


def _visible(call: Call) -> dict[int, Ruleset]:
    inherits = call.repository and call.query.get("includes_parents") != "false"
    return guards.all_rulesets(call.repo) if inherits else _own(call)


def _source(call: Call, it: Ruleset) -> Json:
    if it.org:
        return {"source_type": "Organization", "source": it.org.login}
    return {"source_type": "Repository", "source": call.repo.full_name}


def _rules(it: Ruleset) -> list[Json]:
    """GitHub turns the extra approval on unless it is told otherwise."""
    return [
        rule | {"parameters": {EXTRA_APPROVAL: True} | rule["parameters"]}
        if rule["type"] == "pull_request"
        else rule
        for rule in it.rules
    ]


def _summary(call: Call, it: Ruleset) -> Json:
    return {
        "id": it.id,
        "node_id": it.node_id,
        "name": it.name,
        "target": it.target,
        "enforcement": it.enforcement,
        **_source(call, it),
    }


def _full(call: Call, it: Ruleset) -> Json:
    shown = _summary(call, it) | {"conditions": it.conditions, "rules": _rules(it)}
    if not (repo := call.repository):
        return shown | {"bypass_actors": it.bypass_actors}
    manages = call.actor.holds("administration", "write") or repo.lets(call.user, "admin")
    return shown | {
        "current_user_can_bypass": guards.bypass(repo, it, call.actor),
        **({"bypass_actors": it.bypass_actors} if manages and not it.org else {}),
    }


def _announce(call: Call, it: Ruleset, action: str) -> None:
    if not it.org:
        shown = _summary(call, it) | {"conditions": it.conditions, "rules": _rules(it)}
        payload = {"action": action, "repository_ruleset": shown}
        events.emit(call.world, "repository_ruleset", call.repo, call.user, lambda: payload)


def _save(call: Call, ruleset: Ruleset, body: RulesetFields, action: str) -> Json:
    given = msgspec.to_builtins(body.given())
    if body.rules:
        given["rules"] = [rule.checked() for rule in body.rules]
    targets = given.get("conditions", ruleset.conditions).keys() - {"ref_name"}
    if len(targets) != bool(ruleset.org):
        only = "An organisation's ruleset, and no other, must choose repositories by name or id."
        raise invalid("Ruleset", only)
    for name, value in given.items():
        setattr(ruleset, name, value)
    _own(call)[ruleset.id] = ruleset
    _announce(call, ruleset, action)
    return _full(call, ruleset)


@route("GET ~/rulesets", "metadata:read", query="includes_parents")
@route(f"GET {OF_ORG}", ORG_ADMIN)
def list_rulesets(call: Call) -> list[Json]:
    return [_summary(call, each) for each in call.page(_visible(call).values())]


@route("POST ~/rulesets", "administration:write", status=201)
@route(f"POST {OF_ORG}", ORG_ADMIN, status=201)
def create_ruleset(call: Call, body: RulesetFields) -> Json:
    if not body.name or not body.enforcement:
        raise ApiError(422, 'Invalid request.\n\n"name" and "enforcement" are required.')
    number = call.world.next_id()
    ruleset = Ruleset(number, body.name, "branch", body.enforcement, {}, [], [], _org(call))
    return _save(call, ruleset, body, "created")


@route("GET ~/rulesets/{id}", "metadata:read", query="includes_parents")
@route(f"GET {OF_ORG}/{{id}}", ORG_ADMIN)
def get_ruleset(call: Call) -> Json:
    return _full(call, found(_visible(call).get(call.id)))


@route("PUT ~/rulesets/{id}", "administration:write")
@route(f"PUT {OF_ORG}/{{id}}", ORG_ADMIN)
def update_ruleset(call: Call, body: RulesetFields) -> Json:
    return _save(call, found(_own(call).get(call.id)), body, "edited")


@route("DELETE ~/rulesets/{id}", "administration:write", status=204)
@route(f"DELETE {OF_ORG}/{{id}}", ORG_ADMIN, status=204)
def delete_ruleset(call: Call) -> None:
    _announce(call, found(_own(call).pop(call.id, None)), "deleted")


@route("GET ~/rules/branches/{branch*}", "metadata:read")
def list_branch_rules(call: Call) -> list[Json]:
    return call.page(
        rule
        | {f"ruleset_{key}": value for key, value in _source(call, ruleset).items()}
        | {"ruleset_id": ruleset.id}
        for ruleset in guards.rulesets(call.repo, HEADS + call.args["branch"])
        for rule in _rules(ruleset)
    )
