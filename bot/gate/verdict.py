"""The gate: may this pull request land, for this person, now?"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from bot.commands.model import Merge
from bot.config.model import Config
from bot.facts import CANDIDATE_PREFIX, OWN_CHECK, Access, Check, PullRequest, Rules, User
from bot.gate import check_policy
from bot.gate.checks import QUIET_SECONDS, CheckPolicy, Tally, tally
from bot.gate.merge_groups import judge_merge_groups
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
    TooFewApprovals,
    UpdateVoidsApproval,
)
from bot.gate.reviews import Membership, judge_reviews, standing, stands_for
from bot.gate.route import Route, choose_route, missing_permissions
from bot.gate.signatures import judge_signatures
from bot.gate.sources import unproven_sources
from bot.gate.stacks import Ghstack
from bot.gate.testing import (
    PullCI,
    choose_testing,
    own_policy,
    own_results,
    words_steer,
)

LABEL_PATIENCE = 300  # seconds
UNAPPROVED = (TooFewApprovals, OwnersMissing, LastPushUnapproved, GitHubWantsReview)


@dataclass(frozen=True, slots=True)
class Case:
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
    holds_trunk: bool
    policy: Policy
    ci: PullCI
    unstable: tuple[str, ...]
    labelled_at: float | None  # when labels that start more CI were added
    excused: frozenset[Check] = frozenset()  # failures that evidence shows to be none of the PR's
    own_pr: bool = False  # the App opened it
    unsigned: tuple[str, ...] = ()  # its commits, where they need signatures and lack them


class Terms(Struct, frozen=True):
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

    @property
    def updates_first(self) -> bool:
        return self.route.update_first or self.in_place is not None


@dataclass(frozen=True, slots=True)
class Verdict:
    refusals: tuple[Reason, ...] = ()
    waits: tuple[Reason, ...] = ()
    look_at: float | None = None  # when time alone could change the verdict
    terms: Terms | None = None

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


def judge(case: Case) -> Verdict:
    pr, config, rules = case.pr, case.config, case.rules
    if pr.merge_queue and pr.base == case.trunk:  # classic protection does not say so
        rules = replace(rules, merge_queue=True)
    route, refusals = choose_route(
        config, rules, pr.allowed_methods, case.ghstack, own_pr=case.own_pr
    )
    refusals += judge_signatures(
        pr, rules, route.method, case.commander, case.unsigned, own_pr=case.own_pr
    )
    refusals += missing_permissions(case.app_permissions, case.files)
    if not (case.options.force and case.access == "admin" and not rules.checks_bind_app):
        refusals += unproven_sources(pr.checks, rules)
    refusals += _rights(case) + _mergeability(case)
    reviews = judge_reviews(
        pr, rules, case.owners, case.memberships, case.last_push_approved, case.trunk
    )
    awaited = [
        reason for reason in reviews if case.awaits_reviews and isinstance(reason, UNAPPROVED)
    ]
    refusals += [reason for reason in reviews if reason not in awaited]

    asked = check_policy.for_pull_request(config, rules, case.options, case.policy, case.unstable)
    asked = replace(asked, excused=check_policy.excusable(pr, case.ignored, rules))
    if case.options.force:
        asked = check_policy.forced(asked, rules, case.policy, case.access)
    else:
        asked = own_policy(asked, case.ci, pr)
        refusals += judge_merge_groups(case.ci.alone.workflows, case.ci.alone.target, config)
    own = (
        check_policy.with_excuses(asked, tally(pr.checks, asked).failed, case.excused)
        if case.excused
        else asked
    )
    if case.awaits_reviews and not case.options.force:
        own = check_policy.left_to_candidate(config, rules, own)
    results = tally(pr.checks, own)
    if not case.options.force:
        results = own_results(results, case.ci, pr, asked)
    checks = judge_checks(results, config, case.checks_since, case.now)
    checks = _more_ci(case) if checks.ready else checks

    # What evidence excused on the PR is judged anew on the candidate.
    direct = pr.base == case.trunk and not case.ghstack
    testing = choose_testing(case.ci, config, pr, asked, results, direct=direct)
    in_place = None if case.options.force else testing.in_place
    if in_place and (results.skipped or (testing.needs_a_person and not case.holds_trunk)):
        skipped = tuple(check.label for check in results.skipped) or in_place.jobs
        refusals.append(CannotTestInPlace(case.trunk, InPlace("skips", skipped), "actor"))
    else:
        refusals += _updating(case, route, in_place)
    terms = Terms(
        route,
        own,
        testing.candidate,
        own_checks_suffice=testing.own_checks_suffice,
        in_place=in_place,
        alone=words_steer(case.ci.alone, pr),
        needs_a_person=testing.needs_a_person,
        labels=case.ci.alone.labels.all,
        update_voids_approval=_update_voids_approval(case),
        merge_rule=case.policy.rule,
        own_check_required=any(check.name == OWN_CHECK for check in rules.checks),
    )
    return Verdict(
        (*refusals, *case.policy.refusals, *checks.refusals),
        (*awaited, *case.policy.waits, *checks.waits),
        checks.look_at,
        terms,
    )


def judge_checks(results: Tally, config: Config, since: float, now: float) -> Verdict:
    if results.failed:
        return Verdict(refusals=(ChecksFailed(results.failed),))
    if results.green(now):
        return Verdict()
    if results.complete:
        return Verdict(waits=(QuietMinute(results.settles_at),), look_at=results.settles_at)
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
    return Verdict(waits=tuple(waits), look_at=deadline)


def checks_deadline(results: Tally, config: Config, since: float) -> float:
    start, finish = config.checks.start_timeout, config.checks.finish_timeout
    return results.deadline(since, start.total_seconds(), finish.total_seconds())


def timed_out(results: Tally, *, on_candidate: bool = False) -> ChecksTimedOut:
    pending = tuple(check.label for check in results.pending)
    seen = tuple(check.label for check in results.seen)
    return ChecksTimedOut(results.missing, pending, seen, on_candidate)


def _more_ci(case: Case) -> Verdict:
    """Nothing says how much CI a label starts, or whether it starts any."""
    if case.labelled_at is None or case.options.force:
        return Verdict()
    present = {label.lower() for label in case.pr.labels}
    if any(label.lower() not in present for label in case.config.labels.add_on_merge):
        again = case.now + QUIET_SECONDS  # GitHub has not taken the labels yet
        return Verdict(waits=(LabelsAdded(again),), look_at=again)
    begun = any(c.started_at >= int(case.labelled_at) and not c.is_own for c in case.pr.checks)
    until = case.labelled_at + (QUIET_SECONDS if begun else LABEL_PATIENCE)
    return Verdict() if case.now >= until else Verdict(waits=(LabelsAdded(until),), look_at=until)


def _rights(case: Case) -> list[Reason]:
    user, pushers = case.commander, case.rules.pushers
    if denied := judge_rights(user, case.access, case.pr, case.config, case.options):
        return denied
    if case.access == "none" and not standing(case.pr, "APPROVED"):
        return [HeadNotApproved(case.pr.head)]
    if pushers is None or case.access == "admin" or user.id in pushers.user_ids:
        return []
    in_team = any(stands_for(team, user, case.memberships) for team in pushers.teams)
    return [] if in_team else [NotAmongPushers(user.login)]


def _mergeability(case: Case) -> list[Reason]:
    reasons: list[Reason] = [Draft()] if case.pr.draft else []
    if case.conflicts is not None:
        reasons.append(Conflicts(case.trunk, case.conflicts, case.pr))
    elif case.is_empty:
        reasons.append(NothingToMerge(case.trunk))
    return reasons


def _updating(case: Case, route: Route, in_place: InPlace | None) -> list[Reason]:
    if in_place and case.ghstack:
        return [CannotTestInPlace(case.trunk, in_place, "ghstack")]
    if (route.update_first or in_place) and not case.holds_trunk and _update_voids_approval(case):
        return [voided_approval(case.trunk, route, in_place)]
    return []


def voided_approval(trunk: str, route: Route, in_place: InPlace | None) -> Reason:
    if in_place and not route.update_first:
        return CannotTestInPlace(trunk, in_place, "approval")
    return UpdateVoidsApproval(trunk)


def update_voids_approval(rules: Rules, *, has_owners: bool) -> bool:
    return rules.last_push_approval or (rules.dismiss_stale and (rules.approvals > 0 or has_owners))


def _update_voids_approval(case: Case) -> bool:
    return update_voids_approval(case.rules, has_owners=any(case.owners.values()))
