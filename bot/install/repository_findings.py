"""Judges one branch with the decisions that the bot itself would make on a merge."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.commands.model import Merge
from bot.config.merge_rules import MERGE_RULES_PATH, merge_rule_warnings, parse_merge_rules
from bot.config.model import CONFIG_PATH, Config, parse_config
from bot.config.yaml_tree import ConfigError
from bot.facts import CANDIDATE_PREFIX, Rules
from bot.gate.check_policy import for_candidate, for_pull_request
from bot.gate.checks import CheckPolicy, tally
from bot.gate.reasons import InPlace, InvalidConfig, Reason, RepositoryFault, UpdateVoidsApproval
from bot.gate.route import choose_route
from bot.gate.testing import judge_merge_groups, valid_proofs
from bot.gate.triggers import CandidateCI, Target, learned_trigger, trigger_for
from bot.gate.verdict import update_voids_approval
from bot.github.inspection import BranchSetup
from bot.install.findings import Finding, Level
from bot.install.job_findings import judge_jobs
from bot.messages.reasons import explain, names
from bot.messages.testing import cause
from bot.store.tables import Repo
from bot.workflows.model import Workflow, Workflows
from bot.workflows.parse import parse_workflows

STARTS = {
    "push": f"CI starts by a push to a branch under {CANDIDATE_PREFIX}.",
    "draft": "CI starts by a draft PR for each candidate.",
    "ready": "CI starts by a PR for each candidate, ready for review since workflows skip drafts.",
}


def judge_repository(
    setup: BranchSetup, target: Target, known: Repo, now: float
) -> Iterator[Finding]:
    """Judge a branch's set-up. `known` holds what the server has learnt about the repository."""
    if setup.archived:
        yield Finding("fault", "repository", "It is archived.", "Unarchive it in its settings.")
        return
    if not setup.exists:
        text = f"It has no branch {setup.branch}."
        yield Finding("fault", "repository", text, "Push that branch, or name one with --branch.")
        return
    try:
        config = parse_config(setup.config)
    except ConfigError as error:
        yield _worded("fault", "config", InvalidConfig(CONFIG_PATH, tuple(error.problems)))
        return
    state = "is absent, so the defaults hold" if setup.config is None else "is valid"
    yield Finding("ok", "config", f"{CONFIG_PATH} {state}.")
    if not config.queue.enabled:
        yield _worded("warning", "config", RepositoryFault("merging is off"))
        return

    if setup.merge_rules is not None:
        yield from _judge_merge_rules(setup.merge_rules)
    route, obstacles = choose_route(config, setup.rules, setup.methods)
    yield from (_worded("fault", "landing", obstacle) for obstacle in obstacles)
    if not obstacles:
        way = "by one push" if route.land == "push" else "through the merge API"
        text = f"PRs land on {setup.branch} {way}, with the method {route.method}."
        yield Finding("ok", "landing", text)
    yield _judge_checks(config, setup)
    workflows = parse_workflows(setup.workflows)
    for reason in judge_merge_groups(workflows, target, config):
        yield _worded("fault", "workflows", reason)
    if route.update_first and update_voids_approval(
        setup.rules, has_owners=setup.rules.code_owners
    ):
        text = f"Every PR that is behind is refused: {_words(UpdateVoidsApproval(setup.branch))}"
        yield Finding("fault", "landing", text)
    elif route.update_first:
        text = "The rules want each PR up to date, so PRs are updated and tested one at a time."
        fix = "Turn off the up-to-date rule, which the queue makes needless."
        yield Finding("warning", "trigger", text, fix)
    elif config.queue.verify == "pr":
        yield Finding("ok", "trigger", "PRs land on their own checks, with no candidate.")
    elif setup.rules.signatures_bind_app and "required_signatures" in setup.candidate_rules:
        text = f"PRs are tested in place, one at a time: {cause(InPlace('unsigned', ()))}."
        yield Finding("warning", "trigger", text, f"Exclude `{CANDIDATE_PREFIX}*` from that rule.")
    else:
        yield from _judge_candidate_rules(setup.candidate_rules)
        yield from _judge_candidates(
            config, setup, CandidateCI(workflows, target, None), known, now
        )


def candidate_policy(config: Config, rules: Rules, workflows: Workflows) -> CheckPolicy:
    """What is asked of a candidate whatever its PRs have run."""
    own = for_pull_request(config, rules, Merge(), unstable=config.failures.unstable)
    return for_candidate(config, own, tally((), own), workflows)


def _worded(level: Level, check: str, reason: Reason) -> Finding:
    return Finding(level, check, _words(reason))


def _words(reason: Reason) -> str:
    """The bot's own wording, which holds the way forward too."""
    return re.sub(r"\*\*(\w[^*]*)\*\*", r"\1", explain(reason, "merge"))


def _judge_merge_rules(data: bytes) -> Iterator[Finding]:
    try:
        doubts = merge_rule_warnings(parse_merge_rules(data))
    except ConfigError as error:
        yield _worded("fault", "config", InvalidConfig(MERGE_RULES_PATH, tuple(error.problems)))
        return
    yield Finding("ok", "config", f"{MERGE_RULES_PATH} is valid.")
    for doubt in doubts:
        yield Finding(
            "warning", "config", f"{MERGE_RULES_PATH}: {doubt}.", "Change that, unless you mean it."
        )


def _judge_checks(config: Config, setup: BranchSetup) -> Finding:
    policy = for_pull_request(config, setup.rules, Merge())
    if not policy.quiet:
        required = dict.fromkeys(wanted.name for wanted in policy.wanted)
        return Finding("ok", "checks", f"Required: {names(required)}.")
    return Finding(
        "warning",
        "checks",
        "No CI check is required, so a merge needs one success and then a quiet minute.",
        f"Name the checks under `checks.required` in {CONFIG_PATH}, or in the branch's rules.",
    )


def _judge_candidate_rules(kinds: Sequence[str]) -> Iterator[Finding]:
    if binding := [kind for kind in kinds if kind != "non_fast_forward"]:
        yield Finding(
            "fault" if "creation" in binding else "warning",
            "candidates",
            f"Rules bind the App on the branches that it must create and delete: {names(binding)}.",
            f"Exclude `{CANDIDATE_PREFIX}*` from those rulesets, or let the App bypass them.",
        )


def _judge_candidates(
    config: Config, setup: BranchSetup, ci: CandidateCI, known: Repo, now: float
) -> Iterator[Finding]:
    for path, problem in ci.workflows.unreadable.items():
        fix = "Mend it. If GitHub finds it invalid too, it fails on each PR and nothing merges."
        yield Finding("warning", "workflows", f"{path} cannot be read: {problem}.", fix)
    policy = candidate_policy(config, setup.rules, ci.workflows)
    learned = learned_trigger(known.learned_trigger, known.ready_needed_at, now)
    needed, trigger = (
        trigger_for(it, ci, policy, learned) for it in ("auto", config.queue.trigger)
    )
    if trigger == "push" != needed:
        text = "`queue.trigger` is `push`, but some workflows that test PRs need a PR to start."
        yield Finding("warning", "trigger", text, f"Set `queue.trigger: auto` in {CONFIG_PATH}.")
    filtered = trigger != trigger_for(config.queue.trigger, replace(ci, files=()), policy, learned)
    unless = " A pushed branch serves where path filters leave those workflows out." * filtered
    yield Finding("ok", "trigger", STARTS[trigger] + unless)
    proofs = valid_proofs(known.proofs or {}, ci.workflows, now)
    yield from judge_jobs(ci, config, policy, trigger, proofs)
    if config.queue.slots != 1:
        starts = ci.forecast(trigger).starts
        for workflow in ci.workflows.readable:
            events = {event.name for flow, event in starts if flow is workflow}
            yield from _judge_concurrency(workflow, events & {"push", "pull_request"})


def _judge_concurrency(workflow: Workflow, events: set[str]) -> Iterator[Finding]:
    if groups := workflow.shared_groups(events):
        yield Finding(
            "warning",
            "concurrency",
            f"In {workflow.path}, candidates share the group {names(groups)}, "
            "so their runs cancel each other.",
            "Add `${{ github.ref }}` to the group, or set `queue.slots: 1`.",
        )
