"""A project's merge policy in words: refusals, holds and excused failures."""

from __future__ import annotations

import json
from collections.abc import Sequence

from bot.config.merge_rules import MERGE_RULES_PATH
from bot.gate import reasons as why
from bot.gate.failures import Excuse
from bot.gate.reasons import Reason
from bot.messages.text import code, link, listed

MAX_NAMES = 5
MAX_RULES = 10
RULES = f"`{MERGE_RULES_PATH}`"


def explain_policy(reason: Reason, command: str) -> str | None:
    again = f"then comment `{command}` again" if command else "then try again"
    match reason:
        case why.NoRuleCovers(None):
            return f"{RULES} has no rules, so nothing can be merged. Add one, or delete the file."
        case why.NoRuleCovers(str(closest), uncovered, approvers):
            who = f" ({_any_of(approvers)} can approve)" if approvers else ""
            return (
                f"No single rule in {RULES} covers all the changed files. The closest is "
                f"{code(closest)}{who}, which leaves out {listed(map(code, uncovered), MAX_NAMES)}"
                ". Move those to another PR, or have a rule cover them."
            )
        case why.RuleUnapproved(rules, approved_by):
            ways = [f"{_any_of(names)} (rule {code(rule)})" for rule, names in rules[:MAX_RULES]]
            so_far = f" The approval of {listed(map(code, approved_by))} does not meet a rule."
            return (
                f"{RULES} asks for an approval from {'; or '.join(ways)}."
                f"{so_far if approved_by else ''} Get one, {again}."
            )
        case why.LabelMissing(patterns):
            return f"This PR needs a label that fits {_any_of(patterns)}. Add one, {again}."
        case why.LabelUnchosen(labels):
            handle = command.partition(" ")[0]
            confirm = f"{handle} label {json.dumps(labels[0], ensure_ascii=False)}"
            return (
                f"The label {_any_of(labels)} counts only if a writer chose it, and none has. "
                f"A writer can comment {code(confirm)}, {again}."
            )
        case why.LabelsForbidden(labels):
            return f"A PR labelled {_any_of(labels)} cannot be merged. Take that off, {again}."
        case why.InternalReviewPending(revision, check):
            return (
                f"This PR is linked to the internal review {code(revision)}, and {code(check)} has "
                "not succeeded. Bring the two in step, or land the change from there."
            )
        case why.MergeBlocked():
            return blocked_by(reason)
    return None


def blocked_by(block: why.MergeBlocked) -> str:
    issue = link(f"#{block.number} {block.title}", block.url)
    return f"Merges are blocked by {issue}. The queue goes on when that issue is closed."


def grounds(excuse: Excuse) -> str:
    if excuse.on_base:
        return f" (fails in the same way {link('on the base', excuse.on_base.url)})"
    return f" (by the label {code(excuse.label)})" if excuse.label else ""


def landed_outside(commit: str, url: str, branch: str) -> str:
    return f"This change landed on {code(branch)} as {link(commit[:7], url)}, so the PR is closed."


def _any_of(names: Sequence[str]) -> str:
    return listed(map(code, names), MAX_NAMES, "or")
