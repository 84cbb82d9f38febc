"""Turns workflow files into workflows, with the jobs of those that they call."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from bot.config.yaml_tree import ConfigError, read_yaml
from bot.workflows.expressions import Condition
from bot.workflows.model import Job, Node, Trigger, Workflow, Workflows
from bot.workflows.roles import assign_roles
from bot.workflows.signs import Document, mapping, signs_of, steps_of, texts

MAX_CALL_DEPTH = 10  # GitHub's own limit
MAX_JOBS = 500  # of one workflow with all that it calls; one with more counts as unreadable
MAX_TEXT = 4_000_000  # characters of all jobs, each with its workflow's `env`, as often as called

_DEFAULT_TYPES = ("opened", "synchronize", "reopened")
_EXPRESSION = re.compile(r"\$\{\{.*?(?:\}\}|$)", re.DOTALL)


@dataclass(frozen=True)
class _Caller:
    """What the jobs of a called workflow inherit."""

    id: str
    node: Node | None = None
    name: str = ""
    conditions: tuple[Condition, ...] = ()
    needs: tuple[Job, ...] = ()
    inputs: tuple[Any, ...] = ()


class _Reader:
    """Reads one workflow after another, within one budget for them all."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self.documents: dict[str, Document] = {}
        self.problems: dict[str, str] = {}
        for path, data in files.items():
            try:
                self.documents[path] = _document(data)
            except ConfigError as error:
                self.problems[path] = error.problems[0]
        self._text_left = MAX_TEXT

    def workflow(self, path: str) -> Workflow:
        document = self.documents[path]
        events = mapping(document["on"]) or dict.fromkeys(texts(document["on"]))
        triggers = {event: _trigger(mapping(filters)) for event, filters in events.items()}
        self._name = _name(document, path)
        self._paths, self._nodes = list[str](), list[Node]()
        jobs = []
        if triggers.keys() != {"workflow_call"}:  # those jobs report under their caller's name
            jobs = self._jobs(path, _Caller(path.rpartition("/")[2]))
        assign_roles(jobs, triggers)
        content = b"\0".join(self._files[each] for each in dict.fromkeys(self._paths))
        digest = hashlib.sha256(content).hexdigest()[:16]
        groups = tuple(_cancel_groups(document))
        return Workflow(path, self._name, digest, triggers, tuple(jobs), tuple(self._nodes), groups)

    def _jobs(self, path: str, caller: _Caller) -> list[Job]:
        self._paths.append(path)
        document, nodes = self.documents[path], dict[str, Node]()
        given = {key: mapping(job) for key, job in document["jobs"].items()}
        graph = {key: [n for n in texts(j.get("needs")) if n in given] for key, j in given.items()}
        for key in TopologicalSorter(graph).static_order():
            needs = {needed.lower(): nodes[needed] for needed in graph[key]}
            node = nodes[key] = Node(_condition(given[key]), needs, caller.node)
            self._nodes.append(node)
            self._text_left -= len(str([given[key], document.get("env"), caller.inputs]))
            too_deep = len(caller.conditions) > MAX_CALL_DEPTH
            if too_deep or len(self._nodes) > MAX_JOBS or self._text_left < 0:
                raise ConfigError(["it has too many jobs, calls or steps"])
            node.jobs = self._expand(key, given[key], node, document, caller)
        return [job for node in nodes.values() for job in node.jobs]

    def _expand(
        self, key: str, job: Document, node: Node, document: Document, caller: _Caller
    ) -> list[Job]:
        job_id = f"{caller.id}/{key}"
        name = caller.name + _EXPRESSION.sub("*", _name(job, key))
        matrix = "matrix" in mapping(job.get("strategy"))
        conditions = (*caller.conditions, node.condition)
        needs = tuple(job for need in node.needs.values() for job in need.jobs) or caller.needs
        called = re.sub(r"^[.$]/", "", "".join(texts(job.get("uses"))))
        if called in self.documents:
            node.inputs = _inputs(self.documents[called], mapping(job.get("with")))
            prefix, inputs = f"{name}{'*' * matrix} / ", (*caller.inputs, job.get("with"))
            return self._jobs(called, _Caller(job_id, node, prefix, conditions, needs, inputs))
        node.outputs = _templates(mapping(job.get("outputs")))
        return [
            Job(
                id=job_id,
                workflow=self._name,
                name=name + "*" * bool(called),  # another repository's jobs follow its name
                matrix=matrix,
                node=node,
                conditions=conditions,
                step_conditions=tuple(_condition(step) for step in steps_of(job) if "if" in step),
                needs=needs,
                signs=signs_of(job, document, caller.inputs),
            )
        ]


def parse_workflows(files: Mapping[str, bytes]) -> Workflows:
    """Parse the files of `.github/workflows`, given by path."""
    paths = sorted(path for path in files if path.endswith((".yml", ".yaml")))
    reader, workflows = _Reader({path: files[path] for path in paths}), []
    for path in reader.documents:
        try:
            workflows.append(reader.workflow(path))
        except ConfigError as error:
            reader.problems[path] = error.problems[0]
        except CycleError:
            reader.problems[path] = "its jobs need each other in a circle"
    return Workflows(tuple(workflows), reader.problems)


def _document(data: bytes) -> Document:
    document = mapping(read_yaml(data).value)
    if not document.get("on") or not mapping(document.get("jobs")):
        raise ConfigError(["it needs `on` and `jobs`"])
    return document


def _cancel_groups(document: Document) -> Iterator[str]:
    # A job with a condition may be one that candidates skip, such as a deployment.
    jobs = [job for job in map(mapping, document["jobs"].values()) if "if" not in job]
    for holder in document, *jobs:
        given = holder.get("concurrency")
        setting = mapping(given) or {"group": given}
        if isinstance(group := setting.get("group"), str) and setting.get("queue") != "max":
            yield group


def _inputs(called: Document, given: Document) -> dict[str, str | bool]:
    declared = mapping(mapping(mapping(called["on"]).get("workflow_call")).get("inputs"))
    inputs: dict[str, str | bool] = {}
    for name, details in declared.items():
        value = "".join(texts(given.get(name, mapping(details).get("default"))))
        kind, is_plain = mapping(details).get("type"), "${{" not in value
        if kind == "boolean" and is_plain:
            inputs[name.lower()] = value.lower() == "true"
        elif kind != "number":
            inputs[name.lower()] = value
    return inputs


def _templates(given: Document) -> dict[str, str]:
    return {name.lower(): value for name, value in given.items() if isinstance(value, str)}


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
