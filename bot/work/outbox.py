"""Comments are recorded with the outcome that they report, and posted afterwards, once."""

from __future__ import annotations

import secrets

from sqlalchemy import select

from bot.github.errors import NotFound
from bot.messages.text import fit
from bot.store.tables import Errand, Note
from bot.work.context import Work

RECHECK = "recheck comment"
FIRST_RECHECK, LAST_RECHECK = 15, 86400  # seconds after a write whose fate is not known


async def say(work: Work, number: int, key: str, body: str, *, urgent: bool = True) -> None:
    """A new comment, or an edit of the one said before under this key."""
    note = next((n for n in work.db.new if isinstance(n, Note) and n.key == key), None)
    note = note or await work.db.scalar(
        select(Note).where(Note.repo_id == work.repo.id, Note.key == key)
    )
    if note is None:
        marker = f"<!-- trunkline {secrets.token_hex(8)} -->"
        note = Note(
            repo_id=work.repo.id, lane=work.visit.lane, number=number, key=key, marker=marker
        )
        work.db.add(note)
    elif note.body == body:
        return
    note.urgent = urgent or (note.due_at is not None and note.urgent)
    note.body, note.at, note.due_at = body, work.now(), work.now()


async def send(work: Work, note: Note) -> None:
    body, in_doubt = _text(note), note.attempts > 0
    work.github.api.budget.check_write(urgent=note.urgent)
    if note.comment_id is None and in_doubt:
        await _keep_one(work, note)
    note.attempts += 1
    await work.record()
    if note.comment_id is not None:
        try:
            await work.github.edit_comment(note.comment_id, body, urgent=note.urgent)
        except NotFound:  # somebody deleted it
            note.comment_id = None
            await work.record()
    if note.comment_id is None:
        note.comment_id = await work.github.comment(note.number, body, urgent=note.urgent)
    note.due_at, note.attempts = None, 0
    if in_doubt:
        work.errand(RECHECK, note.number, lane=work.visit.lane, delay=FIRST_RECHECK, note=note.id)


async def recheck(work: Work, errand: Errand) -> float | None:
    """A write that timed out, or that a frozen replica had begun, can arrive after its repeat."""
    note = await work.db.get(Note, errand.details["note"])
    if note is None:
        return None
    shown = await _keep_one(work, note)
    if note.due_at is None and shown is not None and shown.split() != _text(note).split():
        note.due_at, note.urgent = work.now(), False
    waited = work.now() - errand.at
    return work.now() + max(FIRST_RECHECK, 3 * waited) if waited < LAST_RECHECK else None


def _text(note: Note) -> str:
    return fit(f"{note.marker}\n{note.body}")


async def _keep_one(work: Work, note: Note) -> str | None:
    """Find the note's comment, and delete its doubles. Gives the text that it shows."""
    comments = await work.github.own_comments(note.number)
    posted = [comment_id for comment_id, body in comments.items() if body.startswith(note.marker)]
    if not posted:
        return None
    kept = note.comment_id if note.comment_id in posted else posted[0]
    assert kept
    note.comment_id = kept
    for double in set(posted) - {kept}:
        await work.record()
        await work.github.delete_comment(double)
    return comments[kept]
