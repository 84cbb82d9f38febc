"""What is learnt, and the ETAs that come of it."""

import msgspec
import pytest

from bot.planner.eta import etas
from bot.planner.history import History, Timing, record
from bot.planner.model import Change, Land, Limits, Queue, Run
from bot.planner.simulator import Simulator
from bot.planner.trace import Workload
from tests.planner.desk import Desk


def test_a_queue_measures_the_repository_that_it_serves():
    true = Workload(prs_per_day=25, ci_minutes=12, flaky=0.2, broken=0.1, jobs=3)
    simulator = Simulator(true.trace(slots=3, days=12, seed=1))
    simulator.play()
    measured = Workload.measured(simulator.history)

    assert measured.jobs == 3
    assert measured.prs_per_day == pytest.approx(25, abs=2)
    assert measured.ci_minutes == pytest.approx(12, rel=0.1)
    assert measured.flaky == pytest.approx(0.2, abs=0.06)
    assert measured.broken == pytest.approx(0.1, abs=0.04)


def test_history_stays_small_when_every_run_has_new_job_names():
    history, sizes = History(), []
    for n in range(300):
        now = n * 500.0
        run = Run(n, (n,), now, n, True, "passed", now + 9, ((f"job {n}", now + 9),))
        history = record(history, Queue(now, Limits(1), (Change(n, now),), (run,), n, {}), Land(n))
        sizes.append(len(msgspec.json.encode(history)))

    assert sizes[-1] < 1.1 * sizes[100]


def test_a_late_job_predicts_a_long_run_only_if_it_used_to():
    telling = idle = Timing()
    for n in range(40):
        telling = telling.including(job=2 + n % 2, run=20 + 10 * (n % 2))
        idle = idle.including(job=2 + n % 2, run=20 + 10 * (n // 2 % 2))

    assert telling.run_minutes(3) == pytest.approx(30, abs=0.5)
    assert idle.run_minutes(3) == pytest.approx(25, abs=0.5)


def test_there_is_no_eta_until_a_run_was_timed():
    desk = Desk()
    desk.add("a")
    assert etas(desk.queue(), desk.history) == {}


def test_etas_follow_the_runs_and_then_the_slots():
    desk = Desk(slots=2, batch=1)
    desk.learn(3)
    desk.add("a", "b", "c", "d", "e")
    desk.decide()
    desk.now += 10
    desk.add("urgent", priority=1)
    found = {desk.names[c]: round(eta) for c, eta in etas(desk.queue(), desk.history).items()}

    assert found == {"a": 20, "b": 20, "urgent": 50, "c": 50, "d": 80, "e": 80}
