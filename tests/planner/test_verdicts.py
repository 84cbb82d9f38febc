"""Who is ejected, on what proof, and what happens when the trunk itself is to blame."""

from dataclasses import replace
from itertools import pairwise

import pytest

from bot.planner.belief import posteriors
from bot.planner.evidence import Evidence
from bot.planner.history import History
from bot.planner.model import Change, Limits, Queue, Run
from bot.planner.samples import probability
from tests.planner.desk import Desk, together, unless


def test_the_belief_matches_the_exact_odds():
    """AB and BC failed. The sampler must agree with summing over all eight cases."""
    runs = tuple(
        Run(i, changes, 0, 0, True, "failed", 1, failed=("test",))
        for i, changes in enumerate([(1, 2), (2, 3)])
    )
    queue = Queue(1, Limits(4), tuple(Change(i, 0) for i in (1, 2, 3)), runs, 0, {})
    history = History()
    broken, flake = history.break_rate("test"), history.flake_rate("test")
    cases = {
        (a, b, c): broken ** (a + b + c) * (1 if a or b else flake) * (1 if b or c else flake)
        for a in (0, 1)
        for b in (0, 1)
        for c in (0, 1)
    }
    (posterior,) = posteriors(Evidence(queue, history), history)

    for index in range(3):
        exact = sum(odds for case, odds in cases.items() if case[index]) / sum(cases.values())
        assert probability(posterior.alone[index + 1]) == pytest.approx(exact, abs=0.07)


@pytest.mark.parametrize("slots, batch", [(1, None), (1, 1), (4, None), (4, 1), (3, 2)])
def test_a_broken_change_is_ejected_and_the_rest_land(slots, batch):
    desk = Desk(slots, batch, jobs=("lint", "test"), fails=together("bad"))
    desk.add("a", "b", "bad", "c")
    desk.work()

    assert sorted(desk.landed) == ["a", "b", "c"]
    assert desk.ejected["bad"].job == "test"
    assert not desk.blamed["bad"][1], "it never passed, so no clash is claimed"


def test_one_flake_ejects_nobody_even_where_flakes_are_unheard_of():
    desk = Desk()
    desk.learn(60)
    desk.add("a")
    desk.decide()
    desk.finish(desk.run_of("a"), flake=True)
    desk.work()

    assert desk.landed == ["a"]


def test_a_job_that_is_known_to_be_flaky_needs_more_failures():
    def failures_to_eject(flaky):
        desk = Desk(fails=together("bad"))
        for number in range(15):
            desk.add(f"good {number}")
            desk.decide()
            desk.finish(desk.running[0], flake=flaky)
            desk.work()
        desk.add("bad")
        desk.work()
        return len(desk.ejected["bad"].evidence)

    assert failures_to_eject(flaky=False) == 2 < failures_to_eject(flaky=True)


def test_a_job_that_passes_in_an_unfinished_run_clears_its_changes():
    desk = Desk(slots=2, jobs=("lint", "test"), fails=together("bad", job="lint"))
    desk.learn()
    desk.add("a", "bad")
    for _ in range(4):
        desk.decide()
        desk.now += 1
        for run in desk.running:
            if not run.passed:
                desk.next_job(run)
    desk.decide()

    assert (list(desk.ejected), desk.landed) == (["bad"], [])


@pytest.mark.parametrize("batch", [None, 1])
def test_of_two_that_clash_one_lands_and_is_named_to_the_other(batch):
    desk = Desk(batch=batch, fails=together("a", "b"))
    desk.add("a", "b")
    desk.work()

    assert desk.landed == ["a"]
    assert desk.blamed["b"][0] == ["a"]


def test_a_clash_between_changes_far_apart_in_the_queue_is_resolved_too():
    desk = Desk(fails=together("first", "last"))
    desk.add("first", *"abcdefghijklmn", "last")
    desk.work()

    assert list(desk.ejected) in (["first"], ["last"])
    assert len(desk.landed) == 15


def test_a_change_that_only_failed_in_doubtful_company_gets_a_run_alone_and_keeps_it():
    desk = Desk(jobs=("lint", "test"))
    desk.add("unlucky", "a", "b", "c")
    for other in 1, 2, 3:
        desk.runs.append(Run(other - 1, (0, other), desk.now, 0, True))
        desk.trees.append(frozenset(desk.named((0, other))))
    for run in desk.running:
        desk.report(run, "test", passes=False)
    desk.decide()
    trial = desk.run_of("unlucky")
    desk.now += 1
    desk.report(trial, "lint", passes=True)
    desk.decide()
    assert desk.run_of("unlucky").id == trial.id

    desk.work()
    assert "unlucky" in desk.landed


def test_a_change_that_fails_many_jobs_at_once_is_ejected_as_quickly():
    desk = Desk(jobs=("a", "b", "c"))
    desk.add("bad")
    for failed in ("c", "b"), ("a", "b"):
        desk.decide()
        run = desk.run_of("bad")
        desk.runs[run.id] = replace(run, state="failed", ended=desk.now, failed=failed)
    desk.decide()
    desk.finish(desk.run_of())
    desk.decide()

    assert desk.ejected["bad"].job == "b"


@pytest.mark.parametrize("slots, batch", [(1, None), (4, None), (4, 1)])
def test_a_red_trunk_holds_the_queue_until_a_fix_comes(slots, batch):
    desk = Desk(slots, batch, fails=unless("fix"))
    desk.add("a", "b", "c")
    desk.work()
    assert desk.plan.red_trunk == "test"

    desk.add("fix")
    desk.work()
    assert desk.landings[0] == ["fix"]
    assert sorted(desk.landed) == ["a", "b", "c", "fix"]


@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.parametrize("rounds_before_the_fix", range(4))
def test_a_fix_that_passes_is_no_proof_against_those_that_failed(batch, rounds_before_the_fix):
    desk = Desk(batch=batch, fails=unless("fix"))
    desk.add("a")
    for _ in range(rounds_before_the_fix):
        desk.round()
    desk.add("fix")
    desk.work()

    assert sorted(desk.landed) == ["a", "fix"]


def test_a_red_trunk_is_retested_ever_less_often_and_an_outage_ejects_nobody():
    desk = Desk(fails=lambda tree: ["test"], minutes=1)
    desk.add("a")
    retests = []
    for _ in range(3):
        desk.work()
        retests.append(desk.plan.wake_at)
        desk.now = desk.plan.wake_at
    first, second = (later - earlier for earlier, later in pairwise(retests))
    assert first * 3 < second

    desk.fails = lambda tree: []
    desk.work()
    assert (desk.landed, desk.plan.red_trunk) == (["a"], None)


def test_an_outside_push_to_a_red_trunk_is_tested_at_once():
    desk = Desk(fails=unless("fix"))
    desk.add("a")
    desk.work()
    desk.push("fix")
    desk.decide()
    assert [] in desk.testing

    assert desk.work() == 1
    assert desk.landed == ["a"]


def test_one_flake_of_the_trunk_neither_holds_the_queue_nor_spares_a_culprit():
    desk = Desk(fails=together("bad"))
    desk.add("bad")
    desk.round()
    desk.round()
    desk.finish(desk.run_of(), flake=True)
    desk.decide()
    assert desk.plan.red_trunk is None

    desk.work()
    assert list(desk.ejected) == ["bad"]
