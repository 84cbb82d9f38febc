"""Which checks count on a pull request, and which on its candidate."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from bot.commands.model import Merge
from bot.config.known_checks import CONTRIBUTOR_AGREEMENTS, PR_ONLY
from bot.config.model import Config
from bot.facts import OWN_CHECK, Access, Check, PullRequest, Rules
from bot.gate.checks import CheckPolicy, Names, Tally, Wanted, current, is_named, tally
from bot.gate.policy import Policy
from bot.gate.triggers import PULL_EVENTS, stands_for
from bot.patterns import matches_name
from bot.workflows.model import Workflows

# Other events (a review, a label on a fork) start workflows that a candidate never sees.
CANDIDATE_EVENTS = ("", "push", "pull_request")


def of_rules(rules: Rules) -> CheckPolicy:
    """What the branch itself requires, less the bot's own check."""
    required = (check for check in rules.checks if check.name != OWN_CHECK)
    return CheckPolicy(tuple(Wanted(check.name, app_id=check.app_id) for check in required))


def for_pull_request(
    config: Config,
    rules: Rules,
    options: Merge,
    policy: Policy | None = None,
    unstable: tuple[str, ...] = (),
) -> CheckPolicy:
    held = policy.held_by if policy else ()  # the policy itself waits for these
    wanted = (*_required(config, rules).wanted, *(policy.wanted if policy else ()))
    return CheckPolicy(
        wanted,
        ignored=held if options.green else (*config.checks.optional, *unstable, *held),
        most_excuses=0 if options.green or not policy else policy.most_excuses,
        quiet=not _less_pr_only(wanted, pr_only(config)),
        not_ci=pr_only(config),
    )


def open_to_excuse(
    pr: PullRequest, failed: Iterable[Check], config: Config, rules: Rules
) -> list[Check]:
    """The failures that evidence may excuse: those that no rule or setting requires."""
    firm = tally(pr.checks, _required(config, rules)).required
    return [check for check in failed if check not in firm]


def with_excuses(
    policy: CheckPolicy, failed: Iterable[Check], excused: Collection[Check]
) -> CheckPolicy:
    """Add the excuses, unless they exceed the allowance or share a name with a real failure."""
    if policy.most_excuses is not None and len(excused) > policy.most_excuses:
        return policy
    unexcused = {check.label for check in failed if check not in excused}
    labels = {check.label for check in excused} - unexcused
    return replace(policy, excused=policy.excused | labels)


def forced(usual: CheckPolicy, rules: Rules, policy: Policy, access: Access) -> CheckPolicy:
    """The policy of `merge -f`. It keeps CLAs, and required checks unless an admin bypasses."""
    binding = of_rules(rules).wanted if rules.checks_bind_app or access != "admin" else ()
    wanted = (
        *binding,
        *(replace(one, name=f"*{one.name}*", substring=False, glob=True) for one in policy.wanted),
        *(w for w in usual.wanted if any(matches_name(p, w.name) for p in CONTRIBUTOR_AGREEMENTS)),
        *(Wanted(pattern, glob=True, may_be_absent=True) for pattern in CONTRIBUTOR_AGREEMENTS),
    )
    return CheckPolicy(wanted, ignored=("*",))


def failing_now(pr: PullRequest, at: float) -> frozenset[str]:
    """What `merge -i` asks to have excused: only what its author could see failing."""
    failing = (c for c in current(pr.checks) if c.state == "failure" and c.changed_at <= at)
    return frozenset(check.label for check in failing)


def excusable(pr: PullRequest, labels: frozenset[str], rules: Rules) -> frozenset[str]:
    """The check labels that may be excused: never a CLA, or one that the branch requires."""
    binding = tally(pr.checks, of_rules(rules)).required
    firm = (c for c in pr.checks if c in binding or is_named(c, CONTRIBUTOR_AGREEMENTS))
    return labels - {check.label for check in firm} if labels else labels


def for_candidate(
    config: Config, own: CheckPolicy, results: Tally, workflows: Workflows
) -> CheckPolicy:
    """What a PR's candidate must pass, given the PR's `results` under its `own` policy."""
    exempt = pr_only(config)
    chosen = config.checks.queue
    listed = [Wanted(pattern, glob=True) for pattern in chosen] if chosen else own.wanted
    wanted = [
        one
        for one in _less_pr_only(listed, exempt)
        if not _names_only_exempt_jobs(one, exempt, workflows)
    ]
    passed = [check for check in results.passed if not is_named(check, exempt)]
    if wanted:
        names = Names(passed)
        repeated = [check for one in wanted for check in names.find(one)]
    else:
        repeated = [
            check
            for check in passed
            if check.event in CANDIDATE_EVENTS and not is_named(check, config.checks.optional)
        ]
    wanted += [
        Wanted(check.name, workflow=check.workflow, must_succeed=True, may_be_absent=bool(chosen))
        for check in repeated
    ]
    origins = [workflows.jobs_of(c) for c in results.passed if c.event in (*PULL_EVENTS, "push")]
    return replace(
        own,
        wanted=tuple(dict.fromkeys(wanted)),
        ignored=(*own.ignored, *exempt),
        quiet=not wanted,
        silent_since=None,
        ran=frozenset(job.id for jobs in origins for job in jobs),
    )


def left_to_candidate(config: Config, rules: Rules, own: CheckPolicy) -> CheckPolicy:
    """Let a revert PR go without the checks that its candidate must pass anyway."""
    if rules.checks or config.queue.verify == "pr":
        return own
    later = for_candidate(config, own, tally((), own), Workflows()).wanted
    wanted = (replace(one, may_be_absent=True) if one in later else one for one in own.wanted)
    return replace(own, wanted=tuple(wanted))


def combined(policies: Iterable[CheckPolicy]) -> CheckPolicy:
    """The strictest of several PRs' policies, for a candidate that holds them all."""
    first, *others = every = list(dict.fromkeys(policies))
    wanted = tuple(dict.fromkeys(one for policy in every for one in policy.wanted))
    allowances = (policy.most_excuses for policy in every if policy.most_excuses is not None)
    done = first.done.intersection(*(policy.done for policy in others))
    return CheckPolicy(
        wanted,
        ignored=tuple(name for name in first.ignored if all(name in p.ignored for p in others)),
        excused=first.excused.intersection(*(policy.excused for policy in others)),
        most_excuses=min(allowances, default=None),
        quiet=not wanted and not done,
        not_ci=tuple(name for name in first.not_ci if all(name in p.not_ci for p in others)),
        ran=first.ran.union(*(policy.ran for policy in others)),
        done=done,
    )


def results_on_its_base(pr: PullRequest, policy: CheckPolicy) -> Tally | None:
    """The results of the checks that are known to have run against the PR's present base."""
    if pr.proposed_elsewhere:  # its checks may have tested a merge with that other base
        return None
    retargeted_at = max((retarget.at for retarget in pr.retargets), default=0)
    return tally([check for check in pr.checks if check.started_at > retargeted_at], policy)


def pr_only(config: Config) -> tuple[str, ...]:
    return *PR_ONLY, *config.checks.pr_only, config.chores.template_check


def _names_only_exempt_jobs(wanted: Wanted, exempt: tuple[str, ...], workflows: Workflows) -> bool:
    """Whether all its jobs are exempt. A rule may say `job`, and the config `workflow / job`."""
    jobs = [job for job in workflows.jobs if stands_for(wanted, job)]
    return bool(jobs) and all(job.is_named(exempt) for job in jobs)


def _required(config: Config, rules: Rules) -> CheckPolicy:
    listed = (Wanted(pattern, glob=True) for pattern in config.checks.required)
    return CheckPolicy((*of_rules(rules).wanted, *listed))


def _less_pr_only(wanted: Iterable[Wanted], exempt: tuple[str, ...]) -> list[Wanted]:
    return [one for one in wanted if not any(matches_name(p, one.name) for p in exempt)]
