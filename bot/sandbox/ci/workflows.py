"""Reads workflow files, and decides which of them an event starts."""

import re
from collections import Counter
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

import yaml
from cachetools import LRUCache, cached

from bot.sandbox.ci import expressions, values
from bot.sandbox.ci.values import WorkflowError
from bot.sandbox.model import Json, Repo

FOLDER = ".github/workflows"
SKIP = re.compile(
    r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|^skip-checks: ?true$", re.MULTILINE
)
DEFAULT_TYPES = ["opened", "synchronize", "reopened"]
DEEPEST_CALL = 10
WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}


class _Unquoted(str):
    """A scalar that YAML 1.2 reads as a number, a boolean or null."""


class _Loader(yaml.CBaseLoader):
    """Keeps every scalar as text, the key `on` included."""

    def construct_scalar(self, node: Any) -> Any:
        typed = not node.style and (node.value in WORDS or re.fullmatch(values.NUMBER, node.value))
        return _Unquoted(node.value) if typed else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """GitHub refuses a key that is given twice, in whatever letter case."""
        keys = Counter(str(key.value).lower() for key, _ in node.value)
        if repeated := [key for key, count in keys.items() if count > 1]:
            raise yaml.YAMLError(f"`{repeated[0]}` is already defined")
        return super().construct_mapping(node, deep)


@dataclass(frozen=True)
class JobSpec:
    key: str
    name: str
    needs: list[str]
    calls: str | None  # the path of a reusable workflow in the same repository
    settings: Json
    ancestors: set[str] = field(default_factory=set)
    needed_by: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Workflow:
    path: str
    name: str
    triggers: dict[str, Json]
    jobs: dict[str, JobSpec] = field(default_factory=dict)
    order: list[str] = field(default_factory=list)  # each job after those that it needs
    settings: Json = field(default_factory=dict)
    fault: str | None = None

    def interface(self, part: str) -> Json:
        """The `inputs` or `outputs` that it declares for callers."""
        declared = self.triggers["workflow_call"].get(part) or {}
        return {name: details or {} for name, details in declared.items()}

    def starts_on(self, event: str, branch: str, paths: list[str], action: str | None) -> bool:
        if (filters := self.triggers.get(event)) is None:
            return False
        usual = [action] if event == "pull_request_review" else DEFAULT_TYPES
        if action and action not in _list(filters.get("types", usual)):
            return False
        kinds = {name.removesuffix("-ignore") for name in filters}
        if "tags" in kinds and "branches" not in kinds:
            return False
        return _passes(filters, "branches", [branch]) and _passes(filters, "paths", paths[:300])


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def matches(patterns: Any, name: str) -> bool:
    """The last pattern that fits decides, and `!` turns it round."""
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "?", "+": "+"}
    for pattern in reversed(_list(patterns)):
        parts = re.split(r"(\*\*/?|\*|(?<=[^*?+])[?+]|\[[\w-]+\])", pattern.removeprefix("!"))
        regex = (wild.get(it, it) if n % 2 else re.escape(it) for n, it in enumerate(parts))
        if re.fullmatch("".join(regex), name):
            return not pattern.startswith("!")
    return False


def _passes(filters: Json, kind: str, names: list[str]) -> bool:
    if kind in filters:
        return any(matches(filters[kind], name) for name in names)
    if ignored := filters.get(f"{kind}-ignore"):
        return not all(matches(ignored, name) for name in names)
    return True


def resolve(value: Any, names: Json) -> Any:
    """A part of a workflow file, with its scalars typed and its expressions evaluated."""
    if isinstance(value, dict):
        return {key: resolve(item, names) for key, item in value.items()}
    if isinstance(value, list):
        items = []
        for item in value:
            found = resolve(item, names)  # an expression's list is spliced in
            items += found if isinstance(item, str) and isinstance(found, list) else [found]
        return items
    if isinstance(value, _Unquoted):
        return WORDS[value] if value in WORDS else values.tidy(values.number(value))
    return expressions.expand(value, names) if isinstance(value, str) else value


def _job(key: str, job: Json) -> JobSpec:
    if not all(isinstance(job.get(it, ""), str) for it in ("name", "if", "uses")):
        raise TypeError(f"the name, if or uses of `{key}` is not text")
    if not all(isinstance(job.get(it) or {}, dict) for it in ("with", "outputs")):
        raise TypeError(f"the with or outputs of `{key}` is not a mapping")
    uses = job.get("uses", "")
    calls = uses[2:] if uses.startswith(("./", "$/")) else None
    return JobSpec(key, str(job.get("name") or key), _list(job.get("needs") or []), calls, job)


def parse(path: str, text: str) -> Workflow:
    file = yaml.load(text, _Loader)
    on = file["on"] if isinstance(file["on"], dict) else dict.fromkeys(_list(file["on"]))
    triggers = {event: filters or {} for event, filters in on.items()}
    jobs = {key: _job(key, job or {}) for key, job in file["jobs"].items()}
    order = list(TopologicalSorter({key: it.needs for key, it in jobs.items()}).static_order())
    for key in order:
        for needed in jobs[key].needs:
            jobs[key].ancestors.update(jobs[needed].ancestors, [needed])
            jobs[needed].needed_by.append(key)
    fault = None if jobs else "it has no jobs"
    return Workflow(path, str(file.get("name") or path), triggers, jobs, order, file, fault)


@cached(LRUCache(512), key=lambda repo, path, blob: (path, blob))
def _load(repo: Repo, path: str, blob: str) -> Workflow:
    try:
        return parse(path, repo.git.read(blob)[1].decode(errors="replace"))
    except (yaml.YAMLError, CycleError, KeyError, TypeError, AttributeError) as error:
        return Workflow(path, path, {"push": {}}, fault=f"it is not a workflow ({error!r})")


def read(repo: Repo, commit: str) -> dict[str, Workflow]:
    """The commit's workflows, by path."""
    folder = repo.git.entry(commit, FOLDER)
    return {
        f"{FOLDER}/{name}": _load(repo, f"{FOLDER}/{name}", blob)
        for name, (_, blob) in repo.git.tree(folder[1] if folder else None).items()
        if name.endswith((".yml", ".yaml"))
    }


def check(workflow: Workflow, files: dict[str, Workflow], depth: int = 1) -> None:
    """Raise WorkflowError if the workflow, or one that it calls, cannot start."""
    if workflow.fault:
        raise WorkflowError(workflow.fault)
    if depth > DEEPEST_CALL:
        raise WorkflowError(f"workflows call each other over {DEEPEST_CALL} levels deep")
    for path in {job.calls for job in workflow.jobs.values() if job.calls}:
        if path not in files or "workflow_call" not in files[path].triggers:
            raise WorkflowError(f"{path} is not a reusable workflow")
        check(files[path], files, depth + 1)
