"""The planner's entry point: land or eject if either is due, and else choose the runs."""

from __future__ import annotations

from bot.planner.belief import posteriors
from bot.planner.choice import Chooser
from bot.planner.constraints import Constraints
from bot.planner.evidence import Evidence
from bot.planner.forecast import Forecaster
from bot.planner.history import History
from bot.planner.model import Cancel, Plan, Queue
from bot.planner.red_trunk import plan_red_trunk
from bot.planner.verdict import find_culprits, landing


def plan(queue: Queue, history: History) -> Plan:
    """Decide the next steps. The same queue and history always give the same ones."""
    constraints = Constraints(queue)
    if land := landing(queue, constraints):
        return Plan((land,))
    running = [run for run in queue.runs if run.state == "running"]
    void = [
        r for r in running if not queue.waiting or (r.trunk < queue.outside_push and not r.holds)
    ]
    if void or not queue.waiting:
        return Plan(tuple(Cancel(run.id) for run in void))
    if red_trunk_plan := plan_red_trunk(queue, history):
        return red_trunk_plan

    evidence = Evidence(queue, history)
    belief = posteriors(evidence, history)
    culprits = list(find_culprits(belief))
    ready = [culprit for culprit in culprits if constraints.waiting[culprit.change].is_ready]
    for culprit in ready:
        if eject := culprit.ejection(evidence, constraints):
            return Plan((eject,))
    going = {constraints.unlanded(run) for run in running}
    for culprit in ready if len(running) < queue.limits.slots else ():
        for start in culprit.missing_runs(evidence, constraints):
            if frozenset(start.changes) not in going:
                return Plan((start,))

    forecaster = Forecaster(evidence, belief, history, constraints)
    chooser = Chooser(queue, constraints, forecaster, {culprit.change for culprit in culprits})
    return Plan(tuple(chooser.steps()))
