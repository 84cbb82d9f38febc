"""Which rules cover a ref, and who may pass them. Classic protection is read as a ruleset."""

import re
from dataclasses import dataclass

from bot.sandbox.codeowners import glob_regex
from bot.sandbox.model import HEADS, Actor, Json, Repo, Ruleset

ROLE_IDS = {2: "maintain", 4: "write", 5: "admin"}


@dataclass(frozen=True)
class Rule:
    type: str
    parameters: Json
    classic: bool


def _fits(pattern: str, name: str) -> bool:
    # As in Ruby's fnmatch with FNM_PATHNAME, only `**/` crosses slashes.
    return bool(re.fullmatch(glob_regex(re.sub(r"\*\*(?!/)", "*", pattern)), name))


def protection(repo: Repo, branch: str) -> Json | None:
    patterns = (each for pattern, each in repo.protections.items() if _fits(pattern, branch))
    return repo.protections.get(branch) or next(patterns, None)


def _covers(ruleset: Ruleset, repo: Repo) -> bool:
    """Whether an organisation's ruleset takes in this repository."""
    names = ruleset.conditions.get("repository_name", {})
    include, exclude = (
        any(it == "~ALL" or _fits(it.lower(), repo.name.lower()) for it in names.get(side, ()))
        for side in ("include", "exclude")
    )
    ids = ruleset.conditions.get("repository_id", {}).get("repository_ids", ())
    return (include and not exclude) or repo.id in ids


def all_rulesets(repo: Repo) -> dict[int, Ruleset]:
    """The repository's own, and those that it inherits."""
    inherited = repo.owner.rulesets.items()
    return repo.rulesets | {key: it for key, it in inherited if _covers(it, repo)}


def rulesets(repo: Repo, ref: str) -> list[Ruleset]:
    def among(ruleset: Ruleset, side: str) -> bool:
        special = {"~ALL": ref, "~DEFAULT_BRANCH": HEADS + repo.default_branch}
        patterns = ruleset.conditions.get("ref_name", {}).get(side, [])
        return any(_fits(special.get(pattern, pattern), ref) for pattern in patterns)

    target = "branch" if ref.startswith(HEADS) else "tag"
    return [
        each
        for each in all_rulesets(repo).values()
        if (each.enforcement, each.target) == ("active", target)
        and among(each, "include")
        and not among(each, "exclude")
    ]


def is_protected(repo: Repo, branch: str) -> bool:
    return bool(protection(repo, branch) or rulesets(repo, HEADS + branch))


def has_queue(repo: Repo, branch: str) -> bool:
    return any(rule.type == "merge_queue" for rule in binding(repo, HEADS + branch))


def bypass(repo: Repo, ruleset: Ruleset, actor: Actor) -> str:
    """The value of `current_user_can_bypass`."""

    def names(entry: Json) -> bool:
        number, user = entry.get("actor_id"), actor.account
        teams = repo.owner.teams.values()
        return {
            "Integration": bool(actor.app and actor.app.id == number),
            "User": user.id == number,
            "Team": any(team.id == number and team.includes(user) for team in teams),
            "OrganizationAdmin": repo.owner.members.get(user) == "admin",
            "RepositoryRole": number in ROLE_IDS and repo.lets(user, ROLE_IDS[number]),
        }.get(entry["actor_type"], False)

    modes = {each["bypass_mode"] for each in ruleset.bypass_actors if names(each)}
    widest = next((mode for mode in ("exempt", "always", "pull_request") if mode in modes), "never")
    return widest.replace("pull_request", "pull_requests_only")


def _listed(repo: Repo, actor: Actor, allowed: Json | None) -> bool:
    if not allowed:
        return False
    if actor.app:
        return actor.app in allowed["apps"]
    user = actor.account
    return user in allowed["users"] or any(team.includes(user) for team in allowed["teams"])


def _classic(repo: Repo, settings: Json, actor: Actor | None) -> dict[str, Json]:
    rules: dict[str, Json] = {}
    if not settings["allow_force_pushes"]:
        rules["non_fast_forward"] = {}
    if not settings["allow_deletions"]:
        rules["deletion"] = {}
    admin = bool(actor and repo.lets(actor.account, "admin"))
    if admin and actor and actor.bypasses and not settings["enforce_admins"]:
        return rules
    for switch in ("required_linear_history", "required_signatures", "lock_branch", "merge_queue"):
        if settings.get(switch):
            rules[switch] = {}
    if settings["required_conversation_resolution"]:
        rules["conversations"] = {}
    allowed = settings["restrictions"]
    if actor and allowed and not admin and not _listed(repo, actor, allowed):
        rules["restrictions"] = {"block_creations": settings["block_creations"]}
    if checks := settings["required_status_checks"]:
        rules["required_status_checks"] = {
            "strict_required_status_checks_policy": checks["strict"],
            "required_status_checks": [
                {"context": each["context"], "integration_id": each["app_id"]}
                for each in checks["checks"]
            ],
        }
    reviews = settings["required_pull_request_reviews"]
    allowances = reviews and reviews["bypass_pull_request_allowances"]
    if reviews and not (actor and actor.bypasses and _listed(repo, actor, allowances)):
        rules["pull_request"] = reviews | {
            "dismiss_stale_reviews_on_push": reviews["dismiss_stale_reviews"],
            "require_code_owner_review": reviews["require_code_owner_reviews"],
        }
    return rules


def binding(repo: Repo, ref: str, actor: Actor | None = None, merging: bool = False) -> list[Rule]:
    """The rules on a ref, less those that the actor bypasses."""
    settings = protection(repo, ref.removeprefix(HEADS)) if ref.startswith(HEADS) else None
    classic = _classic(repo, settings, actor) if settings else {}
    passes = {"always", "exempt", "pull_requests_only"} if merging else {"always", "exempt"}
    if actor and not actor.bypasses:
        passes = {"exempt"}
    return [Rule(kind, parameters, True) for kind, parameters in classic.items()] + [
        Rule(rule["type"], rule.get("parameters", {}), False)
        for ruleset in rulesets(repo, ref)
        if not (actor and bypass(repo, ruleset, actor) in passes)
        for rule in ruleset.rules
    ]
