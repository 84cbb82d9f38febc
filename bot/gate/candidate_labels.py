"""Which labels of its PRs a candidate carries, so that the same jobs run on it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec import Struct

from bot.workflows.expressions import Condition
from bot.workflows.forecast import Event
from bot.workflows.model import Job, Workflow, Workflows

MERGE_BOT_CONFIGS = (
    *(".mergify.yml", ".mergify/config.yml", ".github/mergify.yml"),
    *(".kodiak.toml", ".github/.kodiak.toml", ".bulldozer.yml"),
    *(".github/auto-merge.yml", ".aviator/config.yml"),
)
# Bots that need no file in the repository act on names like these.
_ASKS_TO_MERGE = re.compile(r"merge|\b(?:lgtm|approved|queued?|ship|shipit|land|rtm)\b")


class Labels(Struct, frozen=True):
    """A candidate's labels. `early` ones precede its commit, as not all workflows see `labeled`."""

    early: tuple[str, ...] = ()
    late: tuple[str, ...] = ()

    @property
    def all(self) -> tuple[str, ...]:
        return *self.early, *self.late


def read_by_jobs(labels: Iterable[str], workflows: Workflows) -> list[str]:
    """The labels that are named in the conditions of jobs that run on candidates."""
    return [
        label
        for label in labels
        if any(job.role != "pr" for _, job, _ in _naming(label, workflows))
    ]


def without_auto_merge(
    labels: Iterable[str], workflows: Workflows, configs: str
) -> tuple[str, ...]:
    """Drop labels that could get the candidate merged. `configs` is other bots' config text."""

    def may_merge(label: str) -> bool:
        if any("merges PRs" in job.signs.effects for _, job, _ in _naming(label, workflows)):
            return True
        return label.lower() in configs.lower() or bool(_ASKS_TO_MERGE.search(label.lower()))

    return tuple(label for label in labels if not may_merge(label))


def shared(of_each: Sequence[Collection[str]], workflows: Workflows, pull: Event) -> Labels:
    """Combine several PRs' labels. One that switches a job off counts only if all have it."""
    early, late = list[str](), list[str]()
    for label in sorted({label for labels in of_each for label in labels}):
        naming = list(_naming(label, workflows))
        waives = any(_waives(label, condition, pull) for _, _, condition in naming)
        if waives and not all(label in labels for labels in of_each):
            continue
        hears = all("labeled" in _types(flow) for flow, job, _ in naming if job.role != "pr")
        (late if hears and not waives else early).append(label)
    return Labels(tuple(early), tuple(late))


def _types(workflow: Workflow) -> set[str]:
    triggers = workflow.triggers.items()
    return {kind for event, on in triggers if event.startswith("pull_") for kind in on.types}


def _naming(label: str, workflows: Workflows) -> Iterator[tuple[Workflow, Job, Condition]]:
    label = label.lower()
    for workflow in workflows.readable:
        for job in workflow.jobs if _types(workflow) - {"closed"} else ():
            for condition in (*job.conditions, *job.step_conditions):
                if "label" in condition.source.lower() and any(
                    text == label or (len(text) > 2 and text in label) or f'"{label}"' in text
                    for text in map(str.lower, condition.strings)
                ):
                    yield workflow, job, condition


def _waives(label: str, condition: Condition, pull: Event) -> bool:
    without, labelled = (
        condition.holds(replace(pull, action="synchronize", labels=labels).context)
        for labels in ((), (label,))
    )
    return labelled is not True and without is not False
