"""What an operator may ask for. Entries and runs stay the server's: it acts on these rows."""

from __future__ import annotations

import math
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.commands.model import Command
from bot.facts import User
from bot.messages.text import code, moment
from bot.store.inbox import request_cycle
from bot.store.queue_tables import Pause
from bot.store.tables import Audit, Request


@dataclass(frozen=True, slots=True)
class Operator:
    """A system user, acting on one repository. Each act is committed whole."""

    db: AsyncSession
    repo_id: int
    name: str
    now: float

    async def command(self, number: int, command: Command, actor: User | None = None) -> int:
        """Store a command as a request, and return its id."""
        self.db.add(
            request := Request(
                repo_id=self.repo_id,
                number=number,
                source="cli",
                actor=actor or User(0, self.name),
                operator=self.name,
                command=command,
                at=math.floor(self.now),  # as GitHub dates the comments that it is ordered among
            )
        )
        await self._commit()
        return request.id

    async def outcome(self, request_id: int) -> str | None:
        found = await self.db.scalar(select(Request.outcome).where(Request.id == request_id))
        await self.db.close()  # the next reading starts afresh
        return found

    async def pause(self, branch: str | None, reason: str, until: float | None) -> None:
        """Pause a branch. A pause that is in force keeps its start, so all its time counts."""
        earlier = await self._pause_in_force(branch)
        await self.db.merge(
            Pause(
                repo_id=self.repo_id,
                branch=branch or "",
                reason=reason,
                by=self.name,
                at=earlier.at if earlier else self.now,
                until=until,
                resumed_at=None,
            )
        )
        end = f" until {moment(until)}" if until else ""
        self._audit("paused", f"{_branches(branch)}{end}: {code(reason)}")
        await self._commit()

    async def resume(self, branch: str | None) -> bool:
        """Lift a pause, and return whether there was one."""
        if (pause := await self._pause_in_force(branch)) is None:
            return False
        pause.resumed_at = self.now
        self._audit("resumed", _branches(branch))
        await self._commit()
        return True

    async def _pause_in_force(self, branch: str | None) -> Pause | None:
        query = select(Pause).where(Pause.repo_id == self.repo_id, Pause.branch == (branch or ""))
        return await self.db.scalar(query.where(Pause.in_force(self.now)))

    def _audit(self, action: str, detail: str) -> None:
        actor = f"{self.name} (CLI)"
        self.db.add(
            Audit(at=self.now, repo_id=self.repo_id, actor=actor, action=action, detail=detail)
        )

    async def _commit(self) -> None:
        request_cycle(self.db, self.repo_id, self.now)
        await self.db.commit()


def _branches(branch: str | None) -> str:
    return code(branch) if branch else "every branch"
