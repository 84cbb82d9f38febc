"""The gate: may this pull request land, for this person, now?"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from bot.commands.model import Merge
from bot.config.model import Config
from bot.facts import CANDIDATE_PREFIX, OWN_CHECK, Access, Check, PullRequest, Rules, User
from bot.gate import check_policy, own_run
from bot.gate.check_apps import unproven_sources
from bot.gate.checks import QUIET_SECONDS, CheckPolicy, Tally, tally
from bot.gate.own_run import OwnRun
from bot.gate.policy import Policy
from bot.gate.reasons import (
    AwaitingApproval,
    CannotTestInPlace,
    ChecksFailed,
    ChecksMissing,
    ChecksPending,
    ChecksTimedOut,
    Conflicts,
    Draft,
    GitHubWantsReview,
    HeadNotApproved,
    InPlace,
    IsCandidate,
    LabelsAdded,
    LastPushUnapproved,
    NotAllowed,
    NotAmongPushers,
    NothingToMerge,
    NotOpen,
    OwnersMissing,
    QuietMinute,
    Reason,
    RepositoryFault,
    Rerunning,
    TooFewApprovals,
    UpdateVoidsApproval,
)
from bot.gate.reviews import Membership, covers_user, judge_reviews, latest_reviews
from bot.gate.route import Route, choose_route, judge_signatures, missing_permissions
from bot.gate.stacks import Ghstack
from bot.gate.testing import (
    PullCI,
    choose_testing,
    judge_merge_groups,
    own_policy,
    own_results,
    skipped_on_candidates,
    words_steer,
)

LABEL_TIMEOUT = 300  # seconds
UNAPPROVED = (TooFewApprovals, OwnersMissing, LastPushUnapproved, GitHubWantsReview)


@dataclass(frozen=True, slots=True)
class GateInput:
    """All that the gate judges by."""

    now: float
    checks_since: float  # when the wait for this head's checks began
    pr: PullRequest
    trunk: str
    ghstack: Ghstack | None
    options: Merge
    ignored: frozenset[str]  # the checks that failed when `merge -i` was given
    awaits_reviews: bool  # the bot opened the PR, so a missing approval is a reason to wait
    commander: User
    access: Access
    config: Config
    rules: Rules
    app_permissions: Mapping[str, str]
    files: tuple[str, ...]
    owners: Mapping[str, tuple[str, ...]]  # by file, where the rules ask for code owners
    memberships: frozenset[Membership]
    last_push_approved: bool
    conflicts: tuple[str, ...] | None
    is_empty: bool
    contains_trunk: bool
    policy: Policy
    ci: PullCI
    unstable: tuple[str, ...]
    labelled_at: float | None  # when labels that start more CI were added
    excused: frozenset[Check] = frozenset()  # failures that evidence shows to be none of the PR's
    rerun: Rerunning | None = None  # of all the failures that are left
    own_pr: bool = False  # the App opened it
    unsigned: tuple[str, ...] = ()  # its commits, where they need signatures and lack them


class MergePlan(Struct, frozen=True):
    """How an accepted pull request is to be tested and landed."""

    route: Route
    own: CheckPolicy
    candidate: CheckPolicy
    own_checks_suffice: bool
    merge_rule: str | None
    update_voids_approval: bool
    own_check_required: bool  # the bot's check run must pass before the landing
    in_place: InPlace | None = None
    labels: tuple[str, ...] = ()  # that its candidates may carry
    alone: bool = False  # its words would steer the CI of any PR that shared its candidate
    needs_a_person: bool = False  # to update it, as its tests do not start for the bot
    own_run: OwnRun | None = None  # if it may stand for a candidate
    tests_early: bool = False  # its candidates may run beside its own checks
    rerun: tuple[Check, ...] = ()  # the failures that wait for a rerun

    @property
    def updates_first(self) -> bool:
        return self.route.update_first or self.in_place is not None


@dataclass(frozen=True, slots=True)
class Verdict:
    refusals: tuple[Reason, ...] = ()
    waits: tuple[Reason, ...] = ()
    recheck_at: float | None = None  # when time alone could change the verdict
    merge_plan: MergePlan | None = None

    @property
    def ready(self) -> bool:
        return not self.refusals and not self.waits


def judge_rights(
    user: User, access: Access, pr: PullRequest, config: Config, options: Merge
) -> list[Reason]:
    if not config.queue.enabled:
        return [RepositoryFault("merging is off")]
    if options.force and access not in ("admin", config.permissions.force):
        return [NotAllowed(user.login, config.permissions.force)]
    is_author = pr.author is not None and pr.author.id == user.id
    is_plain = not (options.ignore_current or options.rebase)
    if access != "none" or (is_author and is_plain and config.permissions.authors_may_merge):
        return []
    return [NotAllowed(user.login)]


def judge_state(pr: PullRequest) -> list[Reason]:
    if pr.state != "open":
        return [NotOpen(merged=pr.state == "merged")]
    if pr.head_branch.startswith(CANDIDATE_PREFIX) or pr.base.startswith(CANDIDATE_PREFIX):
        return [IsCandidate()]
    return []


def judge(facts: GateInput) -> Verdict:
    pr, config, rules = facts.pr, facts.config, facts.rules
    if pr.merge_queue and pr.base == facts.trunk:  # classic protection does not say so
        rules = replace(rules, merge_queue=True)
    route, refusals = choose_route(
        config, rules, pr.allowed_methods, facts.ghstack, own_pr=facts.own_pr
    )
    refusals += judge_signatures(
        pr, rules, route.method, facts.commander, facts.unsigned, own_pr=facts.own_pr
    )
    refusals += missing_permissions(facts.app_permissions, facts.files)
    if not (facts.options.force and facts.access == "admin" and not rules.checks_bind_app):
        refusals += unproven_sources(pr.checks, rules)
    refusals += _rights(facts) + _mergeability(facts)
    reviews = judge_reviews(
        pr, rules, facts.owners, facts.memberships, facts.last_push_approved, facts.trunk
    )
    awaited = [
        reason for reason in reviews if facts.awaits_reviews and isinstance(reason, UNAPPROVED)
    ]
    refusals += [reason for reason in reviews if reason not in awaited]

    asked = check_policy.for_pull_request(
        config, rules, facts.options, facts.policy, facts.unstable
    )
    asked = replace(asked, excused=check_policy.excusable(pr, facts.ignored, rules))
    if facts.options.force:
        asked = check_policy.forced(asked, rules, facts.policy, facts.access)
    else:
        asked = own_policy(asked, facts.ci, pr)
        refusals += judge_merge_groups(facts.ci.alone.workflows, facts.ci.alone.target, config)
    own = (
        check_policy.with_excuses(asked, tally(pr.checks, asked).failed, facts.excused)
        if facts.excused
        else asked
    )
    if facts.awaits_reviews and not facts.options.force:
        own = check_policy.left_to_candidate(config, rules, own)
    results = tally(pr.checks, own)
    if not facts.options.force:
        results = own_results(results, facts.ci, pr, asked)
    checks = judge_checks(results, config, facts.checks_since, facts.now)
    deadline = facts.checks_since + config.checks.finish_timeout.total_seconds()
    if rerun := facts.rerun if results.failed and facts.now < deadline else None:
        checks = Verdict(waits=(replace(rerun, deadline=deadline),), recheck_at=deadline)
    checks = _more_ci(facts) if checks.ready else checks

    # What evidence excused on the PR is judged anew on the candidate.
    direct = pr.base == facts.trunk and not facts.ghstack
    testing = choose_testing(facts.ci, config, pr, asked, results, direct=direct)
    in_place = None if facts.options.force else testing.in_place
    if in_place and (results.skipped or (testing.needs_a_person and not facts.contains_trunk)):
        skipped = tuple(check.label for check in results.skipped) or in_place.jobs
        refusals.append(CannotTestInPlace(facts.trunk, InPlace("skips", skipped), "actor"))
    else:
        refusals += _updating(facts, route, in_place)
    merge_plan = MergePlan(
        route,
        own,
        testing.candidate,
        own_checks_suffice=testing.own_checks_suffice,
        in_place=in_place,
        alone=words_steer(facts.ci.alone, pr),
        needs_a_person=testing.needs_a_person,
        labels=facts.ci.alone.labels.all,
        update_voids_approval=_update_voids_approval(facts),
        own_run=own_run.describe(facts.ci.alone, testing.candidate, pr, results, facts.now)
        if testing.own_run_may_suffice
        else None,
        tests_early=direct and not (in_place or route.update_first) and _may_test_early(facts),
        rerun=rerun.checks if rerun else (),
        merge_rule=facts.policy.rule,
        own_check_required=any(check.name == OWN_CHECK for check in rules.checks),
    )
    return Verdict(
        (*refusals, *facts.policy.refusals, *checks.refusals),
        (*awaited, *facts.policy.waits, *checks.waits),
        checks.recheck_at,
        merge_plan,
    )


def judge_checks(results: Tally, config: Config, since: float, now: float) -> Verdict:
    if results.failed:
        return Verdict(refusals=(ChecksFailed(results.failed),))
    if results.green(now):
        return Verdict()
    if results.complete:
        return Verdict(waits=(QuietMinute(results.settles_at),), recheck_at=results.settles_at)
    deadline = checks_deadline(results, config, since)
    if now >= deadline:
        return Verdict(refusals=(timed_out(results),))
    waits: list[Reason] = []
    if held := tuple(check.label for check in results.pending if check.state == "held"):
        waits.append(AwaitingApproval(held, deadline))
    if running := tuple(check.label for check in results.pending if check.state == "pending"):
        waits.append(ChecksPending(running, deadline))
    if not waits:
        waits.append(ChecksMissing(results.missing, deadline))
    return Verdict(waits=tuple(waits), recheck_at=deadline)


def checks_deadline(results: Tally, config: Config, since: float) -> float:
    start, finish = config.checks.start_timeout, config.checks.finish_timeout
    return results.deadline(since, start.total_seconds(), finish.total_seconds())


def timed_out(results: Tally, *, on_candidate: bool = False) -> ChecksTimedOut:
    pending = tuple(check.label for check in results.pending)
    seen = tuple(check.label for check in results.seen)
    return ChecksTimedOut(results.missing, pending, seen, on_candidate)


def _may_test_early(facts: GateInput) -> bool:
    """Whether its own checks are unlikely to change how it is tested."""
    is_tested = not facts.options.force and facts.config.queue.verify == "candidate"
    is_plain = not facts.awaits_reviews and facts.labelled_at is None
    return is_tested and is_plain and not skipped_on_candidates(facts.ci.alone, facts.pr)


def _more_ci(facts: GateInput) -> Verdict:
    """Wait for the CI that the merge's labels may start, as nothing says how much there is."""
    if facts.labelled_at is None or facts.options.force:
        return Verdict()
    present = {label.lower() for label in facts.pr.labels}
    if any(label.lower() not in present for label in facts.config.labels.add_on_merge):
        again = facts.now + QUIET_SECONDS  # GitHub has not taken the labels yet
        return Verdict(waits=(LabelsAdded(again),), recheck_at=again)
    begun = any(c.started_at >= int(facts.labelled_at) and not c.is_own for c in facts.pr.checks)
    until = facts.labelled_at + (QUIET_SECONDS if begun else LABEL_TIMEOUT)
    return (
        Verdict() if facts.now >= until else Verdict(waits=(LabelsAdded(until),), recheck_at=until)
    )


def _rights(facts: GateInput) -> list[Reason]:
    user, pushers = facts.commander, facts.rules.pushers
    if denied := judge_rights(user, facts.access, facts.pr, facts.config, facts.options):
        return denied
    if facts.access == "none" and not latest_reviews(facts.pr, "APPROVED"):
        return [HeadNotApproved(facts.pr.head)]
    if pushers is None or facts.access == "admin" or user.id in pushers.user_ids:
        return []
    in_team = any(covers_user(team, user, facts.memberships) for team in pushers.teams)
    return [] if in_team else [NotAmongPushers(user.login)]


def _mergeability(facts: GateInput) -> list[Reason]:
    reasons: list[Reason] = [Draft()] if facts.pr.draft else []
    if facts.conflicts is not None:
        reasons.append(Conflicts(facts.trunk, facts.conflicts, facts.pr))
    elif facts.is_empty:
        reasons.append(NothingToMerge(facts.trunk))
    return reasons


def _updating(facts: GateInput, route: Route, in_place: InPlace | None) -> list[Reason]:
    if in_place and facts.ghstack:
        return [CannotTestInPlace(facts.trunk, in_place, "ghstack")]
    if (
        (route.update_first or in_place)
        and not facts.contains_trunk
        and _update_voids_approval(facts)
    ):
        return [voided_approval(facts.trunk, route, in_place)]
    return []


def voided_approval(trunk: str, route: Route, in_place: InPlace | None) -> Reason:
    if in_place and not route.update_first:
        return CannotTestInPlace(trunk, in_place, "approval")
    return UpdateVoidsApproval(trunk)


def update_voids_approval(rules: Rules, *, has_owners: bool) -> bool:
    return rules.last_push_approval or (rules.dismiss_stale and (rules.approvals > 0 or has_owners))


def _update_voids_approval(facts: GateInput) -> bool:
    return update_voids_approval(facts.rules, has_owners=any(facts.owners.values()))
