"""Reads a branch's classic protection and rulesets into one set of rules."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from urllib.parse import quote

from msgspec.structs import replace

from bot.facts import Method, Pushers, RequiredCheck, Rules
from bot.github.api import Api
from bot.github.errors import Refused
from bot.github.shapes import METHOD_FLAGS, Json

# Rules that a fast-forward of an existing branch cannot break.
HARMLESS = {
    "creation",
    "deletion",
    "non_fast_forward",
    "branch_name_pattern",
    "tag_name_pattern",
    "copilot_code_review",
}
LINEAR = "required_linear_history"
EXTRA_APPROVAL = "require_extra_approval_for_unattributed_changes"
RULESETS_SINCE = (3, 11)  # of Enterprise Server
# Of the rules that the bot judges: the settings that it honours, or that cannot bear on a merge.
_REVIEWS = {"required_approving_review_count", "require_last_push_approval"}
KNOWN_PARAMETERS = {
    "required_signatures": set(),
    "required_status_checks": {
        "required_status_checks",
        "strict_required_status_checks_policy",
        "do_not_enforce_on_create",
    },
    "pull_request": {
        *_REVIEWS,
        "allowed_merge_methods",
        "automatic_copilot_code_review_enabled",
        "dismiss_stale_reviews_on_push",
        "dismissal_restriction",
        "require_code_owner_review",
        EXTRA_APPROVAL,  # on by default; see gate/reviews.py
        "required_review_thread_resolution",
        "required_reviewers",
    },
    "required_pull_request_reviews": {  # in classic protection
        *_REVIEWS,
        "bypass_pull_request_allowances",
        "dismiss_stale_reviews",
        "dismissal_restrictions",
        "require_code_owner_reviews",
        "url",
    },
}


async def read_rules(api: Api, repository: str, branch: str, app_id: int) -> Rules:
    base, name = f"/repos/{repository}", quote(branch, safe="")

    async def classic() -> Rules:
        try:
            protection = await api.get(f"{base}/branches/{name}/protection")
        except Refused as refusal:
            if refusal.message.lower() in ("branch not protected", "branch not found"):
                return Rules()
            # The App lacks the permission, or the plan lacks the feature.
            found = await api.get(f"{base}/branches/{name}")
            hidden = found["protected"] and found.get("protection", {}).get("enabled", True)
            return Rules(protected=found["protected"], unreadable=hidden)
        return _from_protection(protection, repository.partition("/")[0], app_id)

    async def bypass(ruleset: int) -> tuple[int, str]:
        return ruleset, await bypass_mode(api, base, ruleset)

    rules, listed = await asyncio.gather(classic(), active_rules(api, base, branch))
    binding = {rule["ruleset_id"] for rule in listed if rule["type"] not in HARMLESS | {LINEAR}}
    bypasses = dict(await asyncio.gather(*map(bypass, sorted(binding))))
    for rule in listed:
        rules = _with_rule(rules, rule, bypasses)
    return rules


async def active_rules(api: Api, base: str, branch: str) -> list[Json]:
    """The ruleset rules on a branch. Empty if the plan or the server has no rulesets."""
    try:
        return await api.pages(f"{base}/rules/branches/{quote(branch, safe='')}")
    except Refused as refusal:
        is_unpaid = refusal.status == 403 and "upgrade" in refusal.message.lower()
        is_too_old = refusal.status == 404 and () < api.enterprise_version < RULESETS_SINCE
        if is_unpaid or is_too_old:
            return []
        raise


async def bypass_mode(api: Api, base: str, ruleset: int) -> str:
    try:
        found = await api.get(f"{base}/rulesets/{ruleset}")
    except Refused:  # it may belong to an organisation or an enterprise
        return "unknown"
    return str(found.get("current_user_can_bypass") or "unknown")


def _unknown_parameters(kind: str, given: Json) -> tuple[str, ...]:
    """The unknown parameters that are on. Each is a rule that the bot cannot judge."""
    known = KNOWN_PARAMETERS.get(kind, given.keys())
    return tuple(
        f"{kind}.{name}"
        for name, value in given.items()
        if name not in known and (value.get("enabled", value) if isinstance(value, dict) else value)
    )


def _from_protection(protection: Json, owner: str, app_id: int) -> Rules:
    def enabled(key: str) -> bool:
        return bool((protection.get(key) or {}).get("enabled"))

    def lists_app(holders: Json) -> bool:
        return any(app["id"] == app_id for app in holders.get("apps", ()))

    reviews = protection.get("required_pull_request_reviews")
    status = protection.get("required_status_checks") or {}
    checks = [_required(c["context"], c.get("app_id")) for c in status.get("checks", ())]
    checks = checks or [RequiredCheck(name) for name in status.get("contexts", ())]
    pushers = None
    if restrictions := protection.get("restrictions"):
        pushers = Pushers(
            frozenset(user["id"] for user in restrictions.get("users", ())),
            tuple(f"{owner}/{team['slug']}" for team in restrictions.get("teams", ())),
            lists_app(restrictions),
        )
    waived = reviews is None or lists_app(reviews.get("bypass_pull_request_allowances") or {})
    rules = Rules(
        protected=True,
        resolved_threads=enabled("required_conversation_resolution"),
        checks=tuple(checks),
        forbidden_methods=frozenset(["merge"] if enabled(LINEAR) else []),
        signatures=enabled("required_signatures"),
        signatures_bind_app=enabled("required_signatures"),
        locked=enabled("lock_branch"),
        pushers=pushers,
        # An App's allowance waives reviews, never checks, and the commit that lands has none.
        app_may_push=not checks and waived,
        checks_bind_app=bool(checks),
        owners_bypassed=waived and bool((reviews or {}).get("require_code_owner_reviews")),
        must_be_current=bool(checks and status.get("strict")),
        unjudged=_unknown_parameters("required_pull_request_reviews", (waived and reviews) or {}),
    )
    return _with_reviews(
        rules, reviews or {}, "dismiss_stale_reviews", "require_code_owner_reviews"
    )


def _with_rule(rules: Rules, rule: Json, bypasses: Mapping[int, str]) -> Rules:
    kind, given = rule["type"], rule.get("parameters") or {}
    rules = replace(rules, protected=True)
    if kind in HARMLESS:
        return rules
    if kind == LINEAR:
        return replace(rules, forbidden_methods=rules.forbidden_methods | {"merge"})
    bypass = bypasses[rule["ruleset_id"]]
    rules = replace(rules, app_may_push=rules.app_may_push and bypass in ("always", "exempt"))
    if bypass != "never":
        rules = replace(rules, unjudged=rules.unjudged + _unknown_parameters(kind, given))
    match kind:
        case "required_signatures":
            binds = rules.signatures_bind_app or bypass in ("never", "unknown")
            return replace(rules, signatures=True, signatures_bind_app=binds)
        case "merge_queue":
            return replace(rules, merge_queue=True)
        case "update":
            return replace(rules, updates_restricted=True)
        case "required_status_checks":
            listed = given.get("required_status_checks", ())
            checks = tuple(
                _required(c["context"], c.get("integration_id"), binds_app=bypass == "never")
                for c in listed
            )
            binds = bool(checks) and bypass in ("never", "unknown")
            strict = binds and bool(given.get("strict_required_status_checks_policy"))
            return replace(
                rules,
                checks=rules.checks + checks,
                checks_bind_app=rules.checks_bind_app or binds,
                must_be_current=rules.must_be_current or strict,
            )
        case "pull_request":
            allowed: list[Method] = given.get("allowed_merge_methods") or list(METHOD_FLAGS)
            rules = replace(
                _with_reviews(
                    rules, given, "dismiss_stale_reviews_on_push", "require_code_owner_review"
                ),
                owners_bypassed=rules.owners_bypassed
                or (bypass != "never" and bool(given.get("require_code_owner_review"))),
                extra_approval_bypassed=rules.extra_approval_bypassed
                or (bypass != "never" and bool(given.get(EXTRA_APPROVAL))),
                forbidden_methods=rules.forbidden_methods | (METHOD_FLAGS.keys() - set(allowed)),
                resolved_threads=rules.resolved_threads
                or bool(given.get("required_review_thread_resolution")),
            )
            if not any(team["minimum_approvals"] for team in given.get("required_reviewers", ())):
                return rules
            kind = "required_reviewers"
    # GitHub itself enforces any other rule at the merge, unless the App bypasses it.
    return rules if bypass == "never" else replace(rules, unjudged=(*rules.unjudged, kind))


def _with_reviews(rules: Rules, given: Json, stale_key: str, owners_key: str) -> Rules:
    return replace(
        rules,
        approvals=max(rules.approvals, given.get("required_approving_review_count", 0)),
        dismiss_stale=rules.dismiss_stale or bool(given.get(stale_key)),
        code_owners=rules.code_owners or bool(given.get(owners_key)),
        last_push_approval=rules.last_push_approval
        or bool(given.get("require_last_push_approval")),
    )


def _required(name: str, app_id: int | None, *, binds_app: bool = True) -> RequiredCheck:
    pinned = app_id if app_id and app_id > 0 else None  # -1 means any App
    return RequiredCheck(name, pinned, binds_app)
