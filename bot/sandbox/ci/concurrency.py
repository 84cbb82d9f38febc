"""Concurrency groups: one member runs, and the others wait or are cancelled."""

from dataclasses import dataclass, field
from typing import Protocol

from bot.sandbox.ci import values, workflows
from bot.sandbox.model import Json

LONGEST_QUEUE = 100


class Member(Protocol):
    def begin(self) -> None: ...
    def cancel(self) -> None: ...


@dataclass(frozen=True)
class Claim:
    group: str  # in lower case
    cancels: bool
    queues: bool


def claim(settings: Json, names: Json) -> Claim | None:
    """What the `concurrency` of a workflow or a job asks for."""
    asked = workflows.resolve(settings.get("concurrency"), names)
    if not isinstance(asked, dict):
        asked = {"group": asked}
    group = values.text(asked.get("group")).lower()
    cancels = values.truthy(asked.get("cancel-in-progress"))
    return Claim(group, cancels, asked.get("queue") == "max") if group else None


@dataclass
class Groups:
    """Those of one repository."""

    _members: dict[str, list[Member]] = field(default_factory=dict)  # the first one is running

    def must_wait(self, claim: Claim | None) -> bool:
        return claim is not None and claim.group in self._members

    def enter(self, claim: Claim | None, member: Member) -> None:
        if claim is None:
            member.begin()
            return
        members = self._members.setdefault(claim.group, [])
        earlier = members[:]
        members.append(member)
        if not earlier:
            member.begin()
        elif not claim.queues:
            for other in reversed(earlier if claim.cancels else earlier[1:]):
                other.cancel()
        elif len(earlier) > LONGEST_QUEUE:
            member.cancel()

    def leave(self, claim: Claim | None, member: Member) -> None:
        if claim is None or member not in (members := self._members.get(claim.group, [])):
            return
        was_running = members[0] is member
        members.remove(member)
        if not members:
            del self._members[claim.group]
        elif was_running:
            members[0].begin()
