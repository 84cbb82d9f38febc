"""`try`: test the PR on top of the trunk, report, and land nothing."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy import select

from bot.actions.call import Call
from bot.commands.model import Merge, Try
from bot.gate import check_policy
from bot.gate.checks import tally
from bot.gate.reasons import Conflicts, GaveUp, Reason
from bot.gate.verdict import judge_rights, judge_state
from bot.git.build import Change, Conflict
from bot.messages import merging, stacks, trying
from bot.messages.copies import Text
from bot.queue import candidates
from bot.queue.likeness import Likeness, own_commits
from bot.queue.line import load_line
from bot.queue.provenance import pin_stack, stack_faults
from bot.queue.rewrites import fork_points, left_the_trunk
from bot.queue.stack_finding import Stack, find_stack
from bot.queue.trial import NOBODY, build
from bot.queue.trunk import follow_trunk
from bot.store.queue_tables import Run
from bot.store.tables import Errand
from bot.work import lookups
from bot.work.ci import labels_to_pass_on
from bot.work.context import Work
from bot.work.outbox import say
from bot.work.watch import identify

ERRAND = "try"
NEXT_LOOK = 10  # seconds, while another try has the slot
KEEPS_PLACE = 60  # seconds for which a try that cannot start holds up those behind it


async def try_run(call: Call, options: Try) -> None:
    work, request, pr = call.work, call.request, call.pr
    loaded = await lookups.config(work)
    command = f"@{work.handle} try{stacks.option(options.stack)}"
    denied = judge_rights(request.actor, call.access, pr, loaded.config, Merge())
    if reasons := denied or judge_state(pr):
        return await call.refuse(reasons, command, "Try")
    stack = await find_stack(work, pr, options.stack)
    unfit = await stack_faults(work, request, stack) or await pin_stack(
        work, request, stack, options.sha, is_writer=call.is_writer
    )
    if unfit or loaded.fault:
        return await call.refuse([*unfit, *filter(None, [loaded.fault])], command, "Try")
    tip = pr.base_tip or pr.default_branch.tip
    workflows = await lookups.workflows(work, tip)
    points = await _fork_points(call, stack)
    replaced = await drop_tries(work, pr.number)
    ahead = [run.tell for run in await _running_tries(work) if run.tell]
    ahead += [errand.number for errand in await _waiting_tries(work)]
    deadline = work.now() + loaded.config.queue.timeout.total_seconds()
    work.errand(
        ERRAND,
        pr.number,
        request=request.id,
        branch=stack.trunk,
        head=pr.head,
        fork_points=points,
        layers=[(layer.pr.number, layer.commit, layer.after) for layer in stack.layers],
        words=(pr.title, pr.body),
        labels=await labels_to_pass_on(work, pr, workflows, tip),
        since=work.now(),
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
    return await fork_points(call.work, top, tip, rewrites, call.request.at)


async def drop_tries(work: Work, number: int) -> bool:
    """Whether the PR had any, waiting or running."""
    errands = [errand for errand in await _waiting_tries(work) if errand.number == number]
    for errand in errands:
        await work.db.delete(errand)
    await work.db.flush()
    runs = [run for run in await _running_tries(work) if run.tell == number]
    for run in runs:
        candidates.stop(work, run, "cancelled")
    return bool(errands or runs)


async def start_try(work: Work, errand: Errand) -> float | None:
    """Tries share one slot of their own, so they neither starve the queue nor wait on it."""
    details = errand.details
    if "ref" in details:  # an attempt was cut short, and its run may even have ended
        begun = select(Run.id).where(Run.repo_id == work.repo.id, Run.ref == details["ref"])
        if await work.db.scalar(begun.where(Run.pushed)):
            return None
    if await _has_turn(work, errand):
        await _start(work, errand)
    elif work.now() >= details["deadline"]:
        await _fail(work, errand, GaveUp(work.now() - details["since"], trying.no_turn()))
    else:
        errand.at = work.now()  # it is waiting, not failing
        return work.now() + NEXT_LOOK
    return None


async def _has_turn(work: Work, errand: Errand) -> bool:
    return not await _running_tries(work) and not any(
        other.id < errand.id and other.at > work.now() - KEEPS_PLACE
        for other in await _waiting_tries(work)
    )


async def _start(work: Work, errand: Errand) -> None:
    branch, head, layers = (errand.details[key] for key in ("branch", "head", "layers"))
    line = await load_line(work, branch)
    await follow_trunk(line)
    points = errand.details.get("fork_points", ())
    if lost := await left_the_trunk(work, layers[-1][1], points, branch, line.queue.tip):
        return await _fail(work, errand, lost[0])
    changes = [Change(n, commit, "Trial", NOBODY, "squash", after) for n, commit, after in layers]
    built = await build(work, line.queue.tip, changes)
    if isinstance(built, Conflict):
        pr = await work.github.read.pull_request(built.change)
        return await _fail(work, errand, Conflicts(branch, built.files, pr))
    rules = await lookups.rules(work, branch, work.visit.began)
    own = check_policy.for_pull_request(line.config, rules, Merge())
    checks = await identify(work, head, await work.github.read.checks(head), own)
    results = tally(checks, own)
    tip = line.queue.tip
    policy = check_policy.for_candidate(
        line.config, own, results, await lookups.workflows(work, tip)
    )
    likeness = Likeness(
        [Text(*errand.details.get("words", ("", "")))],
        await own_commits(work, tip, [changes[-1].head]),
        [errand.details.get("labels", ())],
    )
    run = await candidates.prepare(line, [], policy, built.tree, likeness, [errand.number])
    run.purpose, run.tell, run.tried = "try", errand.number, head
    errand.details = errand.details | {"ref": run.ref}
    work.wake_at(work.now())
    await candidates.publish(line, run)


async def _fail(work: Work, errand: Errand, reason: Reason) -> None:
    failure = merging.failed([reason], f"@{work.handle} try", "Try")
    await say(work, errand.number, f"errand {errand.id}", failure)


async def _waiting_tries(work: Work) -> Sequence[Errand]:
    query = select(Errand).where(Errand.repo_id == work.repo.id, Errand.kind == ERRAND)
    return (await work.db.scalars(query.order_by(Errand.id))).all()


async def _running_tries(work: Work) -> list[Run]:
    query = select(Run).where(~Run.retired, Run.repo_id == work.repo.id, Run.purpose == "try")
    return [run for run in await work.db.scalars(query) if run.state == "running"]
