"""Chooses the number of slots where the config leaves that to the bot."""

from __future__ import annotations

from dataclasses import dataclass

from bot.planner import constants


@dataclass(frozen=True, slots=True)
class Load:
    """What the queue has seen of its candidates, and what it has to spend."""

    landings: int  # that the waiting changes need
    started: int  # runs in CI, all of whose jobs have got runners
    stuck: int  # runs with a job that has long been waiting for one
    wasted: float  # the share of recent runs that were cancelled
    is_short_of_writes: bool


def auto_slots(load: Load) -> int:
    """Widen while jobs start promptly, and narrow when runners, luck or writes run out."""
    if load.stuck:
        return load.started + 1
    if load.is_short_of_writes:
        return constants.MIN_SLOTS
    useful = load.landings + constants.SPARE_SLOTS
    affordable = round(constants.MAX_SLOTS * (1 - load.wasted) ** 0.5)
    return max(constants.BASE_SLOTS, min(useful, affordable, load.started + constants.BASE_SLOTS))
