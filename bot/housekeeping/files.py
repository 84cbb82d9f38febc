"""Other bots' files in `.github/`, which housekeeping takes as they are."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import PurePath

from pydantic import ConfigDict, model_validator

from bot.config.document import parse_document
from bot.config.fields import NamePattern, Section
from bot.config.housekeeping import IssueNumber, LabelName
from bot.housekeeping.labeler_file import parse_labeler

PROBOT, LABELER, IMPLICATIONS = "pytorch-probot.yml", "labeler.yml", "label_to_label.yml"


class Probot(Section):
    """`pytorch-probot.yml`. Its other keys are for other bots."""

    model_config = ConfigDict(extra="ignore")

    tracking_issue: IssueNumber | None = None
    ciflow_push_tags: tuple[NamePattern, ...] = ()
    retryable_workflows: tuple[NamePattern, ...] = ()
    labeler_config: NamePattern = LABELER
    label_to_label_config: NamePattern = IMPLICATIONS


class Implication(Section):
    """A rule of `label_to_label.yml`."""

    any: tuple[LabelName, ...] = ()
    all: tuple[LabelName, ...] = ()
    then: tuple[LabelName, ...]

    @model_validator(mode="after")
    def _has_a_condition(self) -> Implication:
        if not (self.any or self.all):
            raise ValueError("a rule needs `any` or `all`")
        return self


def parse_probot(data: bytes) -> Probot:
    return parse_document(data, Probot)


def parse_implications(data: bytes) -> tuple[Implication, ...]:
    return parse_document(data, tuple[Implication, ...])


_PARSERS: dict[str, Callable[[bytes], object]] = {
    PROBOT: parse_probot,
    LABELER: parse_labeler,
    IMPLICATIONS: parse_implications,
}


def check_file(name: str, data: bytes) -> bool:
    """Validate a housekeeping file, or return False if `name` is none. Raises `ConfigError`."""
    if parse := _PARSERS.get(PurePath(name).name):
        parse(data)
    return parse is not None
