"""What starts a repository's GitHub Actions workflows, and so how to start CI on a candidate."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from bot.config.yaml_tree import ConfigError, read_yaml
from bot.patterns import matches_filter

_DEFAULT_TYPES = ("opened", "synchronize", "reopened")
_READS_DRAFT = re.compile(r"pull_request(?:\.draft\b|\['draft'\])")
_READS_EVENT = re.compile(r"event_name|github\.(?:event\.(?:pull_request|number|action)|\w+_ref\b)")
_IS_PUSH = re.compile(r"github\.event_name(?:=='push'|!='pull_request(?:_target)?')")
_INNERMOST_GROUP = re.compile(r"\([^()]*\)")


@dataclass(frozen=True)
class Trigger:
    """One event under `on`, with its filters."""

    branches: tuple[str, ...] | None
    ignored_branches: tuple[str, ...]
    types: tuple[str, ...]
    path_filtered: bool

    def covers(self, branch: str) -> bool:
        wanted = self.branches is None or _selects(self.branches, branch)
        return wanted and not _selects(self.ignored_branches, branch)


@dataclass(frozen=True)
class Workflow:
    path: str
    name: str
    jobs: tuple[str, ...]
    triggers: Mapping[str, Trigger]
    skips_drafts: bool
    needs_pull_request_event: bool  # a push of a candidate may skip one of its jobs

    def runs_on_push(self, branch: str) -> bool:
        return "push" in self.triggers and self.triggers["push"].covers(branch)

    def runs_on_pull_request(self, base: str) -> bool:
        return self._runs_on("opened", base)

    def runs_when_ready(self, base: str) -> bool:
        return self._runs_on("ready_for_review", base)

    @property
    def pull_request_target_only(self) -> bool:
        return self.triggers.keys() == {"pull_request_target"}

    @property
    def path_filtered(self) -> bool:
        return any(trigger.path_filtered for trigger in self.triggers.values())

    def _runs_on(self, action: str, base: str) -> bool:
        trigger = self.triggers.get("pull_request")
        return trigger is not None and action in trigger.types and trigger.covers(base)


def parse_workflows(files: Mapping[str, bytes]) -> tuple[Workflow, ...]:
    """The workflows among `files` (path to content), less those that cannot be read."""
    documents = {}
    for path, data in sorted(files.items()):
        try:
            document = _mapping(read_yaml(data).value)
        except ConfigError:
            continue
        if document.get("on") and _mapping(document.get("jobs")):
            documents[path] = document
    return tuple(_workflow(path, documents) for path in documents)


def choose_trigger(
    workflows: Collection[Workflow], *, trunk: str, branch: str, needed_workflows: Collection[str]
) -> Literal["push", "draft", "ready"]:
    """The least that starts the needed workflows on `branch`: its push, a draft PR or a ready one.

    With none of them known, every workflow that runs on PRs to `trunk` is needed.
    """
    needed = [each for each in workflows if each.name in needed_workflows] or [
        each
        for each in workflows
        if each.runs_on_pull_request(trunk) or each.runs_when_ready(trunk)
    ]
    if all(each.runs_on_push(branch) and not each.needs_pull_request_event for each in needed):
        return "push"
    waits_for_ready = any(
        each.skips_drafts or (each.runs_when_ready(trunk) and not each.runs_on_pull_request(trunk))
        for each in needed
    )
    return "ready" if waits_for_ready else "draft"


def _workflow(path: str, documents: Mapping[str, dict[str, Any]]) -> Workflow:
    document = documents[path]
    events = _mapping(document["on"]) or dict.fromkeys(_texts(document["on"]))
    jobs = _jobs_reached(path, documents)
    steps = [step for job in jobs if isinstance(job.get("steps"), list) for step in job["steps"]]
    return Workflow(
        path=path,
        name=_name(document, path),
        jobs=tuple(_name(_mapping(job), key) for key, job in document["jobs"].items()),
        triggers={
            event: _trigger(_mapping(filters))
            for event, filters in events.items()
            if event in ("push", "pull_request", "pull_request_target")
        },
        skips_drafts=any(_READS_DRAFT.search(_condition(each)) for each in (*jobs, *steps)),
        needs_pull_request_event=any(_may_skip_a_push(_condition(job)) for job in jobs),
    )


def _jobs_reached(path: str, documents: Mapping[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """A workflow's jobs, and those of the repository's reusable workflows that it calls."""
    jobs, paths = [], [path]
    for each in paths:
        for job in map(_mapping, documents[each]["jobs"].values()):
            jobs.append(job)
            called = str(job.get("uses")).removeprefix("./")
            if called in documents and called not in paths:
                paths.append(called)
    return jobs


def _trigger(filters: dict[str, Any]) -> Trigger:
    given = {key for key, value in filters.items() if value is not None}
    tags_only = given & {"tags", "tags-ignore"} and "branches-ignore" not in given
    return Trigger(
        branches=_texts(filters.get("branches")) if "branches" in given or tags_only else None,
        ignored_branches=_texts(filters.get("branches-ignore")),
        types=_texts(filters.get("types")) or _DEFAULT_TYPES,
        path_filtered=bool(given & {"paths", "paths-ignore"}),
    )


def _selects(patterns: tuple[str, ...], branch: str) -> bool:
    """The last pattern that fits decides; one that starts with `!` decides against."""
    fitting = (
        each for each in reversed(patterns) if matches_filter(each.removeprefix("!"), branch)
    )
    return not next(fitting, "!").startswith("!")


def _may_skip_a_push(condition: str) -> bool:
    """True if the condition depends on the event, unless it plainly lets pushes through."""
    if not _READS_EVENT.search(condition):
        return False
    if "!(" in condition:
        return True
    if not _READS_EVENT.search(_IS_PUSH.sub("", condition)):
        # With `||`, the other side may let a PR through where a push is held to the trunk.
        return "||" in condition and "&&" in condition
    outer = _INNERMOST_GROUP.sub("", condition)
    return "(" in outer or not any(map(_IS_PUSH.fullmatch, outer.split("||")))


def _condition(job_or_step: object) -> str:
    text = "".join("".join(_texts(_mapping(job_or_step).get("if"))).lower().split())
    return text.removeprefix("${{").removesuffix("}}")


def _name(holder: dict[str, Any], otherwise: str) -> str:
    return "".join(_texts(holder.get("name"))).strip() or otherwise


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _texts(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    return tuple(item for item in items if isinstance(item, str))
