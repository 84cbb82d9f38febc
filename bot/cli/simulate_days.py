"""Where `trunkline simulate` gets its days: a file, the options or a queue's history."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path

import msgspec

from bot.errors import UserError
from bot.planner.trace import Trace, Workload

DEFAULT_PRS, MAX_PRS = 400, 20_000
MAX_MEGABYTES = 32


def read(path: Path) -> Trace:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MEGABYTES * 2**20 + 1)
        if len(content) > MAX_MEGABYTES * 2**20:
            raise UserError(f"{path} is larger than {MAX_MEGABYTES} MB.")
        trace = msgspec.json.decode(content.decode("utf-8-sig"), type=Trace)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"{path} is not a trace: {error}") from error
    _check_size(len(trace.prs))
    return trace


def workload(repository: str | None, branch: str | None, given: Mapping[str, float]) -> Workload:
    defaults: Workload | None = Workload()
    if repository:
        from bot.cli.connection import load_history

        defaults = Workload.measured(load_history(repository, branch))
    if defaults is None:
        raise UserError(
            f"The queue of {repository} has not timed a run yet. Leave out --from, and describe "
            "the repository with --prs-per-day, --ci-minutes and --flaky."
        )
    return msgspec.structs.replace(defaults, **given)


def generate(workload: Workload, days: int | None, seed: int) -> Trace:
    days = days or math.ceil(DEFAULT_PRS / workload.prs_per_day)
    _check_size(days * workload.prs_per_day)
    return workload.trace(slots=1, days=days, seed=seed)


def _check_size(prs: int) -> None:
    if prs > MAX_PRS:
        raise UserError(f"That makes {prs:,} PRs, and the most is {MAX_PRS:,}. Use fewer days.")
