"""`try`: test the PR on top of the trunk, report, and land nothing."""

from __future__ import annotations

from sqlalchemy import select

from bot.actions.call import Call
from bot.commands.model import Merge, Try
from bot.gate import check_policy
from bot.gate.checks import tally
from bot.gate.reasons import Conflicts
from bot.gate.verdict import judge_rights, judge_state
from bot.git.build import Conflict, merged_tree
from bot.messages import merging, trying
from bot.queue import candidates
from bot.queue.advance import current_line
from bot.queue.provenance import pin
from bot.queue.stack_finding import find_stack
from bot.store.queue_tables import Run
from bot.store.tables import Errand
from bot.work import lookups
from bot.work.context import Work
from bot.work.outbox import say

ERRAND = "try"
NEXT_LOOK = 15  # seconds, while another try has the slot


async def try_run(call: Call, options: Try) -> None:
    work, request, pr = call.work, call.request, call.pr
    loaded = await lookups.config(work)
    reasons = judge_rights(request.actor, call.access, pr, loaded.config, Merge()) or judge_state(
        pr
    )
    reasons = reasons or await pin(work, request, pr, options.sha, is_writer=call.is_writer)
    stack = None if reasons else await find_stack(work, pr)
    if stack is None or stack.faults or loaded.fault:
        faults = [*reasons, *(stack.faults if stack else ()), *filter(None, [loaded.fault])]
        return await call.refuse(faults, f"@{work.handle} try", "Try")
    await drop_tries(work, pr.number)
    top = stack.layers[-1]
    work.errand(ERRAND, pr.number, branch=stack.trunk, head=pr.head, commit=top.commit)
    await call.answer("started", trying.started(pr.head, stack.trunk))


async def drop_tries(work: Work, number: int) -> bool:
    """Whether the PR had any, waiting or running."""
    waiting = select(Errand).where(
        Errand.repo_id == work.repo.id, Errand.kind == ERRAND, Errand.number == number
    )
    errands = (await work.db.scalars(waiting)).all()
    for errand in errands:
        await work.db.delete(errand)
    runs = [run for run in await _running_tries(work) if run.tell == number]
    for run in runs:
        candidates.stop(work, run, "cancelled")
    return bool(errands or runs)


async def start_try(work: Work, errand: Errand) -> float | None:
    """Tries share one slot of their own, so they neither starve the queue nor wait on it."""
    branch, head, commit = (errand.details[key] for key in ("branch", "head", "commit"))
    running = await _running_tries(work)
    if any(run.tell == errand.number and run.pushed for run in running):
        return None
    if running:
        return work.now() + NEXT_LOOK
    line = await current_line(work, branch)
    await work.mirror.ensure(line.queue.tip, commit)
    tree = await merged_tree(work.mirror, line.queue.tip, commit)
    if isinstance(tree, Conflict):
        failure = merging.failed([Conflicts(branch, tree.files)], f"@{work.handle} try", "Try")
        await say(work, errand.number, f"errand {errand.id}", failure)
        return None
    rules = await lookups.rules(work, branch, work.visit.began)
    own = check_policy.for_pull_request(line.config, rules, Merge())
    results = tally(await work.github.read.checks(head), own)
    policy = check_policy.for_candidate(line.config, own, results)
    run = await candidates.prepare(line, [], policy, tree, [errand.number])
    run.purpose, run.tell, run.tried = "try", errand.number, head
    work.wake_at(work.now())
    await candidates.publish(line, run)
    return None


async def _running_tries(work: Work) -> list[Run]:
    query = select(Run).where(~Run.retired, Run.repo_id == work.repo.id, Run.purpose == "try")
    return [run for run in await work.db.scalars(query) if run.state == "running"]
