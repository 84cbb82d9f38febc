"""How long one decision takes with 500 PRs waiting, 32 slots and 200 jobs, beside a small queue."""

import statistics
import time
from contextlib import suppress

from bot.planner import simulator
from bot.planner.plan import plan
from bot.planner.trace import Workload

DECISIONS = 300


class Enough(Exception):
    pass


def decisions(prs: int, slots: int, jobs: int, batch: int | None) -> list[float]:
    """Seconds for each decision after that many PRs arrive at once in a queue with some history."""
    trace = Workload(prs_per_day=prs + 5, jobs=jobs).trace(slots, days=1, seed=1)
    for index, pr in enumerate(trace.prs):
        pr.ready = 100 * min(index, 5)
    seconds: list[float] = []

    def timed(queue, history):
        began = time.process_time()
        decided = plan(queue, history)
        if len(queue.waiting) > prs * 0.6:
            seconds.append(time.process_time() - began)
        if len(seconds) == DECISIONS:
            raise Enough
        return decided

    simulator.plan = timed
    with suppress(Enough):
        simulator.Simulator(trace, batch, may_test_trunk=True).play()
    return seconds


def main() -> None:
    print("PRs  slots  jobs  batch  median ms  longest ms  of the 1 s allowed")
    for prs, slots, jobs, batch in (10, 4, 12, None), (500, 32, 200, None), (500, 32, 200, 1):
        seconds = decisions(prs, slots, jobs, batch)
        print(
            f"{prs:3}  {slots:5}  {jobs:4}  {batch or 'any':>5}  "
            f"{statistics.median(seconds) * 1000:9.1f}  {max(seconds) * 1000:10.1f}  "
            f"{max(seconds):18.0%}"
        )


if __name__ == "__main__":
    main()
