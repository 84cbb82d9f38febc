"""Which failures count as flakes."""

import pytest

from bot.facts import Check
from bot.lifecycle.runs import Finished
from bot.store.queue_tables import Run
from bot.store.stats import FlakyJob, flaky_jobs


def run(entries, tree, *, fails):
    return Run(
        repo_id=1,
        branch="main",
        trunk_move=0,
        entries=entries,
        tree=tree,
        phase=Finished("failed" if fails else "passed"),
        passed={} if fails else {"test": 0},
        failed=(Check("run", "test", "failure", 0),) if fails else (),
    )


@pytest.mark.parametrize(
    ("other", "landed", "is_flake"),
    [
        pytest.param(run((1, 2), "both", fails=False), set(), True, id="the same tree passed"),
        pytest.param(run((1,), "one", fails=False), {1, 2}, True, id="both landed unchanged"),
        pytest.param(run((1,), "one", fails=False), {1}, False, id="one was to blame"),
        pytest.param(run((), "trunk", fails=True), {1, 2}, False, id="the trunk was red"),
    ],
)
def test_a_failed_batch(other, landed, is_flake):
    found = flaky_jobs([run((1, 2), "both", fails=True), other], landed, {1: "demo/app"})
    assert found == ((FlakyJob("demo/app", "test", 1, 2),) if is_flake else ())
