"""Starts workflow runs for pushes and pull requests, and sees their jobs through."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from bot.sandbox import checks, events, merging
from bot.sandbox.ci import conditions, workflows
from bot.sandbox.ci.workflows import JobSpec, Workflow
from bot.sandbox.git.objects import ZERO, Commit
from bot.sandbox.model import HEADS, Account, CheckRun, Json, Pull, Repo, WorkflowRun
from bot.sandbox.rules import Move
from bot.sandbox.world import World


@dataclass(eq=False)
class Trigger:
    repo: Repo
    event: str
    user: Account
    branch: str
    head: str  # where the result is reported
    commit: str  # what is tested: for a pull request, its merge with the base
    pull: Pull | None = None
    context: Json = field(default_factory=dict)


@dataclass(eq=False)
class Job:
    world: World = field(repr=False)
    trigger: Trigger = field(repr=False)
    check: CheckRun = field(repr=False)
    name: str
    branch: str
    head: str
    commit: str
    tree: str
    settings: Json = field(repr=False)  # the job's own part of the workflow file

    @property
    def files(self) -> dict[str, str]:
        return self.trigger.repo.git.files(self.commit)

    def finish(self, conclusion: str = "success", log: str = "") -> None:
        self.world.ci.finish(self, conclusion, log)


Work = Callable[[Job], Awaitable[tuple[str, str]]]  # gives a conclusion and a log


class Runner:
    def __init__(self, world: World) -> None:
        self.jobs: list[Job] = []
        self.work: Work | None = None
        self._world = world
        self._enabled = False
        self._outside: list[str] = []
        self._plans: dict[WorkflowRun, tuple[Workflow, Trigger]] = {}
        self._workflow_ids: dict[tuple[Repo, str], int] = {}
        self._tasks: dict[Job, asyncio.Task[None]] = {}

    def enable(self, work: Work | None = None) -> None:
        """Run workflows from now on. Without `work`, jobs wait for `Job.finish`."""
        self._enabled, self.work = True, work

    def enable_outside(self, *names: str, work: Work | None = None) -> None:
        """Have the `ci` App report these checks on pull requests, and on nothing else."""
        self._outside, self.work = list(names or ["test"]), work or self.work

    @property
    def running(self) -> list[Job]:
        return [job for job in self.jobs if job.check.conclusion is None]

    @property
    def busy(self) -> bool:
        return not all(task.done() for task in self._tasks.values())

    @property
    def passed_trees(self) -> set[str]:
        """The trees on which all that one push or pull request event started has succeeded."""
        results: dict[Trigger, dict[object, str | None]] = {}
        for job in self.jobs:
            suite = job.check.suite
            whole = suite if suite.run else job.check
            results.setdefault(job.trigger, {})[whole] = whole.conclusion
        return {job.tree for job in self.jobs if set(results[job.trigger].values()) == {"success"}}

    async def idle(self) -> None:
        """Wait for the jobs that `work` is doing, and raise what it raised."""
        while self._tasks:
            job, task = next(iter(self._tasks.items()))
            await asyncio.wait([task])
            if self._tasks.pop(job, None) and not task.cancelled():
                task.result()

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await self.idle()

    def on_push(self, user: Account, move: Move, commits: list[Commit]) -> None:
        repo, branch = move.repo, move.ref.removeprefix(HEADS)
        if (
            not self._enabled
            or repo.parent
            or workflows.SKIP.search(repo.git.commit(move.new).message)
        ):
            return
        old: str | None = move.old
        if old == ZERO:
            old = next(iter(commits[0].parents), None) if commits else move.new
        paths = [change.path for change in repo.git.diff(old, move.new)]
        context = {"github.ref": move.ref, "github.ref_name": branch}
        trigger = Trigger(repo, "push", user, branch, move.new, move.new, None, context)
        self._launch(trigger, branch, paths, None)

    def on_pull(self, user: Account, pull: Pull, action: str) -> None:
        repo, world = pull.repo, self._world
        if not (self._enabled or self._outside) or pull.state != "open":
            return
        skipped = workflows.SKIP.search(repo.git.commit(pull.head).message)
        if skipped or not (merge := merging.trial_merge(world, pull)):
            return
        context = {
            "github.ref": f"refs/pull/{pull.number}/merge",
            "github.head_ref": pull.branch,
            "github.base_ref": pull.base,
            "github.event.action": action,
            "github.event.pull_request": True,
            "github.event.pull_request.draft": pull.draft,
            "github.event.pull_request.title": pull.title,
            "github.event.pull_request.labels.*.name": [it.name.lower() for it in pull.labels],
        }
        trigger = Trigger(repo, "pull_request", user, pull.branch, pull.head, merge, pull, context)
        if self._enabled:
            paths = [change.path for change in repo.git.proposed(pull.base_tip, pull.head)]
            self._launch(trigger, pull.base, paths, action)
        for name in self._outside if action in workflows.DEFAULT_TYPES else ():
            suite = checks.suite_of(repo, world.ci_app, pull.head)
            check = checks.add(
                world, suite or checks.new_suite(world, repo, world.ci_app, pull.head, None), name
            )
            checks.advance(world, check, "queued", created=True)
            self._begin(trigger, check, {})

    def _launch(self, trigger: Trigger, branch: str, paths: list[str], action: str | None) -> None:
        world, repo, pull = self._world, trigger.repo, trigger.pull
        for workflow in workflows.read(repo, trigger.commit):
            if not workflow.starts_on(trigger.event, branch, paths, action):
                continue
            suite = checks.new_suite(world, repo, world.actions_app, trigger.head, trigger.branch)
            run = suite.run = WorkflowRun(
                world.next_id(),
                suite=suite,
                workflow_id=self._workflow_ids.setdefault((repo, workflow.path), world.next_id()),
                name=workflow.name,
                path=workflow.path,
                event=trigger.event,
                number=1 + sum(each.path == workflow.path for each in repo.runs.values()),
                actor=trigger.user,
                head_repo=pull.head_repo if pull else repo,
            )
            repo.runs[run.id], self._plans[run] = run, (workflow, trigger)
            if run.head_repo is not repo and not world.can_push(trigger.user, repo):
                run.verdict = "action_required"
                events.run(world, run, "requested")
            elif workflow.jobs:
                self.start(run)
            else:
                run.verdict = "startup_failure"
                events.run(world, run, "completed")

    def start(self, run: WorkflowRun, names: set[str] | None = None) -> None:
        world, jobs = self._world, self._plans[run][0].jobs
        run.verdict = None
        added = [
            checks.add(world, run.suite, it.name) for it in jobs if not names or it.name in names
        ]
        events.run(world, run, "requested")
        for check in added:
            checks.advance(world, check, "queued", created=True)
        self._proceed(run)
        if run.suite.status != "completed":
            events.run(world, run, "in_progress")

    def rerun(self, run: WorkflowRun, names: set[str]) -> None:
        """Run these jobs again, with those that need them, on the same commit as before."""
        jobs = self._plans[run][0].jobs
        for _ in jobs:
            keys = {job.key for job in jobs if job.name in names}
            names = names | {job.name for job in jobs if keys.intersection(job.needs)}
        run.attempt += 1
        self.start(run, names)

    def cancel(self, run: WorkflowRun) -> None:
        for job, task in self._tasks.items():
            if job.check.suite is run.suite:
                task.cancel()
        for check in run.suite.latest:
            if not check.conclusion:
                checks.advance(self._world, check, "completed", "cancelled")
        events.run(self._world, run, "completed")

    def finish(self, job: Job, conclusion: str, log: str) -> None:
        if job.check.conclusion is None:
            job.check.log = log
            checks.advance(self._world, job.check, "completed", conclusion)
            if run := job.check.suite.run:
                self._proceed(run)

    def _proceed(self, run: WorkflowRun) -> None:
        workflow, trigger = self._plans[run]
        latest = {check.name: check for check in run.suite.latest}
        for _ in workflow.jobs:  # skipping one job can free another
            for spec in workflow.jobs:
                needed = {
                    latest[it.name].conclusion for it in workflow.jobs if it.key in spec.needs
                }
                if latest[spec.name].status == "queued" and None not in needed:
                    self._decide(trigger, spec, latest[spec.name], needed)
        if run.suite.status == "completed":
            events.run(self._world, run, "completed")

    def _decide(
        self, trigger: Trigger, spec: JobSpec, check: CheckRun, needed: set[str | None]
    ) -> None:
        context = trigger.context | {
            "github.event_name": trigger.event,
            "github.actor": trigger.user.login,
            "github.repository": trigger.repo.full_name,
        }
        try:
            conclusion = None if conditions.holds(spec.condition, context, needed) else "skipped"
        except SyntaxError:
            conclusion, check.log = "failure", f"The sandbox cannot evaluate `if: {spec.condition}`"
        if conclusion:
            checks.advance(self._world, check, "completed", conclusion)
        else:
            self._begin(trigger, check, spec.settings)

    def _begin(self, trigger: Trigger, check: CheckRun, settings: Json) -> None:
        checks.advance(self._world, check, "in_progress")
        tree = trigger.repo.git.commit(trigger.commit).tree
        job = Job(
            self._world,
            trigger,
            check,
            check.name,
            trigger.branch,
            trigger.head,
            trigger.commit,
            tree,
            settings,
        )
        self.jobs.append(job)
        if self.work:
            self._tasks[job] = asyncio.create_task(self._do(job, self.work))

    async def _do(self, job: Job, work: Work) -> None:
        job.finish(*await work(job))
