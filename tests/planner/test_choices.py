"""What is started, given up and landed."""

from dataclasses import replace

import pytest

from bot.planner.constants import MAX_OVERTAKES
from bot.planner.model import Run
from tests.planner.desk import Desk, together


@pytest.mark.parametrize("minutes", [1e-4, 30, 600])
@pytest.mark.parametrize("earlier", [0, 5])
def test_a_change_in_an_idle_queue_gets_one_run_at_once(minutes, earlier):
    desk = Desk(minutes=minutes)
    desk.learn(earlier)
    desk.add("a")
    desk.decide()
    assert desk.testing == [["a"]]

    desk.add("b")
    desk.decide()
    assert ["a", "b"] in desk.testing
    assert desk.work() == 1
    assert desk.landed == ["a", "b"]


def test_a_green_run_does_not_wait_for_one_that_never_reports():
    desk = Desk()
    desk.add("a")
    desk.decide()
    desk.add("b")
    desk.decide()
    desk.finish(desk.run_of("a", "b"))
    desk.decide()

    assert desk.landings == [["a", "b"]]
    assert desk.testing == []


@pytest.mark.parametrize("minutes_later, restarts", [(1, True), (25, False)])
def test_only_a_young_run_is_restarted_for_late_arrivals(minutes_later, restarts):
    desk = Desk(slots=1)
    desk.learn()
    desk.add("a")
    desk.decide()
    desk.now += minutes_later
    desk.add("b", "c")
    desk.decide()

    assert desk.testing == [["a", "b", "c"] if restarts else ["a"]]


@pytest.mark.parametrize("batch", [None, 1])
def test_once_the_slots_are_lowered_nothing_starts_until_the_runs_fit_them(batch):
    desk = Desk(slots=4, batch=batch)
    desk.learn()
    for name in "abcd":
        desk.add(name)
        desk.decide()
        desk.now += 1
    desk.limits = replace(desk.limits, slots=1)
    desk.finish(desk.running[0], flake=True)
    desk.add(*"efghijklm")
    desk.work()

    assert len(desk.landed) == 13


def test_runs_with_a_withdrawn_change_are_dropped_and_the_others_go_on():
    desk = Desk()
    desk.add("a", "b", "c")
    desk.decide()
    desk.withdraw("a")
    desk.decide()

    assert all("a" not in desk.trees[run.id] for run in desk.running)
    assert ["b", "c"] in desk.testing


def test_an_outside_push_starts_everything_afresh():
    desk = Desk()
    desk.add("a", "b")
    desk.decide()
    desk.push("hotfix")
    desk.decide()

    assert all("hotfix" in desk.trees[run.id] for run in desk.running)
    assert desk.work() == 1


def test_with_batches_of_one_runs_are_stacked_and_land_one_by_one():
    desk = Desk(slots=3, batch=1)
    desk.add("a", "b", "c", "d")
    desk.decide()
    assert desk.testing == [["a"], ["a", "b"], ["a", "b", "c"]]

    assert desk.work() == 2
    assert desk.landings == [["a"], ["b"], ["c"], ["d"]]


def test_a_flake_at_the_foot_of_a_stack_costs_one_run_and_not_the_stack():
    desk = Desk(slots=3, batch=1)
    desk.add("a", "b", "c")
    desk.decide()
    desk.now += 30
    for run in desk.running:
        desk.finish(run, flake=len(run.changes) == 1)
    desk.decide()
    desk.finish(desk.run_of("a"))
    desk.decide()

    assert desk.landings == [["a"], ["b"], ["c"]]


def test_higher_priorities_land_first():
    desk = Desk(slots=1, batch=1)
    for name, priority in ("low", -1), ("usual", 0), ("top", 9), ("high", 1):
        desk.add(name, priority=priority)
    desk.work()

    assert desk.landed == ["top", "high", "usual", "low"]


def test_an_urgent_change_brings_along_what_it_must_follow():
    desk = Desk(slots=1, batch=1)
    desk.add("other", "lower")
    desk.add("upper", after=["lower"], priority=5)
    desk.work()

    assert desk.landed == ["lower", "upper", "other"]


def test_of_two_changes_that_conflict_the_older_lands():
    desk = Desk()
    desk.add("first")
    desk.add("second", conflicts=["first"])
    desk.add("other")
    desk.work()

    assert desk.landed == ["first", "other"]


@pytest.mark.parametrize("slots", [1, 3])
def test_a_stream_of_urgent_changes_overtakes_only_so_often(slots):
    desk = Desk(slots=slots, batch=1)
    desk.add("patient")
    desk.add(*(f"urgent {slot}" for slot in range(slots)), priority=1)
    for number in range(MAX_OVERTAKES + 5):
        desk.add(*(f"urgent {number} {slot}" for slot in range(slots)), priority=1)
        desk.round()
        if "patient" in desk.landed:
            break

    assert MAX_OVERTAKES <= desk.landed.index("patient") <= MAX_OVERTAKES + slots


def test_cleared_changes_overtake_a_suspect():
    desk = Desk(fails=together("bad"))
    desk.learn()
    desk.add("bad")
    desk.round()
    desk.add("good")
    desk.decide()

    assert ["good"] in desk.testing


def test_a_pass_on_the_prs_own_checks_lands_and_teaches_nothing():
    desk = Desk()
    desk.add("a")
    desk.runs.append(Run(0, (0,), desk.now, 0, True, "passed", desk.now))
    desk.trees.append(frozenset(["a"]))
    desk.decide()

    assert desk.landed == ["a"]
    assert (desk.history.run_minutes, desk.history.jobs) == (None, {})
