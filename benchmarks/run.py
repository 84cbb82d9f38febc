"""Prints the speed table. Each timing is a ratio to its baseline in the same run.

Name some of the benchmarks to run only those. The machine should be otherwise idle.
"""

import sys
from collections.abc import Iterator

import candidate
import cli
import dashboard
import idle
import intake
import latency
import request_count
import scale

Rows = Iterator[tuple[str, str]]


def webhooks() -> Rows:
    share = intake.measure().share
    yield "Webhooks stored, answered and drained, to bare aiohttp", f"{share:.0%}"


def requests() -> Rows:
    for case, count in request_count.measure().items():
        yield f"Requests for a merge: {case}", f"{count:g}"


def latencies() -> Rows:
    for work, ratio in latency.measure().items():
        yield f"{work.capitalize()}, to a bare script", f"{ratio:.2f}x"


def building() -> Rows:
    faster = f"{candidate.measure():.1f}x faster"
    yield "A 50-PR candidate in 20,000 files, to `git merge`", faster


def idling() -> Rows:
    figures = idle.measure()
    yield "1,000 idle repositories: share of the quota", f"{figures.share:.1%}"
    yield "1,000 idle repositories: memory", f"{figures.megabytes:.0f} MB"


def interfaces() -> Rows:
    for work, ratio in cli.measure().items():
        yield f"CLI: {work}", f"{ratio:.2f}x"
    ratio = dashboard.measure()
    yield "Dashboard: a million audit rows, to a thousand", f"{ratio:.2f}x"


def tenfold() -> Rows:
    for size, (time, memory) in scale.measure().items():
        yield f"{size}, to a tenth of that", f"{time:.1f}x time, {memory:.1f}x memory"


if __name__ == "__main__":
    every = webhooks, requests, latencies, building, idling, interfaces, tenfold
    by_name = {benchmark.__name__: benchmark for benchmark in every}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"No benchmark is named {unknown.pop()}. There are: {', '.join(by_name)}.")
    print("| Work | Measured |\n|---|---|")
    for name in sys.argv[1:] or by_name:
        for row in by_name[name]():
            print("|", " | ".join(row), "|", flush=True)
