"""Webhooks about the App as a whole, cut down to the repositories that they give it."""

from __future__ import annotations

import msgspec

from bot.github.events import Id, Part


class Change(Part):
    """Any of the `SURVEY_EVENTS`. The short form that the inbox stores decodes alike."""

    action: str = ""
    repository: Id | None = None
    repositories: list[Id] | None = None  # installation
    repositories_added: list[Id] | None = None  # installation_repositories

    @property
    def arrivals(self) -> set[int]:
        named = self.repositories_added or []
        if self.action in ("created", "transferred", "unarchived"):
            named = [self.repository] if self.repository else self.repositories or []
        return {repository.id for repository in named}


decode_change = msgspec.json.Decoder(Change).decode
