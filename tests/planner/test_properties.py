"""Random days with everything that can happen live. `Desk` checks each step as it takes it:

only green trees land, within the batch; slots are never exceeded; order and conflicts are
respected; an ejection has two failures and a pass without the change; the queue never stalls.
"""

import random
from dataclasses import replace

import pytest

from bot.planner.plan import plan
from tests.planner.desk import Desk


def live_a_day(seed, flaky, events=60, clashes=0.3, upsets=0):
    dice = random.Random(seed)
    jobs = tuple(f"job {n}" for n in range(dice.choice([1, 2, 4])))
    faults, outage = [], []
    desk = Desk(
        slots=dice.choice([1, 2, 4, 8]),
        batch=dice.choice([None, None, 1, 3]),
        jobs=jobs,
        fails=lambda tree: [job for job, names in faults if names <= tree] + outage,
        minutes=dice.choice([1e-4, 30, 600]),
    )

    def some_waiting(chance):
        names = desk.named(desk.waiting)
        return [dice.choice(names)] if names and dice.random() < chance else []

    def upset():
        match dice.randrange(5):
            case 0:
                desk.limits = replace(desk.limits, slots=dice.choice([1, 2, 8]))
            case 1:
                for name in some_waiting(1):
                    desk.step_aside(name)
            case 2:
                desk.come_back()
            case 3:
                desk.alone.update(some_waiting(1))
            case 4:
                outage[:] = [] if outage else [dice.choice(jobs)]

    pace = dice.choice([0, 1]) if upsets else 1  # at 0, runs take no time at all
    desk.tick *= pace
    for event in range(events):
        desk.now += pace * dice.expovariate(8 / desk.minutes)
        if upsets and dice.random() < upsets:
            upset()
        roll = dice.random()
        if roll < 0.3:
            name, after = f"pr {event}", some_waiting(0.15)
            if dice.random() < 0.2:
                faults.append((dice.choice(jobs), {name, *some_waiting(clashes)}))
            rivals = [] if after else some_waiting(0.1)
            desk.add(name, priority=dice.choice([0, 0, 0, 5]), after=after, conflicts=rivals)
        elif roll < 0.33:
            for name in some_waiting(1):
                desk.withdraw(name)
        elif roll < 0.35:
            desk.push(f"push {event}")
        elif desk.running:
            desk.next_job(dice.choice(desk.running), flake=dice.random() < flaky)
        desk.decide()
        if event % 10 == 0:
            assert plan(desk.queue(), desk.history) == desk.plan
    outage.clear()
    desk.come_back()
    desk.work()
    while desk.waiting:  # the trunk was red, and is due another test
        desk.now = desk.plan.wake_at
        desk.work()
    return desk, faults


def seeds(quick, exhaustive):
    more = [pytest.param(seed, marks=pytest.mark.long) for seed in range(quick, exhaustive)]
    return [*range(quick), *more]


@pytest.mark.parametrize("seed", seeds(12, 300))
def test_every_change_gets_a_verdict_and_no_fault_lands(seed):
    desk, faults = live_a_day(seed, flaky=0.1)

    assert sorted([*desk.landed, *desk.ejected, *desk.dropped]) == sorted(desk.names)
    assert not any(names <= desk.trunk for _, names in faults)


@pytest.mark.parametrize("seed", seeds(12, 300))
def test_without_flakes_only_the_faulty_are_ejected(seed):
    desk, faults = live_a_day(1000 + seed, flaky=0)

    for name, ejection in desk.ejected.items():
        assert any(job == ejection.job and name in names for job, names in faults)


@pytest.mark.parametrize("seed", seeds(6, 300))
def test_upsets_neither_stall_the_queue_nor_let_a_fault_land(seed):
    """Slots change, changes step aside or must go alone, CI has outages, the clock stands still."""
    desk, faults = live_a_day(2000 + seed, flaky=0.05, upsets=0.3)

    assert sorted([*desk.landed, *desk.ejected, *desk.dropped]) == sorted(desk.names)
    assert not any(names <= desk.trunk for _, names in faults)


@pytest.mark.parametrize("flaky", [0, 0.05])
@pytest.mark.parametrize("seed", seeds(4, 300))
def test_whenever_partners_are_named_the_true_one_is_among_them(seed, flaky):
    desk, faults = live_a_day(3000 + seed, flaky, events=80, clashes=0.9)

    for name, (named, proven) in desk.blamed.items():
        ejection = desk.ejected[name]
        own = [
            names
            for job, names in faults
            if job == ejection.job and name in names
            if any(names <= desk.trees[run] for run in ejection.evidence)
        ]
        if {name} in own:
            assert not proven
        elif own or proven:
            assert set().union(*own).intersection(named)
