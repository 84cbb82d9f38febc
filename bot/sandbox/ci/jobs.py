"""A job as the `work` callback sees it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Protocol

from bot.sandbox.ci import expressions, values, workflows
from bot.sandbox.ci.expressions import UNKNOWN, Partial
from bot.sandbox.ci.triggers import Trigger
from bot.sandbox.ci.values import WorkflowError
from bot.sandbox.git.history import History
from bot.sandbox.model import CheckRun, Json
from bot.sandbox.world import World

_files = lru_cache(maxsize=8)(History.files)  # the jobs of one event all read the same commit

Ending = Callable[[str, str], None]  # takes a conclusion and a log


class JobRunner(Protocol):
    """What jobs and their workflow runs ask of `runner.Runner`."""

    vars: dict[str, str]
    problems: list[str]

    def begin(self, job: "Job", ending: Ending) -> None: ...
    def finish(self, job: "Job", conclusion: str, log: str) -> None: ...
    def abort(self, job: "Job") -> None: ...


@dataclass(eq=False)
class Job:
    runner: JobRunner = field(repr=False)
    world: World = field(repr=False)
    trigger: Trigger = field(repr=False)
    check: CheckRun = field(repr=False)
    name: str
    key: str
    workflow: str  # the file that defines the job, which may be a called one
    settings: Json = field(repr=False)  # the job's own part of that file
    given: Json = field(repr=False)  # the contexts that are known before the job starts
    workflow_env: Json = field(default_factory=dict, repr=False)

    @property
    def event(self) -> str:
        return self.trigger.event

    @property
    def branch(self) -> str:
        return self.trigger.branch

    @property
    def head(self) -> str:
        return self.trigger.head

    @property
    def commit(self) -> str:
        return self.trigger.commit

    @property
    def tree(self) -> str:
        return self.trigger.repo.git.commit(self.commit).tree

    @property
    def files(self) -> dict[str, str]:
        return dict(_files(self.trigger.repo.git, self.commit))

    @property
    def matrix(self) -> Json:
        return dict(self.given.get("matrix", {}))

    @cached_property
    def context(self) -> Json:
        context = self.given | {
            "github": self.given["github"] | {"job": self.key},
            "job": {"status": "success"},
            **{name: {} for name in ("env", "runner", "secrets", "steps")},
        }
        for env in (self.workflow_env, self.settings.get("env")):
            context["env"] = self._env(env, context)
        return context

    @cached_property
    def outputs(self) -> dict[str, str]:
        """What the jobs that need this one will read. Any that a step would set is `true`."""
        declared = self.settings.get("outputs") or {}
        known = self._known(declared, self.context) if declared else {}
        return {name: known.get(name, "true") for name in declared}

    @property
    def steps(self) -> list[Json]:
        """The steps that may run if none fails."""
        return [step for step in self.settings.get("steps") or [] if self._may_run(step)]

    def evaluate(self, expression: str) -> Any:
        return expressions.evaluate(expression, self._names(self.context))

    def render(self, text: str) -> str:
        return expressions.render(text, self._names(self.context))

    def finish(self, conclusion: str = "success", log: str = "") -> None:
        self.runner.finish(self, conclusion, log)

    def _names(self, context: Json) -> Json:
        return context | expressions.status_functions() | {"hashfiles": self._hash_files}

    def _foreseen(self, context: Json) -> Json:
        """The names, allowing for all that the runner and the steps could add."""
        partial = {name: Partial(context[name]) for name in ("env", "runner", "secrets", "steps")}
        return self._names(context | partial)

    def _known(self, templates: Any, context: Json) -> dict[str, str]:
        """Those entries of a mapping that can be worked out without running a step."""
        names = self._foreseen(context)
        try:
            filled = workflows.resolve(templates, names)
        except WorkflowError:
            if not isinstance(templates, dict) or len(templates) == 1:
                return {}
            each = (self._known({key: it}, context) for key, it in templates.items())
            return {key: value for known in each for key, value in known.items()}
        entries = filled.items() if isinstance(filled, dict) else ()
        return {key: values.text(value) for key, value in entries if value is not UNKNOWN}

    def _env(self, added: Any, context: Json) -> Json:
        return {**context["env"], **self._known(added, context)}

    def _may_run(self, step: Json) -> bool:
        if "if" not in step:
            return True
        context = self.context | {"env": self._env(step.get("env"), self.context)}
        return expressions.can_hold(step["if"], self._foreseen(context))

    def _hash_files(self, *patterns: str) -> str:
        git, wanted = self.trigger.repo.git, [it.replace("!/", "!").lstrip("/") for it in patterns]
        paths = (path for path in sorted(self.files) if workflows.matches(wanted, path))
        blobs = (git.read(entry[1])[1] for it in paths if (entry := git.entry(self.commit, it)))
        hashes = b"".join(hashlib.sha256(blob).digest() for blob in blobs)
        return hashlib.sha256(hashes).hexdigest() if hashes else ""
