"""Any events, in any order, keep the life cycle's rules."""

import ast
from itertools import pairwise
from pathlib import Path

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

import bot
from bot.gate.reasons import ChecksPending, Draft, UpdatingBranch
from bot.gate.verdict import Verdict
from bot.lifecycle import entries, runs
from bot.lifecycle.retry import MAX_DELAY, Failure, after_failure

HOUR = 3600
ERROR, WAIT = Failure("502"), ChecksPending(("test",), 0)
READY, LANDS = entries.Judged(Verdict()), entries.ReachedTrunk("a", "b", 1)
UPDATE = entries.UpdateAsked(UpdatingBranch("main"))
ENTRY_EVENTS = [
    *[READY] * 4,
    entries.Judged(Verdict(waits=(WAIT,))),
    entries.ChecksProgressed((WAIT,)),
    entries.ReadFailed(ERROR),
    entries.Doubted(),
    UPDATE,
    entries.UpdateAnswered(),
    entries.UpdateAnswered((Draft(),)),
    entries.UpdateFailed(ERROR),
    entries.UpdateSeen(),
    entries.RetargetAsked(ERROR),
    entries.RetargetSeen(),
    entries.LandingBegun(),
    *(entries.LandingFailed(ERROR, how) for how in ("refused", "unanswered", "not sent")),
    entries.TrunkMoved(),
    entries.Blamed(Draft(), is_alone=False),
]
ENDINGS = [entries.Judged(Verdict((Draft(),))), entries.Cancelled("someone"), LANDS]
RUN_EVENTS = [
    *map(runs.Triggered, (False, True)),
    runs.PullOpened(),
    runs.PullRefused(ERROR),
    runs.CallFailed(ERROR),
    runs.StillRunning(),
    *map(runs.Finish, ("passed", "failed", "cancelled")),
]
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def timelines(events):
    return st.lists(st.tuples(st.sampled_from(events), st.sampled_from([0, 1, 90, HOUR, -HOUR])))


def stored(phase, kinds):
    return msgspec.json.decode(msgspec.json.encode(phase), type=kinds)


@seeded
@given(timelines(ENTRY_EVENTS), timelines(ENTRY_EVENTS + ENDINGS))
def test_an_entry_is_queued_only_by_the_gate_and_each_ending_is_reported_once(first, then):
    phase, now, is_cleared = entries.Checking(), 0, False
    for event, seconds in first + then:
        now += seconds
        before, (phase, effects) = phase, entries.on_entry(phase, event, now)
        is_cleared = event == READY or (is_cleared and entries.state_of(before) == "queued")
        assert is_cleared or entries.state_of(phase) != "queued"
        assert stored(phase, entries.EntryPhase) == phase
        reports = [effect for effect in effects if isinstance(effect, entries.Report)]
        assert len(reports) == (isinstance(phase, entries.Ended) and phase != before)
        if isinstance(before, entries.Ended):
            assert phase == (entries.Ended("landed") if event == LANDS else before)


@seeded
@given(timelines(RUN_EVENTS))
def test_a_run_that_failed_or_was_cancelled_stays_so(timeline):
    phase, now = runs.Pushing(), 0
    for event, seconds in timeline:
        now += seconds
        before, phase = phase, runs.on_run(phase, event, now)
        assert stored(phase, runs.RunPhase) == phase
        assert runs.state_of(before) not in ("failed", "cancelled") or phase == before
        assert runs.state_of(phase) != "passed" or event == runs.Finish("passed") or phase == before


def test_refused_landings_use_up_no_attempt_at_an_update():
    phase = entries.Queued()
    for now in range(5):
        phase, _ = entries.on_entry(phase, entries.LandingFailed(ERROR, "base modified"), now)
    phase, _ = entries.on_entry(phase, UPDATE, 5)
    assert (type(phase), phase.answers) == (entries.Updating, 0)


def test_a_failing_call_is_made_ever_less_often():
    retry, times = None, [0]
    while times[-1] < 2 * HOUR:
        retry = after_failure(retry, ERROR, times[-1])
        times.append(retry.at)
    waits = [later - earlier for earlier, later in pairwise(times)]
    assert [round(wait) for wait in waits] == sorted(round(wait) for wait in waits)
    assert round(waits[-1]) == MAX_DELAY
    assert sum(time < HOUR for time in times) == 33
    assert retry.is_due(retry.last - HOUR), "a clock that goes back lengthens no wait"


def test_one_module_sets_phases():
    def sets_one(node):
        is_store = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        return is_store and node.attr in ("phase", "state")

    root = Path(bot.__file__).parent
    setters = {
        path.relative_to(root).as_posix()
        for package in ("actions", "lookups", "queue", "service", "step", "store", "web", "cli")
        for path in (root / package).glob("*.py")
        if any(map(sets_one, ast.walk(ast.parse(path.read_text()))))
    }
    assert setters == {"queue/transitions.py", "store/queue_tables.py"}  # `state` follows there
