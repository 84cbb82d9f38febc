"""Generated scenarios break no promise.

    PROMISES_SCENARIOS=10000 PROMISES_SEED=7 pytest -m long tests/promises/test_model.py

A failure prints its scenario as code for test_regressions.py. PROMISES_SHRINK=1 shortens it first.
"""

import asyncio
import os
from functools import partial

import pytest
import uvloop

from tests.promises.machine import Promises, Tally, explore
from tests.promises.stage import Stage


@pytest.fixture
def machine(empty_database):
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        stage = Stage(empty_database)
        yield partial(Promises, runner.run, stage)
        runner.run(stage.close())


def test_a_few_scenarios(machine):
    tally = Tally()
    explore(partial(machine, tally), scenarios=2, first_seed=1)
    assert tally.reached["landing"]


@pytest.mark.long
@pytest.mark.timeout(0)
def test_many_scenarios(machine, capsys):
    def report(tally):
        if len(tally.scripts) % 10 == 0:
            show(tally)

    def show(tally):
        with capsys.disabled():
            print(f"\n{tally}", flush=True)

    tally = Tally(report)
    try:
        explore(
            partial(machine, tally),
            scenarios=int(os.environ.get("PROMISES_SCENARIOS", "200")),
            first_seed=int(os.environ.get("PROMISES_SEED", "0")),
            shrink=os.environ.get("PROMISES_SHRINK") == "1",
        )
    finally:
        show(tally)
