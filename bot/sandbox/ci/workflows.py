"""Reads workflow files, and decides which of them an event starts."""

import itertools
import re
from dataclasses import dataclass
from typing import Any

import yaml

from bot.sandbox.model import Json, Repo

FOLDER = ".github/workflows"
SKIP = re.compile(
    r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|^skip-checks: ?true$", re.MULTILINE
)
DEFAULT_TYPES = ["opened", "synchronize", "reopened"]


@dataclass(frozen=True)
class JobSpec:
    key: str
    name: str
    needs: list[str]
    condition: str
    settings: Json


@dataclass(frozen=True)
class Workflow:
    path: str
    name: str
    triggers: dict[str, Json]
    jobs: list[JobSpec]

    def starts_on(self, event: str, branch: str, paths: list[str], action: str | None) -> bool:
        if (filters := self.triggers.get(event)) is None:
            return False
        if action and action not in _list(filters.get("types", DEFAULT_TYPES)):
            return False
        kinds = {name.removesuffix("-ignore") for name in filters}
        if "tags" in kinds and "branches" not in kinds:
            return False
        return _passes(filters, "branches", [branch]) and _passes(filters, "paths", paths[:300])


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _matches(patterns: Any, name: str) -> bool:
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
        return any(_matches(filters[kind], name) for name in names)
    if ignored := filters.get(f"{kind}-ignore"):
        return not all(_matches(ignored, name) for name in names)
    return True


def _jobs(key: str, job: Json) -> list[JobSpec]:
    matrix = job.get("strategy", {}).get("matrix", {})
    axes = {name: values for name, values in matrix.items() if name not in ("include", "exclude")}
    specs = []
    for values in itertools.product(*axes.values()):
        name = plain = job.get("name", key)
        for axis, value in zip(axes, values, strict=True):
            name = re.sub(r"\$\{\{\s*matrix\." + re.escape(axis) + r"\s*\}\}", str(value), name)
        if values and name == plain:
            name += f" ({', '.join(map(str, values))})"
        specs.append(JobSpec(key, name, _list(job.get("needs", [])), job.get("if", ""), job))
    return specs


def _parse(path: str, text: str) -> Workflow:
    try:
        file = yaml.load(text, yaml.BaseLoader)  # every scalar stays text, the key `on` included
        on = file["on"] if isinstance(file["on"], dict) else dict.fromkeys(_list(file["on"]))
        jobs = [spec for key, job in file["jobs"].items() for spec in _jobs(key, job or {})]
        triggers = {event: filters or {} for event, filters in on.items()}
        return Workflow(path, file.get("name", path), triggers, jobs)
    except (yaml.YAMLError, KeyError, TypeError, AttributeError):
        return Workflow(path, path, {"push": {}}, [])  # shows as a run that failed to start


def read(repo: Repo, commit: str) -> list[Workflow]:
    folder = repo.git.entry(commit, FOLDER)
    paths = (f"{FOLDER}/{name}" for name in repo.git.tree(folder[1] if folder else None))
    return [
        _parse(it, repo.git.text(commit, it) or "")
        for it in paths
        if it.endswith((".yml", ".yaml"))
    ]
