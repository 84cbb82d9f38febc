"""Which workflows an event starts, and which of their jobs then run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from bot.patterns import matches_filter
from bot.workflows.expressions import Maybe, Partial, Unknown, all_of, any_of, as_output, filled
from bot.workflows.model import Job, Node, Trigger, Workflow, Workflows

MAX_FILTERED_FILES = 300  # path filters see no more
MAX_PATH_PATTERNS = 500  # of one filter; with more, it is not known to pass or fail
Files = tuple[str, ...] | None  # None for a change that passes every path filter, or may


@dataclass(frozen=True)
class Event:
    """As much of an event as conditions go by. None is unknown."""

    name: str
    repository: str
    trunk: str
    branch: str  # that is pushed or proposed
    actor: str | None
    action: str = ""
    author: str | None = None
    draft: bool = False
    from_fork: bool = False
    labels: tuple[str, ...] = ()
    label: str = ""  # that was just added
    words: tuple[str, str] | None = None  # the PR's title and description

    @cached_property
    def context(self) -> Mapping[str, Any]:
        github = Partial(
            event_name=self.name,
            repository=self.repository,
            repository_owner=self.repository.partition("/")[0],
            actor=self.actor or Unknown.ANY,
            triggering_actor=self.actor or Unknown.ANY,
            ref_type="branch",
        )
        event = Partial(sender=_account(self.actor), action=self.action or None, inputs=None)
        event |= dict.fromkeys(("pull_request", "number", "label", "merge_group", "comment"))
        if self.name.startswith("pull_request"):
            on_base = self.name == "pull_request_target"
            ref = f"refs/heads/{self.trunk}" if on_base else "refs/pull/0/merge"
            github |= {"head_ref": self.branch, "base_ref": self.trunk}
            event |= {"pull_request": self._pull_request(), "number": Unknown.TRUTHY}
            event["label"] = Partial(name=self.label) if self.label else None
        else:
            ref = f"refs/heads/{self.branch}"
            github |= {"head_ref": "", "base_ref": ""}
            event["merge_group"] = Partial() if self.name == "merge_group" else None
        github |= {"ref": ref, "ref_name": ref.split("/", 2)[2], "event": event}
        return {"github": github}

    def _pull_request(self) -> Partial:
        source = Partial() if self.from_fork else Partial(full_name=self.repository)
        return Partial(
            zip(("title", "body"), self.words or (), strict=False),
            draft=self.draft,
            merged=False,
            state="open",
            user=_account(self.author),
            labels=[Partial(name=name) for name in self.labels],
            base=Partial(ref=self.trunk, repo=Partial(full_name=self.repository)),
            head=Partial(ref=self.branch, repo=source),
        )


class Forecast:
    """What some events start together, for a change of these files."""

    def __init__(self, workflows: Workflows, events: Iterable[Event], files: Files) -> None:
        self.starts: dict[tuple[Workflow, Event], Maybe] = {
            (workflow, event): answer
            for event in events
            for workflow in workflows.readable
            if (answer := _starts(workflow, event, files)) is not False
        }
        self._runs: dict[Job, Maybe] = {}
        self._contexts: dict[Job, list[Mapping[str, Any]]] = {}
        self._started: set[Job] = set()
        for workflow, event in self.starts:
            self._started.update(workflow.jobs)
            for job, (runs, context) in _jobs_run(workflow, event).items():
                if runs is not False:
                    self._runs[job] = any_of(runs, self._runs.get(job, False))
                    self._contexts.setdefault(job, []).append(context)

    def may_report(self, job: Job) -> bool:
        """Whether the job's workflow may start. A job that is skipped reports too."""
        return job in self._started

    def may_run(self, job: Job) -> bool:
        return job in self._runs

    def runs(self, job: Job) -> Maybe:
        """Whether its conditions hold, should its workflow start."""
        return self._runs.get(job, False)

    def steps_run(self, job: Job) -> list[Maybe]:
        """Whether each step of the job that has a condition runs."""
        contexts = self._contexts.get(job, ())
        return [any_of(*map(step.holds, contexts)) for step in job.step_conditions]


def _account(login: str | None) -> Any:
    if login is None:
        return Partial()
    return Partial(login=login, type="Bot" if login.endswith("[bot]") else "User")


def _starts(workflow: Workflow, event: Event, files: Files) -> Maybe:
    trigger = workflow.triggers.get(event.name)
    if trigger is None or (event.name.startswith("pull_") and event.action not in trigger.types):
        return False
    branch = event.branch if event.name == "push" else event.trunk
    if trigger.branches is not None and not _selects(trigger.branches, branch):
        return False
    if _selects(trigger.ignored_branches, branch):
        return False
    if trigger.paths is None and not trigger.ignored_paths:
        return True
    if files is None or len(trigger.paths or trigger.ignored_paths) > MAX_PATH_PATTERNS:
        return None
    return _passes_paths(trigger, files) and (len(files) <= MAX_FILTERED_FILES or None)


@lru_cache(maxsize=256)
def _passes_paths(trigger: Trigger, files: tuple[str, ...]) -> bool:
    if trigger.paths is not None:
        return any(_selects(trigger.paths, path) for path in files)
    return not all(_selects(trigger.ignored_paths, path) for path in files)


def _selects(patterns: tuple[str, ...], name: str) -> bool:
    """Whether a filter selects the name. The last pattern that fits decides; `!` negates."""
    fitting = (each for each in reversed(patterns) if matches_filter(each.removeprefix("!"), name))
    return not next(fitting, "!").startswith("!")


@lru_cache(maxsize=1024)
def _jobs_run(workflow: Workflow, event: Event) -> dict[Job, tuple[Maybe, Mapping[str, Any]]]:
    """Whether each job runs, and the context of its steps."""
    entered: dict[Node | None, Maybe] = {None: True}
    inputs: dict[Node | None, Partial] = {None: Partial()}
    contexts: dict[Node, Mapping[str, Any]] = {}

    def results(need: Node) -> Partial:
        outputs = need.outputs.items() if entered[need] else ()
        return Partial(
            outputs=Partial({n: as_output(filled(t, contexts[need])) for n, t in outputs})
        )

    for node in workflow.nodes:
        needs = Partial({key: results(need) for key, need in node.needs.items()})
        context = contexts[node] = {**event.context, "inputs": inputs[node.caller], "needs": needs}
        # A call has succeeded if any of its jobs has.
        needs_ran = all_of(
            *(any_of(*(entered[job.node] for job in need.jobs)) for need in node.needs.values())
        )
        holds = node.condition.holds(context, needs_ran)
        entered[node] = all_of(
            entered[node.caller], holds, node.condition.checks_status or needs_ran
        )
        inputs[node] = Partial(
            {
                n: it if isinstance(it, bool) else filled(it, context)
                for n, it in node.inputs.items()
            }
        )
    return {job: (entered[job.node], contexts[job.node]) for job in workflow.jobs}
