"""Starts workflow runs for pushes, pull requests and reviews, and hands their jobs to `work`."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial

from bot.sandbox import checks, events
from bot.sandbox.ci import checkout, triggers, workflows
from bot.sandbox.ci.concurrency import Groups
from bot.sandbox.ci.execution import Flow, Setting
from bot.sandbox.ci.jobs import Ending, Job
from bot.sandbox.ci.triggers import Trigger
from bot.sandbox.ci.values import WorkflowError
from bot.sandbox.ci.workflows import Workflow
from bot.sandbox.errors import found
from bot.sandbox.git.objects import ZERO, Commit
from bot.sandbox.model import HEADS, Account, CheckRun, Json, Move, Pull, Repo, Suite, WorkflowRun
from bot.sandbox.world import World

Work = Callable[[Job], Awaitable[tuple[str, str]]]  # gives a conclusion and a log
TARGET, REVIEW = "pull_request_target", "pull_request_review"


class Runner:
    def __init__(self, world: World) -> None:
        self.jobs: list[Job] = []
        self.work: Work | None = None
        self.runners: int | None = None  # jobs of workflows at once; the rest wait their turn
        self.vars: dict[str, str] = {}
        self.problems: list[str] = []  # what could not be evaluated
        self._world = world
        self._enabled = False
        self._outside: list[str] = []
        self._flows: dict[WorkflowRun, Flow] = {}
        self._started: dict[Trigger, list[Suite | CheckRun]] = defaultdict(list)
        self._groups: dict[Repo, Groups] = defaultdict(Groups)
        self._workflow_ids: dict[tuple[Repo, str], int] = defaultdict(world.next_id)
        self._run_counts: Counter[int] = Counter()  # by workflow id
        self._endings: dict[Job, Ending] = {}
        self._queued: dict[Job, Ending] = {}
        self._tasks: dict[Job, asyncio.Task[None]] = {}

    def enable(self, work: Work | None = None) -> None:
        """Run workflows from now on. Without `work`, jobs wait for `Job.finish`."""
        self._enabled, self.work = True, work

    def enable_outside(self, *names: str, work: Work | None = None) -> None:
        """Have the `ci` App report these checks on pull requests, and on nothing else."""
        self._outside, self.work = list(names or ["test"]), work or self.work

    @property
    def running(self) -> list[Job]:
        return [job for job in self._endings if job.check.conclusion is None]

    @property
    def busy(self) -> bool:
        return not all(task.done() for task in self._tasks.values())

    @property
    def passed_trees(self) -> set[str]:
        """The trees on which all that one `push` or `pull_request` event started has succeeded."""
        return {
            trigger.repo.git.commit(trigger.commit).tree
            for trigger, started in self._started.items()
            if trigger.event in ("push", "pull_request")
            and {it.conclusion for it in started} - {"skipped"} == {"success"}
        }

    async def idle(self) -> None:
        """Wait for the jobs that `work` is doing, and raise what it raised."""
        while self._tasks:
            job, task = next(iter(self._tasks.items()))
            if not task.done():
                await asyncio.wait([task])
            if self._tasks.pop(job, None) and not task.cancelled():
                task.result()

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await self.idle()

    def on_push(self, user: Account, move: Move, commits: list[Commit]) -> None:
        repo, branch = move.repo, move.ref.removeprefix(HEADS)
        if not self._enabled or repo.parent or _skips(repo, move.new):
            return
        old: str | None = move.old
        if old == ZERO:
            old = next(iter(commits[0].parents), None) if commits else move.new
        paths = [change.path for change in repo.git.diff(old, move.new)]
        render = partial(events.push_payload, self._world, user, move, commits)
        trigger = Trigger(repo, "push", user, branch, move.new, move.new, move.ref, render)
        self._launch(trigger, branch, paths)

    def on_pull(self, user: Account, pull: Pull, action: str, details: Json) -> None:
        repo, world = pull.repo, self._world
        if not (self._enabled or self._outside):
            return
        render = partial(events.issue_payload, world, user, pull, action, details)
        ref = HEADS + repo.default_branch
        tip = repo.refs.get(ref, pull.base_tip)
        target = Trigger(repo, TARGET, user, pull.branch, pull.head, tip, ref, render, pull, action)
        trigger = None
        if not _skips(repo, pull.head) and (merge := triggers.tested(world, pull)):
            trigger = replace(target, event="pull_request", commit=merge[0], ref=merge[1])
        if self._enabled:
            paths = [change.path for change in repo.git.proposed(pull.base_tip, pull.head)]
            for each in filter(None, [trigger, target]):
                self._launch(each, pull.base, paths)
        if trigger and action in workflows.DEFAULT_TYPES:
            for name in self._outside:
                self._build_outside(trigger, name)

    def on_review(self, user: Account, pull: Pull, action: str, render: Callable[[], Json]) -> None:
        if self._enabled and (merge := triggers.tested(self._world, pull)):
            where = pull.branch, pull.head, *merge
            self._launch(Trigger(pull.repo, REVIEW, user, *where, render, pull, action), "", [])

    def dispatch(self, user: Account, repo: Repo, branch: str, file: str, inputs: Json) -> bool:
        """Start a workflow by hand. False if it has no such trigger."""
        trigger = self._on_branch(repo, "workflow_dispatch", user, branch, {"inputs": inputs})
        return self._launch(trigger, branch, [], only=f"{workflows.FOLDER}/{file}")

    def start_dynamic(self, repo: Repo, branch: str, name: str) -> None:
        """A run of one job that GitHub starts with no workflow file, as for Copilot's review."""
        trigger = self._on_branch(repo, "dynamic", self._world.actions_app.bot, branch, {})
        text = json.dumps({"name": name, "on": "dynamic", "jobs": {"dynamic": {"name": name}}})
        self._run(trigger, workflows.parse(f"dynamic/{name}", text), {})

    def _on_branch(self, repo: Repo, event: str, user: Account, branch: str, own: Json) -> Trigger:
        ref, tip = HEADS + branch, found(repo.tip(branch), f"No ref found for: {branch}")
        render = partial(events.payload, self._world, repo, user, own | {"ref": ref})
        return Trigger(repo, event, user, branch, tip, tip, ref, render)

    def _build_outside(self, trigger: Trigger, name: str) -> None:
        world, where = self._world, (trigger.repo, self._world.ci_app, trigger.head)
        suite = checks.suite_of(*where) or checks.new_suite(world, *where, None)
        check = checks.add(world, suite, name)
        checks.advance(world, check, "queued", created=True)
        self._started[trigger].append(check)

        def end(conclusion: str, log: str) -> None:
            check.log = log
            checks.advance(world, check, "completed", conclusion)

        given = {"github": triggers.github_context(world, trigger, None)}
        self.begin(Job(self, world, trigger, check, name, name, "", {}, given), end)

    def _launch(self, trigger: Trigger, branch: str, paths: list[str], only: str = "") -> bool:
        files = workflows.read(trigger.repo, trigger.commit)
        started = [
            workflow
            for workflow in files.values()
            if only in ("", workflow.path)
            and workflow.starts_on(trigger.event, branch, paths, trigger.action)
        ]
        for workflow in started:
            self._run(trigger, workflow, files)
        return bool(started)

    def _run(self, trigger: Trigger, workflow: Workflow, files: dict[str, Workflow]) -> None:
        world, repo, run = self._world, trigger.repo, self._new_run(trigger, workflow)
        setting = Setting(self, world, trigger, run, self._groups[repo], files)
        flow = Flow(setting, workflow, partial(self._begun, run), partial(self._ended, run))
        try:
            flow.inputs = trigger.payload.get("inputs", {})
            workflows.check(workflow, files)
            flow.prepare()
        except WorkflowError as error:
            setting.problem(workflow.path, error)
            run.status, run.conclusion = "completed", "startup_failure"
            events.run(world, run, "completed")
            return
        self._flows[run] = flow
        self._started[trigger].append(run.suite)
        from_fork = trigger.event in ("pull_request", REVIEW) and run.head_repo is not repo
        by_copilot = trigger.event == REVIEW and trigger.user.login.startswith("copilot-")
        if by_copilot or (from_fork and not world.can_push(trigger.user, repo)):
            run.status, run.conclusion = "completed", "action_required"
            events.run(world, run, "requested")
        else:
            self.start(run)

    def _new_run(self, trigger: Trigger, workflow: Workflow) -> WorkflowRun:
        world, repo = self._world, trigger.repo
        suite = checks.new_suite(world, repo, world.actions_app, trigger.head, trigger.branch)
        workflow_id = self._workflow_ids[repo, workflow.path]
        self._run_counts[workflow_id] += 1
        run = suite.run = WorkflowRun(
            world.next_id(),
            suite=suite,
            workflow_id=workflow_id,
            name=workflow.name,
            path=workflow.path,
            event=trigger.event,
            number=self._run_counts[workflow_id],
            actor=trigger.user,
            triggering_actor=trigger.user,
            head_repo=trigger.pull.head_repo if trigger.pull else repo,
        )
        repo.runs[run.id] = run
        return run

    def start(self, run: WorkflowRun) -> None:
        flow = self._flows[run]
        waits = flow.setting.groups.must_wait(flow.claim)
        run.status, run.conclusion = "pending" if waits else "queued", None
        events.run(self._world, run, "requested")
        flow.start()

    def rerun(self, run: WorkflowRun, jobs: Iterable[CheckRun], user: Account) -> None:
        """Run these jobs again, with those that need them, on the same commit as before."""
        flow = self._flows[run]
        run.attempt, run.triggering_actor = run.attempt + 1, user
        flow.reset(set(jobs))
        flow.prepare()
        self.start(run)

    def cancel(self, run: WorkflowRun, force: bool = False) -> None:
        self._flows[run].cancel(force)

    def _begun(self, run: WorkflowRun) -> None:
        run.status = "queued"

    def _ended(self, run: WorkflowRun, conclusion: str) -> None:
        run.status, run.conclusion = "completed", conclusion
        run.suite.updated_at = self._world.now()
        events.suite(self._world, run.suite.app.bot, run.suite, "completed")
        events.run(self._world, run, "completed")

    def begin(self, job: Job, ending: Ending) -> None:
        if job.check.suite.run and self.runners is not None:
            self._queued[job] = ending
            self._hand_out_runners()
        else:
            self._execute(job, ending)

    def _hand_out_runners(self) -> None:
        busy = sum(job.check.suite.run is not None for job in self._endings)
        free = len(self._queued) if self.runners is None else max(0, self.runners - busy)
        for job in list(self._queued)[:free]:
            self._execute(job, self._queued.pop(job))

    def _execute(self, job: Job, ending: Ending) -> None:
        checks.advance(self._world, job.check, "in_progress")
        if (run := job.check.suite.run) and run.status != "in_progress":
            run.status = "in_progress"
            events.run(self._world, run, "in_progress")
        self.jobs.append(job)
        opening = checkout.log(job)
        self._endings[job] = lambda result, log: ending(result, checkout.before(opening, log))
        if self.work:
            self._tasks[job] = asyncio.create_task(self._do(job, self.work))

    def finish(self, job: Job, conclusion: str, log: str) -> None:
        if ending := self._endings.pop(job, None) or self._queued.pop(job, None):
            ending(conclusion, log)
            self._hand_out_runners()

    def abort(self, job: Job) -> None:
        if task := self._tasks.get(job):
            task.cancel()
        self.finish(job, "cancelled", "")

    async def _do(self, job: Job, work: Work) -> None:
        job.finish(*await work(job))


def _skips(repo: Repo, sha: str) -> bool:
    return bool(workflows.SKIP.search(repo.git.commit(sha).message))
