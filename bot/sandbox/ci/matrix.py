"""Expands a job's matrix."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from bot.sandbox.ci import values
from bot.sandbox.ci.values import WorkflowError
from bot.sandbox.model import Json

MOST_JOBS = 256
MOST_COMBINATIONS = 100_000  # before `exclude`
LONGEST_NAME = 100


def _fits(wanted: Any, value: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(_fits(it, value.get(k)) for k, it in wanted.items())
    return wanted == value if isinstance(wanted, list) else values.compare("==", wanted, value)


def _entries(matrix: Json, key: str) -> list[Json]:
    entries = matrix.get(key)
    if entries is None or entries is True:
        return []
    if not isinstance(entries, list) or not all(isinstance(it, dict) for it in entries):
        raise WorkflowError(f"the matrix's `{key}` is not a list of mappings")
    return entries


def expand(matrix: Any) -> list[tuple[Json, Json]]:
    """For each job, the values that name it and all its values.

    `true` is what `fromJSON` makes of an output that no test has set. It stands for one job.
    """
    if matrix is None or matrix is True:
        return [({}, {})]
    if not isinstance(matrix, dict):
        raise WorkflowError("the matrix is not a mapping")
    axes = {
        key: [True] if axis is True else axis
        for key, axis in matrix.items()
        if key not in ("include", "exclude")
    }
    for key, axis in axes.items():
        if not isinstance(axis, list) or not axis:
            raise WorkflowError(f"the matrix has no list of values for `{key}`")
    if math.prod(map(len, axes.values())) > MOST_COMBINATIONS:
        raise WorkflowError(f"the matrix has over {MOST_COMBINATIONS} combinations")
    excluded = _entries(matrix, "exclude")
    rows = (dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values()))
    jobs = [(row, dict(row)) for row in rows if row and not any(_fits(it, row) for it in excluded)]
    added = []
    for entry in _entries(matrix, "include"):
        wanted = {key: value for key, value in entry.items() if key in axes}
        extended = [whole for row, whole in jobs if _fits(wanted, row)]
        for whole in extended:
            whole.update({key: value for key, value in entry.items() if key not in axes})
        if not extended:
            added.append((entry, entry))
    jobs += added
    if not jobs and matrix.get("include") is True:
        return [({}, {})]
    if not 0 < len(jobs) <= MOST_JOBS:
        raise WorkflowError(f"the matrix has {len(jobs)} jobs, and not 1 to {MOST_JOBS}")
    return jobs


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif text := values.text(value):
        yield text


def job_name(plain: str, row: Json) -> str:
    suffix = ", ".join(_leaves(row))
    name = f"{plain} ({suffix})" if suffix else plain
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "..."
