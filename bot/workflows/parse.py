"""Turns workflow files into workflows, with the jobs of those that they call."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from bot.config.yaml_tree import ConfigError, read_yaml
from bot.workflows.expressions import Condition
from bot.workflows.model import Job, Trigger, Workflow, Workflows
from bot.workflows.roles import assign_roles
from bot.workflows.signs import Document, mapping, signs_of, steps_of, texts

MAX_CALL_DEPTH = 10  # GitHub's own limit
MAX_JOBS = 500  # of one workflow with all that it calls; one with more counts as unreadable

_DEFAULT_TYPES = ("opened", "synchronize", "reopened")
_EXPRESSION = re.compile(r"\$\{\{.*?(?:\}\}|$)", re.DOTALL)


class _Unreadable(Exception):
    pass


@dataclass(frozen=True)
class _Caller:
    """What the jobs of a called workflow inherit."""

    id: str
    name: str = ""
    conditions: tuple[Condition, ...] = ()
    needs: tuple[Job, ...] = ()
    inputs: tuple[Any, ...] = ()


@dataclass
class _Flattening:
    documents: Mapping[str, Document]
    workflow: str
    paths: list[str] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)

    def add(self, path: str, caller: _Caller) -> list[Job]:
        """Add the jobs of one file, and give them."""
        self.paths.append(path)
        document, added = self.documents[path], dict[str, list[Job]]()
        given = {key: mapping(job) for key, job in document["jobs"].items()}
        graph = {key: [n for n in texts(j.get("needs")) if n in given] for key, j in given.items()}
        for key in TopologicalSorter(graph).static_order():
            needs = tuple(job for needed in graph[key] for job in added[needed])
            added[key] = self._add_job(key, given[key], document, caller, needs)
        return [job for jobs in added.values() for job in jobs]

    def _add_job(
        self, key: str, job: Document, document: Document, caller: _Caller, needs: tuple[Job, ...]
    ) -> list[Job]:
        if len(self.jobs) >= MAX_JOBS or len(caller.conditions) > MAX_CALL_DEPTH:
            raise _Unreadable
        job_id = f"{caller.id}/{key}"
        name = caller.name + _EXPRESSION.sub("*", _name(job, key))
        matrix = "matrix" in mapping(job.get("strategy"))
        conditions = (*caller.conditions, _condition(job))
        needs = needs or caller.needs
        called = re.sub(r"^[.$]/", "", "".join(texts(job.get("uses"))))
        if called in self.documents:
            prefix = f"{name}{'*' * matrix} / "
            inputs = (*caller.inputs, job.get("with"))
            return self.add(called, _Caller(job_id, prefix, conditions, needs, inputs))
        added = Job(
            id=job_id,
            workflow=self.workflow,
            name=name + "*" * bool(called),  # another repository's jobs follow its name
            matrix=matrix,
            conditions=conditions,
            step_conditions=tuple(_condition(step) for step in steps_of(job) if "if" in step),
            needs=needs,
            signs=signs_of(job, document, caller.inputs),
        )
        self.jobs.append(added)
        return [added]


def parse_workflows(files: Mapping[str, bytes]) -> Workflows:
    """`files` maps the paths in `.github/workflows` to their content."""
    paths = sorted(path for path in files if path.endswith((".yml", ".yaml")))
    documents = {path: found for path in paths if (found := _document(files[path]))}
    workflows = {}
    for path in documents:
        try:
            workflows[path] = _workflow(path, documents, files)
        except (_Unreadable, CycleError):
            continue
    return Workflows(tuple(workflows.values()), tuple(p for p in paths if p not in workflows))


def _document(data: bytes) -> Document | None:
    try:
        document = mapping(read_yaml(data).value)
    except ConfigError:
        return None
    return document if document.get("on") and mapping(document.get("jobs")) else None


def _workflow(path: str, documents: Mapping[str, Document], files: Mapping[str, bytes]) -> Workflow:
    document = documents[path]
    events = mapping(document["on"]) or dict.fromkeys(texts(document["on"]))
    triggers = {event: _trigger(mapping(filters)) for event, filters in events.items()}
    flat = _Flattening(documents, _name(document, path))
    if triggers.keys() != {"workflow_call"}:  # those jobs report under their caller's name
        flat.add(path, _Caller(path.rpartition("/")[2]))
    assign_roles(flat.jobs, triggers)
    content = b"\0".join(files[each] for each in dict.fromkeys(flat.paths))
    digest = hashlib.sha256(content).hexdigest()[:16]
    return Workflow(path, flat.workflow, digest, triggers, tuple(flat.jobs))


def _trigger(filters: Document) -> Trigger:
    given = {key for key, value in filters.items() if value is not None}
    tags_only = given & {"tags", "tags-ignore"} and "branches-ignore" not in given
    return Trigger(
        types=texts(filters.get("types")) or _DEFAULT_TYPES,
        branches=texts(filters.get("branches")) if "branches" in given or tags_only else None,
        ignored_branches=texts(filters.get("branches-ignore")),
        paths=texts(filters["paths"]) if "paths" in given else None,
        ignored_paths=texts(filters.get("paths-ignore")),
    )


def _condition(job_or_step: Document) -> Condition:
    return Condition("".join(texts(job_or_step.get("if"))))


def _name(holder: Document, otherwise: str) -> str:
    return "".join(texts(holder.get("name"))).strip() or otherwise
