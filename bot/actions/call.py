"""A request, with what every command needs to know about it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from bot.commands.model import Cancel, Merge
from bot.facts import Access, PullRequest
from bot.gate.reasons import Reason
from bot.messages import merging
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.tables import Request


@dataclass(frozen=True, slots=True)
class Call:
    ctx: StepContext
    request: Request
    pr: PullRequest
    access: Access

    @property
    def is_writer(self) -> bool:
        return self.access != "none"

    @property
    def is_author(self) -> bool:
        return self.pr.author is not None and self.pr.author.id == self.request.actor.id

    @property
    def who(self) -> str:
        return who_gave(self.request)

    async def answer(self, outcome: str, body: str | None = None, detail: str = "") -> None:
        """Give the request its one outcome, and reply if there is something to say."""
        conclude(self.ctx, self.request, outcome, self.pr.head, detail)
        if body:
            await reply(self.ctx, self.request, body, urgent=self.is_writer)

    async def refuse(self, reasons: Sequence[Reason], command: str, verb: str = "Merge") -> None:
        body = merging.failed(reasons, command, verb)
        await self.answer("refused", body, detail=body.partition("\n")[2])

    async def is_superseded(self, beneath: Sequence[int] = ()) -> bool:
        """Whether a later `merge` or `cancel`, or a `cancel` beneath, overrules this late one."""
        request = self.request
        if request.operator:  # it came by no webhook, and its clock is not GitHub's
            return False
        accepted = select(Request).where(
            Request.repo_id == request.repo_id,
            Request.number.in_([request.number, *beneath]),
            Request.outcome == "accepted",
        )
        return any(
            isinstance(other.command, Cancel | Merge if other.number == request.number else Cancel)
            and other.order > request.order
            for other in await self.ctx.db.scalars(accepted)
        )


def who_gave(request: Request) -> str:
    if request.operator is None:
        return request.actor.login
    return f"{request.operator} (CLI)" + (f" as {request.actor.login}" if request.actor.id else "")


def conclude(
    ctx: StepContext, request: Request, outcome: str, commit: str | None, detail: str
) -> None:
    request.outcome = outcome
    action = f"{type(request.command).__name__.lower()} {outcome}"
    ctx.audit(who_gave(request), action, request.number, commit, detail)


async def reply(ctx: StepContext, request: Request, body: str, *, urgent: bool = True) -> None:
    await say(ctx, request.number, f"request {request.id}", body, urgent=urgent)
