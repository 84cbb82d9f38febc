"""Judges one branch with the decisions that the bot itself would make on a merge."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bot.commands.model import Merge
from bot.config.load import ConfigError, parse_config
from bot.config.merge_rules import MERGE_RULES_PATH, merge_rule_warnings, parse_merge_rules
from bot.config.model import CONFIG_PATH, Config
from bot.facts import CANDIDATE_PREFIX
from bot.gate.check_policy import for_pull_request
from bot.gate.reasons import InvalidConfig, Reason, RepositoryFault
from bot.gate.route import choose_route
from bot.gate.triggers import trigger_for
from bot.gate.workflows import Workflow, parse_workflows
from bot.github.inspection import SAMPLE_CANDIDATE, Layout
from bot.install.concurrency import shared_groups
from bot.install.findings import Finding, Level
from bot.messages.reasons import explain, names

STARTS = {
    "push": f"CI starts by a push to a branch under {CANDIDATE_PREFIX}.",
    "draft": "CI starts by a draft PR for each candidate.",
    "ready": "CI starts by a PR for each candidate, ready for review since workflows skip drafts.",
}


def judge_repository(layout: Layout) -> Iterator[Finding]:
    if layout.archived:
        yield Finding("fault", "repository", "It is archived.", "Unarchive it in its settings.")
        return
    if not layout.exists:
        text = f"It has no branch {layout.branch}."
        yield Finding("fault", "repository", text, "Push that branch, or name one with --branch.")
        return
    try:
        config = parse_config(layout.config)
    except ConfigError as error:
        yield _worded("fault", "config", InvalidConfig(CONFIG_PATH, tuple(error.problems)))
        return
    state = "is absent, so the defaults hold" if layout.config is None else "is valid"
    yield Finding("ok", "config", f"{CONFIG_PATH} {state}.")
    if not config.queue.enabled:
        yield _worded("warning", "config", RepositoryFault("merging is off"))
        return

    if layout.merge_rules is not None:
        yield from _judge_merge_rules(layout.merge_rules)
    route, obstacles = choose_route(config, layout.rules, layout.methods)
    yield from (_worded("fault", "landing", obstacle) for obstacle in obstacles)
    if not obstacles:
        way = "by one push" if route.land == "push" else "through the merge API"
        text = f"PRs land on {layout.branch} {way}, with the method {route.method}."
        yield Finding("ok", "landing", text)
    yield _judge_checks(config, layout)
    if route.update_first:
        text = "The rules want each PR up to date, so PRs are updated and tested one at a time."
        fix = "Turn off the up-to-date rule, which the queue makes needless."
        yield Finding("warning", "trigger", text, fix)
    elif config.queue.verify == "pr":
        yield Finding("ok", "trigger", "PRs land on their own checks, with no candidate.")
    else:
        yield from _judge_candidate_rules(layout.candidate_rules)
        yield from _judge_workflows(config, layout)


def _worded(level: Level, check: str, reason: Reason) -> Finding:
    """The bot's own wording, which holds the way forward too."""
    return Finding(level, check, explain(reason, "merge").replace("**", ""))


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


def _judge_checks(config: Config, layout: Layout) -> Finding:
    policy = for_pull_request(config, layout.rules, Merge())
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


def _judge_workflows(config: Config, layout: Layout) -> Iterator[Finding]:
    workflows = parse_workflows(layout.workflows)
    if unread := sorted(layout.workflows.keys() - {each.path for each in workflows}):
        text = f"Not valid as workflows, and so left out: {names(unread)}."
        yield Finding("warning", "workflows", text, "Give each valid YAML with `on` and `jobs`.")
    needed, trigger = (
        trigger_for(
            setting, workflows, trunk=layout.branch, branch=SAMPLE_CANDIDATE, needed_workflows=()
        )
        for setting in ("auto", config.queue.trigger)
    )
    if trigger == "push" != needed:
        text = "`queue.trigger` is `push`, but some workflows that test PRs need a PR to start."
        yield Finding("warning", "trigger", text, f"Set `queue.trigger: auto` in {CONFIG_PATH}.")
    yield Finding("ok", "trigger", STARTS[trigger])
    if config.queue.slots > 1:
        for workflow in workflows:
            yield from _judge_concurrency(workflow, layout, opens_pr=trigger != "push")


def _judge_concurrency(workflow: Workflow, layout: Layout, *, opens_pr: bool) -> Iterator[Finding]:
    starts = {
        "push": workflow.runs_on_push(SAMPLE_CANDIDATE),
        "pull_request": opens_pr and workflow.runs_on_pull_request(layout.branch),
    }
    events = [event for event, started in starts.items() if started]
    if groups := list(shared_groups(layout.workflows[workflow.path], events)):
        yield Finding(
            "warning",
            "concurrency",
            f"In {workflow.path}, candidates share the group {names(groups)}, "
            "so their runs cancel each other.",
            "Add `${{ github.ref }}` to the group, or set `queue.slots: 1`.",
        )
