"""What the branch rules say against a push or a merge."""

import re

from bot.sandbox import codeowners, guards
from bot.sandbox.git.objects import ZERO
from bot.sandbox.guards import Rule
from bot.sandbox.model import (
    COPILOT,
    HEADS,
    Account,
    Actor,
    CheckRun,
    Json,
    Move,
    Pull,
    Repo,
    Status,
)
from bot.sandbox.world import World

PASSING = ("success", "neutral", "skipped")
EXTRA_APPROVAL = "require_extra_approval_for_unattributed_changes"
UNRESOLVED = "A conversation must be resolved before this pull request can be merged."


def standings(world: World, pull: Pull) -> dict[Account, str]:
    """Each writer's last review that took a side."""
    return {
        review.user: review.state
        for review in pull.reviews
        if review.state not in ("COMMENTED", "PENDING") and world.can_push(review.user, pull.repo)
    }


def _wants_another_approval(world: World, pull: Pull, wanted: Json) -> bool:
    """The docs speak of Copilot alone. Users have also seen it for commits of unknown authors."""
    asked = wanted.get(EXTRA_APPROVAL)
    if asked is False or not wanted.get("required_approving_review_count"):
        return False
    if pull.user.login == f"{COPILOT}[bot]" and not pull.requester:
        return True
    return bool(asked) and not all(world.account_of(it.author.email) for it in pull.commits)


def missing_review(world: World, pull: Pull, wanted: Json) -> str | None:
    repo, stands = pull.repo, standings(world, pull)
    approvers = [user for user, state in stands.items() if state == "APPROVED"]
    approvers = [user for user in approvers if user is not pull.requester]
    count = wanted.get("required_approving_review_count", 0)
    count += _wants_another_approval(world, pull, wanted)
    twins = [pull, *(other for other in repo.open_pulls if other.head == pull.head)]
    if any("CHANGES_REQUESTED" in standings(world, twin).values() for twin in twins):
        return "1 review requesting changes by reviewers with write access."
    if len(approvers) < count:
        reviews = "review is" if count == 1 else "reviews are"
        return f"At least {count} approving {reviews} required by reviewers with write access."
    if wanted.get("require_code_owner_review"):
        paths = [change.path for change in repo.git.proposed(pull.base_tip, pull.head)]
        users = world.accounts.values()
        for names in codeowners.owners(repo, pull.base_tip, paths):
            owners = {u for u in users if any(codeowners.is_named(repo, u, n) for n in names)}
            if owners and owners.isdisjoint(approvers):
                return f"Waiting on code owner review from {' or '.join(names)}."
    if wanted.get("require_last_push_approval") and not any(
        review.state == "APPROVED"
        and review.commit == pull.head
        and review.user in set(approvers) - {pull.pusher}
        for review in pull.reviews
    ):
        return "New changes require approval from someone other than the last pusher."
    return None


def review_decision(world: World, pull: Pull) -> str | None:
    rules = guards.binding(pull.repo, HEADS + pull.base)
    wanted = [rule.parameters for rule in rules if rule.type == "pull_request"]
    if not wanted:
        return None
    stands = standings(world, pull).values()
    if "CHANGES_REQUESTED" in stands:
        return "CHANGES_REQUESTED"
    if any(missing_review(world, pull, each) for each in wanted):
        return "REVIEW_REQUIRED"
    return "APPROVED" if "APPROVED" in stands else None


def is_behind(pull: Pull, rule: Rule) -> bool:
    wanted = rule.parameters
    strict = wanted.get("strict_required_status_checks_policy") and wanted["required_status_checks"]
    return bool(strict) and not pull.repo.git.contains(pull.head, pull.base_tip)


def answers(world: World, it: CheckRun | Status, required: Json) -> bool:
    """Whether this is a result of the required check."""
    name, app = required["context"], required.get("integration_id")
    if isinstance(it, CheckRun):
        return it.name == name and app in (None, -1, it.suite.app.id)
    by_it = any(each.id == app and each.bot is it.creator for each in world.apps.values())
    return bool(it.context.lower() == name.lower() and (app in (None, -1) or by_it))


def _check_state(world: World, repo: Repo, sha: str, required: Json) -> str | None:
    newest = {}  # a later run of the same workflow and event replaces an earlier one
    for check in repo.latest_checks(sha):
        if answers(world, check, required):
            run = check.suite.run
            newest[check.suite.app, run and (run.path, run.event)] = check.conclusion
    statuses = (it.state for it in repo.latest_statuses(sha) if answers(world, it, required))
    results = [*newest.values(), *statuses]
    if not results:
        return "expected"
    if set(results) - {*PASSING, None, "pending"}:
        return "failing"
    return "in progress" if set(results) - set(PASSING) else None


def _checks(world: World, move: Move, rule: Rule) -> str | None:
    if move.old == ZERO and (rule.classic or rule.parameters.get("do_not_enforce_on_create")):
        return None
    pull = move.pull or (_pushed_pull(move) if rule.classic else None)
    for required in rule.parameters["required_status_checks"]:
        state = _check_state(
            world, move.repo, (move.pull.head if move.pull else move.new), required
        )
        if state and pull:
            state = _check_state(world, move.repo, pull.head, required)
        if move.pull and is_behind(move.pull, rule):
            state = "expected"
        if state:
            return f'Required status check "{required["context"]}" is {state}.'
    return None


def _pushed_pull(move: Move) -> Pull | None:
    """The open pull request that a push lands just as GitHub would have merged it."""
    git, commit = move.repo.git, move.repo.git.commit(move.new)
    for pull in move.repo.open_pulls:
        joins = move.new == pull.head or commit.parents == (move.old, pull.head)
        onto_its_base = HEADS + pull.base == move.ref and move.old != ZERO
        if onto_its_base and joins and commit.tree == git.merged_tree(move.old, pull.head):
            return pull
    return None


def _through_pull(world: World, move: Move, rule: Rule) -> str | None:
    if move.old == ZERO:
        return None
    wanted = rule.parameters
    pull = move.pull or (_pushed_pull(move) if rule.classic else None)
    if not pull:
        return "Changes must be made through a pull request."
    if move.method and move.method not in wanted.get("allowed_merge_methods", [move.method]):
        return f"The {move.method} method is not allowed on this branch."
    if wanted.get("required_review_thread_resolution") and _unresolved(pull):
        return UNRESOLVED
    return missing_review(world, pull, wanted)


def _unresolved(pull: Pull | None) -> bool:
    return bool(pull and not all(thread.resolved for thread in pull.threads))


def _pattern(move: Move, rule: Rule) -> str | None:
    texts = {
        "branch_name_pattern": [move.ref.removeprefix(HEADS)],
        "commit_message_pattern": [commit.message for commit in move.commits],
        "commit_author_email_pattern": [commit.author.email for commit in move.commits],
        "committer_email_pattern": [commit.committer.email for commit in move.commits],
    }[rule.type]
    operator, pattern = rule.parameters["operator"], rule.parameters["pattern"]
    shape = {"starts_with": r"\A{}", "ends_with": r"{}\Z", "contains": "{}"}.get(operator)
    regex = shape.format(re.escape(pattern)) if shape else pattern
    if any(bool(re.search(regex, text)) == rule.parameters.get("negate", False) for text in texts):
        return f"The {rule.type.replace('_', ' ')} is not met: {operator} {pattern}"
    return None


def _objection(world: World, move: Move, rule: Rule) -> str | None:
    created, deleted = move.old == ZERO, move.new == ZERO
    match rule.type:
        case "deletion":
            return "Cannot delete this branch" if deleted else None
        case "lock_branch":
            return "Cannot change this locked branch"
        case "restrictions" if not created or rule.parameters["block_creations"]:
            return "You're not authorized to push to this branch."
        case _ if deleted:
            return None
        case "creation" if created:
            return "Cannot create ref due to creations being restricted."
        case "update" if not created:
            return "Cannot update this protected ref."
        case "non_fast_forward" if move.forced:
            return "Cannot force-push to this branch"
        case "required_linear_history" if any(len(each.parents) > 1 for each in move.commits):
            return "This branch must not contain merge commits."
        case "required_signatures" if {each.sha for each in move.commits} - move.repo.git.signed:
            return "Commits must have verified signatures."
        case "merge_queue" if not created:
            return "Changes must be made through the merge queue"
        case "required_deployments" if rule.parameters["required_deployment_environments"]:
            return "Missing successful active deployments."
        case "code_scanning" if rule.parameters["code_scanning_tools"]:
            return "Waiting for Code Scanning results."
        case "conversations" if _unresolved(move.pull):
            return UNRESOLVED
        case "pull_request":
            return _through_pull(world, move, rule)
        case "required_status_checks":
            return _checks(world, move, rule)
        case kind if kind.endswith("_pattern"):
            return _pattern(move, rule)
    return None


def objections(world: World, move: Move, actor: Actor | None) -> list[tuple[Rule, str]]:
    rules = guards.binding(move.repo, move.ref, actor, merging=move.pull is not None)
    return [(rule, text) for rule in rules if (text := _objection(world, move, rule))]


def workflow_refusal(move: Move, actor: Actor) -> str | None:
    if not actor.app or actor.holds("workflows", "write") or move.new == ZERO:
        return None
    git, trunk = move.repo.git, move.repo.tip(move.repo.default_branch)
    new = move.repo.resolve(move.new)
    if not new or not trunk:
        return None
    old = move.repo.resolve(move.old)
    for change in git.diff(old, new) if old else git.proposed(trunk, new):
        if change.path.startswith(".github/workflows/"):
            return (
                "refusing to allow a GitHub App to create or update workflow "
                f"`{change.path}` without `workflows` permission"
            )
    return None
