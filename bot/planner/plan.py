"""The planner: a belief about the changes, a verdict if one is due, and else a choice of runs."""

from __future__ import annotations

from bot.planner.belief import troubles
from bot.planner.choice import Chooser
from bot.planner.constraints import Lineup
from bot.planner.evidence import Evidence
from bot.planner.forecast import Forecast
from bot.planner.history import History
from bot.planner.model import Cancel, Plan, Queue
from bot.planner.red_trunk import nurse
from bot.planner.verdict import convictions, landing


def plan(queue: Queue, history: History) -> Plan:
    """The next steps. The same queue and history always give the same ones."""
    lineup = Lineup(queue)
    if land := landing(queue, lineup):
        return Plan((land,))
    running = [run for run in queue.runs if run.state == "running"]
    void = [
        r for r in running if not queue.waiting or (r.trunk < queue.outside_push and not r.holds)
    ]
    if void or not queue.waiting:
        return Plan(tuple(Cancel(run.id) for run in void))
    if held := nurse(queue, history):
        return held

    evidence = Evidence(queue, history)
    belief = troubles(evidence, history)
    convicted = list(convictions(belief))
    for conviction in convicted:
        if eject := conviction.ejection(evidence, lineup):
            return Plan((eject,))
    going = {lineup.unlanded(run) for run in running}
    for conviction in convicted if len(running) < queue.limits.slots else ():
        for start in conviction.missing_runs(evidence, lineup):
            if frozenset(start.changes) not in going:
                return Plan((start,))

    forecast = Forecast(evidence, belief, history, lineup)
    chooser = Chooser(queue, lineup, forecast, {conviction.change for conviction in convicted})
    return Plan(tuple(chooser.steps()))
