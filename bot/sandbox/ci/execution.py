"""Sees the jobs of one workflow run through: conditions, matrices, calls, groups and reruns.

A `Flow` is one workflow file at work, a `Stage` one entry of its `jobs`, and a `Leg` one job of
that entry's matrix. A leg has either a check run or, if it calls a workflow, a flow of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from bot.sandbox import checks
from bot.sandbox.ci import concurrency, expressions, matrix, values, workflows
from bot.sandbox.ci.concurrency import Claim, Groups
from bot.sandbox.ci.jobs import Job, JobRunner
from bot.sandbox.ci.triggers import Trigger, github_context
from bot.sandbox.ci.values import WorkflowError
from bot.sandbox.ci.workflows import JobSpec, Workflow
from bot.sandbox.model import CheckRun, Json, WorkflowRun, worst
from bot.sandbox.world import World

# What `needs.*.result` makes of a conclusion. Any other is a failure.
RESULTS = {"neutral": "success", **{it: it for it in ("success", "skipped", "cancelled")}}
BLANK_INPUTS = {"boolean": False, "number": 0}


@dataclass(eq=False)
class Setting:
    """What all the jobs of a run share."""

    runner: JobRunner
    world: World
    trigger: Trigger
    run: WorkflowRun
    groups: Groups
    called: dict[str, Workflow]  # by path

    def problem(self, where: str, error: WorkflowError) -> str:
        text = f"The sandbox cannot evaluate {where}: {error}"
        self.runner.problems.append(text)
        return text


@dataclass(eq=False)
class Stage:
    spec: JobSpec
    legs: list[Leg] = field(default_factory=list)  # none until its needs have finished
    unfinished: int = 0
    fails_fast: bool = True
    outputs: dict[str, str] = field(default_factory=dict)
    conclusion: str | None = None

    @property
    def result(self) -> str:
        return RESULTS.get(self.conclusion or "", "failure")

    @property
    def summary(self) -> Json:
        return {"result": self.result, "outputs": self.outputs}

    @property
    def checks(self) -> Iterator[CheckRun]:
        return (check for leg in self.legs for check in leg.checks)


@dataclass(eq=False)
class Flow:
    setting: Setting
    workflow: Workflow
    on_begin: Callable[[], None]
    on_end: Callable[[str], None]
    inputs: Json = field(default_factory=dict)
    prefix: str = ""
    held: frozenset[str] = frozenset()  # the concurrency groups of its callers

    def __post_init__(self) -> None:
        self.stages = {key: Stage(spec) for key, spec in self.workflow.jobs.items()}
        self.claim: Claim | None = None
        self.names: Json = {}
        self._begun = self._ended = self._cancelled = self._forced = False

    @property
    def checks(self) -> Iterator[CheckRun]:
        return (check for stage in self.stages.values() for check in stage.checks)

    @property
    def settled(self) -> bool:
        return all(stage.conclusion for stage in self.stages.values())

    def prepare(self) -> None:
        """Get ready for an attempt. May raise WorkflowError."""
        it = self.setting
        github = github_context(it.world, it.trigger, it.run)
        self.names = {"github": github, "inputs": self.inputs, "vars": dict(it.runner.vars)}
        self.claim = _claim(self.workflow.settings, self.names, self.held)
        self._begun = self._ended = self._cancelled = self._forced = False

    def start(self) -> None:
        self.setting.groups.enter(self.claim, self)

    def begin(self) -> None:
        self._begun = True
        self.on_begin()
        for stage in self.stages.values():
            for leg in stage.legs:  # a rerun may want only some of a matrix
                leg.start()
        self._proceed(self.stages)

    def cancel(self, force: bool = False) -> None:
        """Stop the jobs whose conditions no longer hold, or with `force` all of them."""
        self._cancelled, self._forced = True, force or self._forced
        if not self._begun:
            self._end()
            return
        for stage in self.stages.values():
            if stage.unfinished and not self._survives(stage):
                for leg in reversed(stage.legs):
                    leg.cancel(force)

    def reset(self, chosen: set[CheckRun]) -> None:
        """Forget these jobs and those that need them, so that the next attempt runs them."""
        again: set[str] = set()
        for key in self.workflow.order:
            stage = self.stages[key]
            own = set(stage.checks)
            if own <= chosen or again.intersection(stage.spec.needs):
                for check in own:
                    check.superseded = True
                self.stages[key] = Stage(stage.spec)
                again.add(key)
            elif own & chosen or stage.conclusion is None:
                for leg in stage.legs:
                    leg.reset(chosen)
                stage.unfinished = sum(leg.conclusion is None for leg in stage.legs)
                stage.conclusion = None
                again.add(key)

    def outputs(self) -> dict[str, str]:
        names = self.names | {"jobs": {key: it.summary for key, it in self.stages.items()}}
        declared = self.workflow.interface("outputs").items()
        return {key: expressions.render(it.get("value", ""), names) for key, it in declared}

    def names_for(self, stage: Stage) -> Json:
        return self.names | {"needs": {key: self.stages[key].summary for key in stage.spec.needs}}

    def leg_ended(self, stage: Stage, conclusion: str) -> None:
        stage.unfinished -= 1
        if not stage.unfinished:
            stage.conclusion = worst(leg.conclusion for leg in stage.legs)
            self._proceed(stage.spec.needed_by)
        elif stage.fails_fast and conclusion not in RESULTS:
            for leg in reversed(stage.legs):
                leg.cancel()

    def _proceed(self, keys: Iterable[str]) -> None:
        for key in keys:
            stage = self.stages[key]
            if not stage.legs and all(self.stages[it].conclusion for it in stage.spec.needs):
                self._open(stage)
        if self.settled:
            self._end()

    def _end(self) -> None:
        if not self._ended:
            self._ended = True
            found = (stage.conclusion for stage in self.stages.values())
            conclusion = "cancelled" if self._cancelled else worst(found)
            self.setting.groups.leave(self.claim, self)
            self.on_end(conclusion)

    def _holds(self, stage: Stage) -> bool:
        results = {self.stages[key].result for key in stage.spec.ancestors}
        status = expressions.status_functions(
            results <= {"success"}, "failure" in results, self._cancelled
        )
        condition = stage.spec.settings.get("if", "")
        return not self._forced and expressions.can_hold(condition, self.names_for(stage) | status)

    def _survives(self, stage: Stage) -> bool:
        try:
            return self._holds(stage)
        except WorkflowError:
            return False

    def _open(self, stage: Stage) -> None:
        conclusion, log = "cancelled" if self._cancelled else "skipped", ""
        try:
            stage.legs = self._legs(stage) if self._holds(stage) else []
        except WorkflowError as error:
            conclusion, log = "failure", self.problem(stage, error)
        if stage.legs:
            stage.unfinished = len(stage.legs)
            for leg in stage.legs:
                leg.start()
        else:  # one check stands for the whole matrix, under the name as it is written
            stage.legs, stage.unfinished = [Leg(self, stage, self.prefix + stage.spec.name)], 1
            stage.legs[0].end(conclusion, log)

    def problem(self, stage: Stage, error: WorkflowError) -> str:
        return self.setting.problem(f"`{stage.spec.key}` in {self.workflow.path}", error)

    def _legs(self, stage: Stage) -> list[Leg]:
        spec, names, legs = stage.spec, self.names_for(stage), []
        strategy = workflows.resolve(spec.settings.get("strategy"), names)
        strategy = strategy if isinstance(strategy, dict) else {}
        stage.fails_fast = values.truthy(strategy.get("fail-fast", True))
        rows = matrix.expand(strategy.get("matrix"))
        shared = {
            "fail-fast": stage.fails_fast,
            "job-total": len(rows),
            "max-parallel": strategy.get("max-parallel", len(rows)),
        }
        for index, (row, whole) in enumerate(rows):
            own = {"matrix": whole, "strategy": shared | {"job-index": index}}
            computed = "${{" in spec.name
            name = expressions.render(spec.name, names | own).strip() if computed else ""
            name = name or matrix.job_name(spec.key if computed else spec.name, row)
            legs.append(Leg(self, stage, self.prefix + name, own))
        return legs


@dataclass(eq=False)
class Leg:
    flow: Flow
    stage: Stage
    name: str
    own: Json = field(default_factory=dict)  # its `matrix` and `strategy`
    check: CheckRun | None = None
    job: Job | None = None
    called: Flow | None = None
    claim: Claim | None = None
    started: bool = False
    tolerant: bool = False
    conclusion: str | None = None  # as the run counts it, after `continue-on-error`

    @property
    def checks(self) -> Iterator[CheckRun]:
        yield from [self.check] if self.check else ()
        yield from self.called.checks if self.called else ()

    @property
    def _names(self) -> Json:
        return self.flow.names_for(self.stage) | self.own

    def start(self) -> None:
        if self.started or self.conclusion:
            return
        self.started = True
        flow, spec, names = self.flow, self.stage.spec, self._names
        held = flow.held | _groups(flow.claim)
        try:
            tolerant = workflows.resolve(spec.settings.get("continue-on-error"), names)
            self.tolerant = values.truthy(tolerant)
            self.claim = _claim(spec.settings, names, held)
            if spec.calls:
                self.called = self.called or self._call(spec.calls, held | _groups(self.claim))
                self.called.prepare()
        except WorkflowError as error:
            self.called = None
            self.end("failure", flow.problem(self.stage, error))
            return
        if not self.called:
            self._report("pending" if flow.setting.groups.must_wait(self.claim) else "queued")
        flow.setting.groups.enter(self.claim, self)

    def begin(self) -> None:
        flow, spec, it = self.flow, self.stage.spec, self.flow.setting
        if self.called:
            self.called.start()
        elif self.check:
            self.job = Job(
                it.runner,
                it.world,
                it.trigger,
                self.check,
                name=self.name,
                key=spec.key,
                workflow=flow.workflow.path,
                settings=spec.settings,
                given=self._names,
                workflow_env=flow.workflow.settings.get("env", {}),
            )
            it.runner.begin(self.job, self.end)

    def cancel(self, force: bool = False) -> None:
        if self.conclusion:
            return
        if self.called and self.started:
            self.called.cancel(force)
        elif self.job:
            self.flow.setting.runner.abort(self.job)
        else:
            self.end("cancelled")

    def reset(self, chosen: set[CheckRun]) -> None:
        own = set(self.checks)
        if own and not own & chosen and self.conclusion:
            return
        if self.called:
            self.called.reset(chosen)
        if self.check:
            self.check.superseded = True
        self.check = self.job = self.conclusion = None
        self.started = False

    def end(self, conclusion: str, log: str = "") -> None:
        it = self.flow.setting
        self.conclusion = "success" if self.tolerant and conclusion not in RESULTS else conclusion
        if self.job:
            self._publish(self.job.outputs)
        if log or not (self.called and self.called.settled):  # or its own jobs tell the result
            self._report("queued")
        if self.check:
            self.check.log = log
            checks.advance(it.world, self.check, "completed", conclusion)
        it.groups.leave(self.claim, self)  # first, as the jobs that need it may want its group
        self.flow.leg_ended(self.stage, self.conclusion)

    def _publish(self, outputs: dict[str, str]) -> None:
        self.stage.outputs.update({name: value for name, value in outputs.items() if value})

    def _report(self, status: str) -> None:
        if self.check is None:
            it = self.flow.setting
            self.check = checks.add(it.world, it.run.suite, self.name)
            checks.advance(it.world, self.check, status, created=True)

    def _call(self, path: str, held: frozenset[str]) -> Flow:
        workflow, inputs = self.flow.setting.called[path], {}
        given = workflows.resolve(self.stage.spec.settings.get("with") or {}, self._names)
        for name, declared in workflow.interface("inputs").items():
            kind, value = declared.get("type"), given.get(name)
            if name not in given:
                value = workflows.resolve(declared.get("default"), self.flow.names)
            blank = BLANK_INPUTS.get(kind)
            inputs[name] = values.text(value) if blank is None else value or blank
        prefix = f"{self.name} / "
        return Flow(self.flow.setting, workflow, lambda: None, self._returned, inputs, prefix, held)

    def _returned(self, conclusion: str) -> None:
        log = ""
        try:
            self._publish(self.called.outputs() if self.called else {})
        except WorkflowError as error:
            conclusion, log = "failure", self.flow.problem(self.stage, error)
        self.end(conclusion, log)


def _groups(claim: Claim | None) -> frozenset[str]:
    return frozenset([claim.group] if claim else [])


def _claim(settings: Json, names: Json, held: frozenset[str]) -> Claim | None:
    claim = concurrency.claim(settings, names)
    if claim and claim.group in held:
        raise WorkflowError(f"it would wait for ever for its own concurrency group `{claim.group}`")
    return claim
