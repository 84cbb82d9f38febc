"""`try`: test the PR on top of the trunk, report, and land nothing."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy import select

from bot import lookups
from bot.actions.call import Call
from bot.commands.model import Merge, Try
from bot.gate import check_policy
from bot.gate.checks import tally
from bot.gate.reasons import Conflicts, GaveUp, Reason
from bot.gate.verdict import judge_rights, judge_state
from bot.git.build import Change, Conflict
from bot.lifecycle.runs import was_pushed
from bot.lookups.cached_checks import fill_app_ids
from bot.lookups.ci import labels_to_pass_on
from bot.messages import merging, stacks, trying
from bot.messages.copies import Text
from bot.queue import candidates
from bot.queue.dry_merge import NOBODY, build
from bot.queue.likeness import Likeness, own_commits
from bot.queue.provenance import pin_stack, stack_faults
from bot.queue.rewrites import fork_points, left_the_trunk
from bot.queue.stack_finding import Stack, find_stack
from bot.queue.state import load_queue
from bot.queue.transitions import finish
from bot.queue.trunk import follow_trunk
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.queue_tables import Run
from bot.store.tables import Task

TASK = "try"
NEXT_RECHECK = 10  # seconds, while another try has the slot
KEEPS_PLACE = 60  # seconds for which a try that cannot start holds up those behind it


async def try_run(call: Call, options: Try) -> None:
    ctx, request, pr = call.ctx, call.request, call.pr
    loaded = await lookups.config(ctx)
    command = f"@{ctx.handle} try{stacks.option(options.stack)}"
    denied = judge_rights(request.actor, call.access, pr, loaded.config, Merge())
    if reasons := denied or judge_state(pr):
        return await call.refuse(reasons, command, "Try")
    stack = await find_stack(ctx, pr, options.stack)
    unfit = await stack_faults(ctx, request, stack) or await pin_stack(
        ctx, request, stack, options.sha, is_writer=call.is_writer
    )
    if unfit or loaded.fault:
        return await call.refuse([*unfit, *filter(None, [loaded.fault])], command, "Try")
    tip = pr.base_tip or pr.default_branch.tip
    workflows = await lookups.workflows(ctx, tip)
    points = await _fork_points(call, stack)
    replaced = await drop_tries(ctx, pr.number)
    ahead = [run.tell for run in await _running_tries(ctx) if run.tell]
    ahead += [task.number for task in await _waiting_tries(ctx)]
    deadline = ctx.now() + loaded.config.queue.timeout.total_seconds()
    ctx.add_task(
        TASK,
        pr.number,
        request=request.id,
        branch=stack.trunk,
        head=pr.head,
        fork_points=points,
        layers=[(layer.pr.number, layer.commit, layer.after) for layer in stack.layers],
        words=(pr.title, pr.body),
        labels=await labels_to_pass_on(ctx, pr, workflows, tip),
        since=ctx.now(),
        deadline=deadline,
    )
    started = trying.started(pr.head, stack.trunk, stack.beneath, ahead, deadline)
    await call.answer("started", started + trying.REPLACES * replaced)


async def _fork_points(call: Call, stack: Stack) -> list[str]:
    bottom, top = stack.layers[0].pr, stack.layers[-1].commit
    if bottom.base == stack.trunk and bottom.base_tip:
        tip, rewrites = bottom.base_tip, bottom.base_rewrites
    else:
        tip, rewrites = bottom.default_branch.tip, ()
    return await fork_points(call.ctx, top, tip, rewrites, call.request.at)


async def drop_tries(ctx: StepContext, number: int) -> bool:
    """Stop the PR's tries, waiting or running, and return whether it had any."""
    tasks = [task for task in await _waiting_tries(ctx) if task.number == number]
    for task in tasks:
        await ctx.db.delete(task)
    await ctx.db.flush()
    runs = [run for run in await _running_tries(ctx) if run.tell == number]
    for run in runs:
        finish(ctx, run, "cancelled")
    return bool(tasks or runs)


async def start_try(ctx: StepContext, task: Task) -> float | None:
    """Start a try in its turn. Tries share a slot of their own, apart from the queue."""
    details = task.details
    if "ref" in details:  # an attempt was cut short, and its run may even have ended
        begun = select(Run.phase).where(Run.repo_id == ctx.repo.id, Run.ref == details["ref"])
        if any(map(was_pushed, await ctx.db.scalars(begun))):
            return None
    if await _has_turn(ctx, task):
        await _start(ctx, task)
    elif ctx.now() >= details["deadline"]:
        await _fail(ctx, task, GaveUp(ctx.now() - details["since"], trying.no_turn()))
    else:
        task.at = ctx.now()  # it is waiting, not failing
        return ctx.now() + NEXT_RECHECK
    return None


async def _has_turn(ctx: StepContext, task: Task) -> bool:
    return not await _running_tries(ctx) and not any(
        other.id < task.id and other.at > ctx.now() - KEEPS_PLACE
        for other in await _waiting_tries(ctx)
    )


async def _start(ctx: StepContext, task: Task) -> None:
    branch, head, layers = (task.details[key] for key in ("branch", "head", "layers"))
    queue = await load_queue(ctx, branch)
    await follow_trunk(queue)
    points = task.details.get("fork_points", ())
    if lost := await left_the_trunk(ctx, layers[-1][1], points, branch, queue.row.tip):
        return await _fail(ctx, task, lost[0])
    changes = [Change(n, commit, "Trial", NOBODY, "squash", after) for n, commit, after in layers]
    built = await build(ctx, queue.row.tip, changes)
    if isinstance(built, Conflict):
        pr = await ctx.github.read.pull_request(built.change)
        return await _fail(ctx, task, Conflicts(branch, built.files, pr))
    rules = await lookups.rules(ctx, branch, ctx.cycle.began)
    own = check_policy.for_pull_request(queue.config, rules, Merge())
    checks = await fill_app_ids(ctx, head, await ctx.github.read.checks(head), own)
    results = tally(checks, own)
    tip = queue.row.tip
    policy = check_policy.for_candidate(
        queue.config, own, results, await lookups.workflows(ctx, tip)
    )
    likeness = Likeness(
        [Text(*task.details.get("words", ("", "")))],
        await own_commits(ctx, tip, [changes[-1].head]),
        [task.details.get("labels", ())],
    )
    run = await candidates.prepare(queue, [], policy, built.tree, likeness, [task.number])
    run.purpose, run.tell, run.tried = "try", task.number, head
    task.details = task.details | {"ref": run.ref}
    ctx.wake_at(ctx.now())
    await candidates.publish(queue, run)


async def _fail(ctx: StepContext, task: Task, reason: Reason) -> None:
    failure = merging.failed([reason], f"@{ctx.handle} try", "Try")
    await say(ctx, task.number, f"task {task.id}", failure)


async def _waiting_tries(ctx: StepContext) -> Sequence[Task]:
    query = select(Task).where(Task.repo_id == ctx.repo.id, Task.kind == TASK)
    return (await ctx.db.scalars(query.order_by(Task.id))).all()


async def _running_tries(ctx: StepContext) -> list[Run]:
    query = select(Run).where(~Run.retired, Run.repo_id == ctx.repo.id, Run.purpose == "try")
    return [run for run in await ctx.db.scalars(query) if run.state == "running"]
