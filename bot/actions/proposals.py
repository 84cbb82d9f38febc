"""Opens a PR on someone's behalf, once, however often the attempt is repeated."""

from __future__ import annotations

import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from bot.gate.reasons import GitHubRefused
from bot.git.errors import LeaseLost, PushRefused
from bot.git.model import Identity
from bot.github.errors import Refused, Unavailable
from bot.github.fixups import pull_from
from bot.messages.copies import Text
from bot.store.fixup_tables import Proposal
from bot.store.tables import Request
from bot.work.context import Work
from bot.work.pulls import sight

MOST_REFUSALS = 3  # a new branch can be unknown to the API for a moment


@dataclass(frozen=True, slots=True)
class Purpose:
    """Which PR is wanted: a request opens one of each kind for a landing."""

    request: Request
    kind: Literal["revert", "reland", "backport"]
    number: int
    landed_as: str

    @property
    def key(self) -> tuple[int, str, str]:
        return self.request.id, self.kind, self.landed_as


def committer_for(work: Work, request: Request) -> Identity:
    """Dated by the command, so that a second attempt builds the very same commits."""
    return replace(work.committer, when=f"{int(request.at)} +0000")


async def opened(work: Work, purpose: Purpose) -> Proposal | None:
    """The PR, if an earlier attempt opened it, even one that seemed to fail."""
    proposal = await work.db.get(Proposal, purpose.key)
    if (
        proposal
        and proposal.number is None
        and (found := await pull_from(work.github, proposal.branch))
    ):
        await _keep(work, purpose, proposal, found)
    return proposal if proposal and proposal.number else None


async def propose(
    work: Work, purpose: Purpose, base: str, commit: str, text: Text
) -> Proposal | GitHubRefused:
    """Ask `opened` first."""
    proposal, pushed = await work.db.get(Proposal, purpose.key), None
    if proposal:
        pushed = await work.mirror.fetch_branch(proposal.branch)
    else:
        proposal = Proposal(
            request_id=purpose.request.id,
            kind=purpose.kind,
            landed_as=purpose.landed_as,
            repo_id=work.repo.id,
            # Random, so that nobody can have a branch or a PR of theirs waiting under the name.
            branch=f"trunkline/{purpose.kind}/{purpose.number}-{secrets.token_hex(4)}",
        )
        work.db.add(proposal)
    proposal.base, proposal.commit = base, commit
    await work.record()
    try:
        if pushed != commit:
            await work.mirror.push(proposal.branch, commit, expected=pushed)
        number = await _open(work, proposal, text)
    except LeaseLost as lost:
        raise Unavailable("the bot's own branch moved") from lost
    except PushRefused as refusal:
        return GitHubRefused(f"take a branch for the {purpose.kind}", refusal.reason)
    except Refused as refusal:
        proposal.refusals += "already exists" not in refusal.message
        await work.record()
        if proposal.refusals < MOST_REFUSALS:
            raise Unavailable(str(refusal)) from refusal
        with suppress(LeaseLost, PushRefused):
            await work.mirror.push(proposal.branch, None, expected=commit)
        return GitHubRefused(f"open a PR for the {purpose.kind}", refusal.message)
    await _keep(work, purpose, proposal, number)
    return proposal


async def _open(work: Work, proposal: Proposal, text: Text) -> int:
    where = proposal.branch, proposal.base
    if proposal.kind == "reland":
        try:
            await work.record()
            return await work.github.open_pull(*where, *text, draft=True)
        except Refused as refusal:
            if "draft" not in refusal.message.lower():  # not every plan has drafts
                raise
    await work.record()
    return await work.github.open_pull(*where, *text, draft=False)


async def _keep(work: Work, purpose: Purpose, proposal: Proposal, number: int) -> None:
    proposal.number = number
    await sight(work, number, "own push", proposal.commit, work.now(), purpose.request.actor)
    detail = f"{purpose.kind} of #{purpose.number}"
    work.audit(work.handle, "opened", number, proposal.commit, detail)
    await work.db.commit()
