"""Which labels a PR's paths, branches, title and other labels call for."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce

from bot.github.issues import PullDetails
from bot.housekeeping.files import Implication
from bot.housekeeping.labeler_file import Branch, Condition, Files, Labeler, Rule, leaves
from bot.patterns import regex_finds


def matching_rules(
    labeler: Labeler, pull: PullDetails, files: Sequence[str], seen: Collection[str]
) -> list[Rule]:
    """The rules that hold, less those whose label, in lower case, has been `seen`."""
    fits, every = labeler.globs.select(files), (1 << len(files)) - 1

    def holds(condition: Condition) -> bool:
        if isinstance(condition, Branch):
            return regex_finds(
                condition.regex, pull.head_branch if condition.is_head else pull.base
            )
        if isinstance(condition, Files):
            masks = [fits[glob] for glob in condition.globs]
            if condition.all_globs and masks:
                masks = [reduce(operator.and_, masks)]
            return any(mask == every if condition.all_files else True for mask in masks if mask)
        combine = all if condition.needs_all and condition.parts else any
        return combine(map(holds, condition.parts))

    rules = [
        rule
        for rule in labeler.rules
        if rule.label.lower() not in seen
        and rule.draft in (None, pull.draft)
        and holds(rule.condition)
    ]
    by_name = [rule for rule in rules if not _reads_files(rule)]
    limits = (labeler.max_files, len(files)), (labeler.max_labels, len(rules) - len(by_name))
    return by_name if any(limit is not None and count > limit for limit, count in limits) else rules


def reads_head_branch(rule: Rule) -> bool:
    return any(isinstance(leaf, Branch) and leaf.is_head for leaf in leaves(rule.condition))


def outdated_labels(labeler: Labeler, *, draft: bool) -> set[str]:
    """In lower case, the labels that are only for drafts, or only for PRs that are not."""
    return {rule.label.lower() for rule in labeler.rules if rule.draft == (not draft)}


def title_labels(rules: Mapping[str, Sequence[str]], title: str) -> list[str]:
    return [
        label
        for label, regexes in rules.items()
        if any(regex_finds(regex, title) for regex in regexes)
    ]


def implied_labels(
    rules: Sequence[Implication], labels: Iterable[str], barred: Collection[str]
) -> list[str]:
    """All that follows from `labels`. A `barred` one is not added, and leads to nothing."""
    waiting: dict[str, list[Implication]] = defaultdict(list)
    for rule in rules:
        for label in (*rule.any, *rule.all):
            waiting[label.lower()].append(rule)
    pending = [label.lower() for label in labels]
    present, added = set(pending), []
    for label in pending:
        for rule in waiting[label]:
            if any(each.lower() in present for each in rule.any) or (
                rule.all and all(each.lower() in present for each in rule.all)
            ):
                for then in rule.then:
                    if then.lower() not in present and then.lower() not in barred:
                        present.add(then.lower())
                        pending.append(then.lower())
                        added.append(then)
    return added


def _reads_files(rule: Rule) -> bool:
    return any(isinstance(leaf, Files) for leaf in leaves(rule.condition))
