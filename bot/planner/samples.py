"""Sets of possible worlds. A world is one guess at all that is hidden, and one bit of an integer.

So `a & b` is "both happen", `a | b` is "either does", and counting bits gives a probability.
"""

from __future__ import annotations

import random
import zlib
from functools import cache
from itertools import accumulate

Worlds = int

COUNT = 512
ALL: Worlds = (1 << COUNT) - 1
SHUFFLES = 251  # events whose keys differ by less than this are drawn independently


def chance(worlds: Worlds) -> float:
    return worlds.bit_count() / COUNT


def draw(kind: str, number: int, probability: float) -> Worlds:
    """The worlds in which an event happens: the same ones whenever it is asked about."""
    return _first((key(kind) + number) % SHUFFLES)[round(min(probability, 1) * COUNT)]


def key(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace")) % SHUFFLES


@cache
def shuffled(key: int) -> list[Worlds]:
    """Each single world, in an order that depends on the key alone."""
    return random.Random(key).sample([1 << world for world in range(COUNT)], COUNT)


@cache
def _first(key: int) -> list[Worlds]:
    return list(accumulate(shuffled(key), initial=0))
