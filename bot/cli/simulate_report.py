"""Plays the same days under each setting, and shows the waits."""

from __future__ import annotations

import itertools
import json
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console, RenderableType
from rich.progress import Progress
from rich.text import Text

from bot.cli import terminal
from bot.errors import UserError
from bot.planner.simulator import Score, Simulator
from bot.planner.trace import Trace, Workload

PLOT_WIDTH = 48


def compare(
    trace: Trace,
    workload: Workload | None,
    slots: Sequence[int],
    batches: Sequence[int | None],
    log: Path | None,
    *,
    as_json: bool,
) -> None:
    settings = list(itertools.product(slots, batches or [None]))
    if log and len(settings) > 1:
        raise UserError("A log holds one simulation. Give one value each for --slots and --batch.")
    if log:
        _write(log, "")  # so that a bad path is found before the work is done
    scores = []
    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Simulating", total=len(settings) * len(trace.prs))
        for count, batch in settings:
            # A trace's rules allow no run of the trunk alone. Made-up days go as live ones do.
            simulator = Simulator(replace(trace, slots=count), batch, workload is not None)
            outcome = simulator.play(partial(bar.advance, task))
            scores.append(simulator.score())
            if log:
                _write(log, "".join(json.dumps(entry) + "\n" for entry in outcome.log))
    result = {"workload": workload, "prs": len(trace.prs), "results": scores}
    terminal.report(result, _render(workload, len(trace.prs), scores), as_json=as_json)


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error


def _render(
    workload: Workload | None, prs: int, scores: Sequence[Score]
) -> Iterator[RenderableType]:
    if workload:
        yield (
            f"{prs} PRs at {workload.prs_per_day} a day, {workload.broken:.1%} broken; "
            f"CI of {workload.ci_minutes:.4g} minutes and {workload.jobs} "
            f"job{'s' * (workload.jobs > 1)}, {workload.flaky:.1%} flaky"
        )
    yield "Minutes from the command to the verdict:"
    yield ""
    yield terminal.Columns(
        ["Slots", "Batch", "Mean", "p95", "Longest", "CI per PR", "Wrongly ejected"],
        (
            [
                score.slots,
                score.batch or "any",
                *(f"{minutes:.1f}" for minutes in (score.mean, score.p95, score.longest)),
                f"{score.ci_minutes_per_pr:.1f}",
                score.wrong_ejections,
            ]
            for score in scores
        ),
    )
    yield ""
    scale = PLOT_WIDTH / (max(score.p95 for score in scores) or 1)
    yield terminal.Columns(["Slots", "Batch", "█ mean  ░ p95"], (_bar(s, scale) for s in scores))


def _bar(score: Score, scale: float) -> list[object]:
    mean = max(1, round(score.mean * scale))
    bar = Text("█" * mean + "░" * (round(score.p95 * scale) - mean), "cyan")
    return [score.slots, score.batch or "any", bar]
