"""A repository's workflows and their jobs, and which job a check comes from."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from bot.facts import Check
from bot.patterns import matches_name
from bot.workflows.expressions import Condition

# `pr` judges only the pull request; `summary` only passes on the results of the jobs it needs.
Role = Literal["code", "pr", "summary"]
Effect = Literal["deploys", "rents machines", "uses special runners", "closes PRs", "merges PRs"]

# Values from `needs`, `inputs` and `env` cannot be known here, and get the benefit of the doubt.
_OF_THE_RUN = (
    r"github\.(?:ref|ref_name|workflow_ref|sha|run_id|run_number)\b|\b(?:needs|inputs|env)\."
)
_DIFFERS = {
    "push": re.compile(rf"{_OF_THE_RUN}|github\.event\.(?:ref|after|head_commit\.id)\b"),
    "pull_request": re.compile(
        rf"{_OF_THE_RUN}|github\.head_ref|github\.event\.(?:number|pull_request\.(?!base|user))"
    ),
}


@dataclass(frozen=True)
class Trigger:
    """One event under `on`, with its filters."""

    types: tuple[str, ...]
    branches: tuple[str, ...] | None
    ignored_branches: tuple[str, ...]
    paths: tuple[str, ...] | None
    ignored_paths: tuple[str, ...]


@dataclass(frozen=True)
class Signs:
    """What a job's own text shows."""

    gets_code: bool = False  # it fetches code or results, or has steps that cannot be seen
    gets_pr_code: bool = False  # the same, where a plain checkout gives the base branch
    reaches_out: bool = False  # it names a commit or calls a service, which may test the code
    reads_words: bool = False  # the PR's title, text, labels or author
    reads_pr: bool = False  # anything in which a candidate may differ from its PR
    names_words: bool = False  # each of its actions has an input named after one of those
    runs_unseen: bool = False  # an action that is handed none of those may fetch the code itself
    relays: bool = False  # it reads other jobs' results, or does nothing
    logs_its_commit: bool = False  # a checkout step's output shows which commit it tests
    calls_unseen: bool = False  # a workflow that cannot be read, as in another repository
    effects: frozenset[Effect] = frozenset()


@dataclass(eq=False)
class Node:
    """One entry under `jobs`: a job, or a call of a workflow whose entries it holds."""

    condition: Condition
    needs: Mapping[str, Node]
    caller: Node | None
    inputs: Mapping[str, str | bool] = field(default_factory=dict)  # that a call hands on
    outputs: Mapping[str, str] = field(default_factory=dict)
    jobs: list[Job] = field(default_factory=list)


@dataclass(eq=False)
class Job:
    """One job, or one job of a called workflow. A matrix is one job."""

    id: str
    workflow: str
    name: str  # as a pattern for the names of its checks
    matrix: bool
    node: Node
    conditions: tuple[Condition, ...]  # its callers', then its own
    step_conditions: tuple[Condition, ...]
    needs: tuple[Job, ...]
    signs: Signs
    role: Role = "code"
    reads_pr: bool = False  # so that its failure on a candidate may not be the code's

    @property
    def label(self) -> str:
        return f"{self.workflow} / {self.name}"

    def reports_as(self, name: str) -> bool:
        if self.matrix and matches_name(f"{self.name} (*", name):  # a long name is cut short
            return True
        return matches_name(self.name, name)

    def is_named(self, patterns: Iterable[str]) -> bool:
        """Whether a pattern fits the job, as `checks` in the config names jobs."""
        names = [self.name, self.label]
        names += [f"{name} (*)" for name in names if self.matrix]
        return any(matches_name(pattern, name) for pattern in patterns for name in names)


@dataclass(frozen=True, eq=False)
class Workflow:
    path: str
    name: str
    digest: str  # of its file and those that it calls
    triggers: Mapping[str, Trigger]
    jobs: tuple[Job, ...]  # each after those that it needs
    nodes: tuple[Node, ...]  # likewise, and after its caller
    cancel_groups: tuple[str, ...]  # concurrency groups in which one run can cancel another

    def shared_groups(self, events: Collection[str]) -> list[str]:
        """The concurrency groups that all candidates share, if each starts these events."""
        return [
            group
            for group in self.cancel_groups
            if not all(_DIFFERS[it].search(group.lower().partition("${{")[2]) for it in events)
        ]


@dataclass(frozen=True, eq=False)
class Workflows:
    """The workflows of one commit."""

    readable: tuple[Workflow, ...] = ()
    unreadable: Mapping[str, str] = field(default_factory=dict)  # by path, the cause
    _found: dict[tuple[str, str], list[Job]] = field(default_factory=dict, repr=False)

    @cached_property
    def jobs(self) -> tuple[Job, ...]:
        return tuple(job for workflow in self.readable for job in workflow.jobs)

    @cached_property
    def by_name(self) -> Mapping[str, list[Workflow]]:
        named = defaultdict(list)
        for workflow in self.readable:
            named[workflow.name].append(workflow)
        return dict(named)

    def jobs_of(self, check: Check) -> list[Job]:
        """The jobs that may have reported the check, or all of a workflow run's."""
        flows = self.by_name.get(check.workflow, [])
        if check.kind == "workflow" or not flows:
            return [job for flow in flows for job in flow.jobs]
        key = check.workflow, check.name
        if key not in self._found:
            fitting = [job for flow in flows for job in flow.jobs if job.reports_as(check.name)]
            # An exact name beats a pattern.
            self._found[key] = [job for job in fitting if "*" not in job.name] or fitting
        return self._found[key]

    def role_of(self, check: Check) -> Role:
        """The role that all the check's possible jobs share, or else `code`."""
        roles = {job.role for job in self.jobs_of(check)}
        return roles.pop() if len(roles) == 1 else "code"

    def digest_of(self, workflow: str) -> str:
        return "".join(flow.digest for flow in self.by_name.get(workflow, ()))
