"""The bot's time: the machine's clock, held to GitHub's.

Deadlines, retries and tokens all go by stored times, so one wrong reading can fail a queue or
put work off for a day. A jump is therefore not followed until GitHub's `Date` header confirms it.
"""

from __future__ import annotations

import time

import structlog

from bot.facts import Clock

TOLERANCE = 30  # seconds; a smaller jump or error does no harm
log = structlog.get_logger()


class CheckedClock:
    def __init__(self, machine: Clock) -> None:
        self.machine = machine
        self.is_confirmed = False  # by GitHub, since the start or the last jump
        self.jumps = 0
        self._offset = 0.0
        self._last = machine(), time.monotonic()

    def __call__(self) -> float:
        (before, ticks_before), (now, ticks) = self._last, (self.machine(), time.monotonic())
        self._last = now, ticks
        if abs(jump := (now - before) - (ticks - ticks_before)) > TOLERANCE:
            self._offset -= jump
            self.is_confirmed, self.jumps = False, self.jumps + 1
        return now + self._offset

    def compare(self, date: float, asked_at: float, *, is_reliable: bool) -> None:
        """Take in the date of an answer, given the machine's time when it was asked for.

        An unreliable date, such as a cache or a proxy may give, can only confirm the machine's.
        """
        now, machine = self(), self.machine()
        if self.is_confirmed and (abs(date - now) <= TOLERANCE or not is_reliable):
            return
        if abs(date - machine) <= TOLERANCE:
            self._offset, self.is_confirmed = 0, True
        elif is_reliable and abs(machine - asked_at) <= TOLERANCE:  # a slow answer's may be old
            self._offset, self.is_confirmed = date - machine, True
            log.warning("the clock is wrong, so GitHub's is used", ahead=round(machine - date))
