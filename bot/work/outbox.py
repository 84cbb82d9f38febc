"""Comments are recorded with the outcome that they report, and posted afterwards, once."""

from __future__ import annotations

import secrets

from sqlalchemy import select

from bot.github.errors import NotFound
from bot.messages.text import fit
from bot.store.tables import Note
from bot.work.context import Work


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
    body = fit(f"{note.marker}\n{note.body}")
    work.github.api.budget.check_write(urgent=note.urgent)
    if note.comment_id is None and note.attempts:
        note.comment_id = await _find_posted(work, note)
    note.attempts += 1
    await work.record()
    if note.comment_id is None:
        note.comment_id = await work.github.comment(note.number, body, urgent=note.urgent)
    else:
        try:
            await work.github.edit_comment(note.comment_id, body, urgent=note.urgent)
        except NotFound:  # somebody deleted it
            note.comment_id = await work.github.comment(note.number, body, urgent=note.urgent)
    note.due_at, note.attempts = None, 0


async def _find_posted(work: Work, note: Note) -> int | None:
    """An attempt that seemed to fail may have taken effect, perhaps beside another replica's."""
    comments = await work.github.own_comments(note.number)
    posted = [comment_id for comment_id, body in comments.items() if note.marker in body]
    for double in posted[1:]:
        await work.record()
        await work.github.delete_comment(double)
    return posted[0] if posted else None
