"""The search for one job's culprits, and what a result would be worth to it."""

from __future__ import annotations

import math

from bot.planner.belief import Trouble
from bot.planner.samples import COUNT, Worlds, chance

# Beside landing a change, which is worth 1:
DOUBT = 0.8  # settling whether it is guilty, from even odds
BIT = 0.35  # halving the possible explanations, which pays off over several rounds
SECOND_FAILURE = 0.87  # the run that its ejection still needs

SUSPECTS, LEAST_GUILT = 24, 0.02  # more than these cost time and change little

_STEPS = 256
# The doubt in each degree of guilt: 0 when sure either way, and 1 at even odds.
_DOUBT_AT = [(4 * (n / _STEPS) * (1 - n / _STEPS)) ** 0.75 for n in range(_STEPS + 1)]


class Inquiry:
    def __init__(self, trouble: Trouble, weights: dict[int, float]) -> None:
        self.trouble = trouble
        guilt = dict(trouble.alone)
        for pair, guilty in trouble.pairs.items():
            for change in pair:
                guilt[change] = guilt.get(change, 0) | guilty
        likely = [change for change in sorted(guilt) if chance(guilt[change]) > LEAST_GUILT]
        likely.sort(key=lambda change: -weights[change] * chance(guilt[change]))
        self.suspects = {change: guilt[change] for change in sorted(likely[:SUSPECTS])}
        # The worth of another failure, for each suspect that cannot be ejected without one.
        self.second_failure = {
            change: SECOND_FAILURE * weights[change] * chance(guilty) ** 2
            for change, guilty in self.suspects.items()
            if sum(change in run.changes for run in trouble.failures) < 2
        }
        self._stakes = [(weights[change], guilty) for change, guilty in self.suspects.items()]
        doubts = [(w, _DOUBT_AT[int(chance(guilty) * _STEPS)]) for w, guilty in self._stakes]
        many = max(1, sum(doubt for _, doubt in doubts))  # among many, one bit settles less
        self._bit = BIT * sum(weight * doubt for weight, doubt in doubts) / math.sqrt(many)
        self._remaining = {0: 0.0}

    def remaining(self, case: Worlds) -> float:
        """What is left to do on learning that one of these worlds is real, times that chance."""
        if (left := self._remaining.get(case)) is None:
            size, doubt = case.bit_count(), 0.0
            for weight, guilty in self._stakes:
                doubt += weight * _DOUBT_AT[(case & guilty).bit_count() * _STEPS // size]
            left = (DOUBT * doubt + self._bit * math.log2(size)) * size / COUNT
            self._remaining[case] = left
        return left
