"""Reads a pull request, and keeps what the reading taught: unseen commands above all."""

from __future__ import annotations

from collections.abc import Iterable

from sqlalchemy import select

from bot.commands.parse import parse
from bot.facts import PullRequest, Remark, Retarget, Trunk, User
from bot.store.tables import Request, Sighting
from bot.work.context import Work


async def read_pull(work: Work, number: int) -> PullRequest:
    pr = await work.github.read.pull_request(number)
    await absorb_pull(work, pr)
    return pr


async def absorb_pull(work: Work, pr: PullRequest) -> None:
    note_default_branch(work, pr.default_branch)
    await note_unseen_commands(work, pr.remarks)
    await sight(work, pr.number, "head", pr.head, work.now())
    if pr.retargets:
        # Any comment with a higher id was written after the retarget, even within its second.
        last = max((remark.id for remark in pr.remarks if remark.kind == "comment"), default=0)
        await sight(
            work, pr.number, "retarget", retarget_key(pr.retargets[-1]), work.now(), value=str(last)
        )
    await work.db.commit()


def retarget_key(retarget: Retarget) -> str:
    return f"{retarget.at:.0f} {retarget.current}"


def note_default_branch(work: Work, default: Trunk) -> None:
    work.repo.default_branch, work.repo.default_tip = default.name, default.tip


async def note_unseen_commands(work: Work, remarks: Iterable[Remark]) -> None:
    """Any writer can edit anyone's comment, so an edited one proves nothing about its author."""
    await note_commands(work, (r for r in remarks if not r.edited and r.at >= work.repo.since))


async def note_commands(work: Work, remarks: Iterable[Remark]) -> None:
    for remark in remarks:
        if remark.author is None or work.app.is_user(remark.author):
            continue
        if (command := parse(remark.body, work.handles)) is None:
            continue
        known = select(Request.id).where(
            Request.repo_id == work.repo.id,
            Request.source == remark.kind,
            Request.source_id == remark.id,
        )
        if await work.db.scalar(known) is None:
            work.db.add(
                Request(
                    repo_id=work.repo.id,
                    number=remark.number,
                    source=remark.kind,
                    source_id=remark.id,
                    actor=remark.author,
                    command=command,
                    at=remark.at,
                    reviewed=remark.head,
                )
            )
            await work.db.flush()
            work.visit.commands_found = True


async def sight(
    work: Work,
    number: int,
    kind: str,
    key: str,
    at: float,
    actor: User | None = None,
    value: str = "",
) -> Sighting:
    """The first sighting stands."""
    known = await work.db.get(Sighting, (work.repo.id, number, kind, key))
    if known is None:
        known = Sighting(
            repo_id=work.repo.id, number=number, kind=kind, key=key, at=at, value=value
        )
        work.db.add(known)
        await work.db.flush()
    known.actor = known.actor or actor
    return known


async def sightings(work: Work, number: int, kind: str) -> dict[str, Sighting]:
    query = select(Sighting).where(
        Sighting.repo_id == work.repo.id, Sighting.number == number, Sighting.kind == kind
    )
    return {sighting.key: sighting for sighting in await work.db.scalars(query)}
