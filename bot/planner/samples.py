"""Sets of Monte Carlo samples, as the bits of an integer.

A sample is one guess at all that is hidden: who is broken, and which runs flake. An event is the
set of samples in which it happens. So `a & b` is "both happen", `a | b` is "either does", and
counting bits gives a probability.
"""

from __future__ import annotations

import random
import zlib
from functools import cache
from itertools import accumulate

from bot.planner.constants import PERMUTATIONS, SAMPLES

Samples = int

ALL: Samples = (1 << SAMPLES) - 1


def probability(event: Samples) -> float:
    return event.bit_count() / SAMPLES


def draw(kind: str, number: int, rate: float) -> Samples:
    """Pick the samples in which an event happens. The same event always gets the same ones."""
    return _prefixes((key(kind) + number) % PERMUTATIONS)[round(min(rate, 1) * SAMPLES)]


def key(name: str) -> int:
    """Turn a name into the number of a permutation, the same in every process."""
    return zlib.crc32(name.encode(errors="replace")) % PERMUTATIONS


@cache
def shuffled(key: int) -> list[Samples]:
    """List each single sample, in an order that depends on the key alone."""
    return random.Random(key).sample([1 << index for index in range(SAMPLES)], SAMPLES)


@cache
def _prefixes(key: int) -> list[Samples]:
    return list(accumulate(shuffled(key), initial=0))
