"""Whom an ejection names. Change 4 is the one ejected."""

import pytest

from bot.planner.history import History, Job
from bot.planner.model import Eject, Limits, Queue, Run
from bot.planner.partners import partners


def named(results, landed=None, outside_push=0, history=None):
    """Each result is a run's changes and + or -, with @N if the trunk had moved N times."""
    runs = []
    for word in results.split():
        result, _, trunk = word.partition("@")
        how = {"passed": (("test", 1),)} if result[-1] == "+" else {"failed": ("test",)}
        runs.append(Run(len(runs), tuple(map(int, result[:-1])), 0, int(trunk or 0), True, **how))
    proof = tuple(run.id for run in runs if run.failed and 4 in run.changes)
    queue = Queue(1, Limits(4), (), tuple(runs), runs[-1].trunk, {}, outside_push)
    found = partners(queue, history or History(), Eject(4, "test", proof), landed or {})
    return found.changes, found.proven


@pytest.mark.parametrize(
    "results, others",
    [
        ("4+ 345- 345- 35+", (3, 5)),  # nothing tells them apart
        ("34+ 345- 345- 35+", (5,)),  # it passed beside 3
        ("4+ 45- 45- 345- 345- 35+", (5,)),  # it failed twice without 3
        ("4+ 34- 345- 345- 35+", (3, 5)),  # one failure without 5 may be a flake
    ],
)
def test_a_change_that_has_passed_clashes_with_one_of_those_not_ruled_out(results, others):
    assert named(results) == (others, True)


def test_failures_that_its_company_may_have_caused_rule_nobody_out():
    assert named("34+ 346- 346- 45- 5+") == ((6, 5), True)


def test_a_flaky_job_needs_more_failures_to_rule_a_change_out():
    flaky = History(jobs={"test": Job(reports=100, flakes=30)})
    assert named("4+ 34- 34- 345- 345- 35+", history=flaky) == ((3, 5), True)


def test_a_change_that_never_passed_may_clash_with_what_landed_and_the_latest_comes_first():
    assert named("4-@2 4-@2 +@2", landed={1: 1, 2: 2, 3: 3}) == ((2, 1), False)


def test_a_partner_is_found_although_its_own_run_is_forgotten():
    assert named("4+@1 34-@2 34-@2 3+@2", landed={1: 1, 2: 2}) == ((3, 2), True)


def test_an_outside_push_since_it_passed_leaves_the_clash_unproven():
    assert named("4+ 4-@2 4-@2 +@2", landed={3: 2}, outside_push=1) == ((3,), False)
