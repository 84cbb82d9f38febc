"""What a failed check run has to say: its output, its annotations and its job's log."""

from __future__ import annotations

import aiohttp

from bot.github.client import RepositoryClient
from bot.github.errors import NotFound, Refused

MAX_LOG_BYTES = 16 * 1024 * 1024
MAX_ANNOTATIONS = 100
LOG_SECONDS = 20


class LogOutOfReach(Exception):
    """The log cannot be had now, though it may be later."""


async def read_report(github: RepositoryClient, check_id: int) -> tuple[str, list[str]] | None:
    """The output and the failure annotations. None if they cannot be read in full."""
    path = f"{github.path}/check-runs/{check_id}"
    try:
        output = (await github.api.get(path))["output"]
        if output["annotations_count"] > MAX_ANNOTATIONS:
            return None
        notes = await github.api.pages(f"{path}/annotations") if output["annotations_count"] else []
    except Refused:
        return None
    text = "\n".join(output[part] or "" for part in ("title", "summary", "text"))
    return text, [
        # Actions files an annotation that has no place of its own under `.github`.
        ("" if note["path"] == ".github" else f"{note['path']}: ") + (note.get("message") or "")
        for note in notes
        if note["annotation_level"] == "failure"
    ]


async def read_log(github: RepositoryClient, job_id: int) -> str | None:
    """Download a job's log. None if it has expired, is kept from the App, or is too large."""
    try:
        reply = await github.api.send("GET", f"{github.path}/actions/jobs/{job_id}/logs")
    except NotFound:
        raise LogOutOfReach("it is not stored yet") from None
    except Refused:
        return None
    log = bytearray()
    try:
        # The address is signed and on another host, so this session knows no token.
        async with (
            aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(LOG_SECONDS), raise_for_status=True, trust_env=True
            ) as session,
            session.get(reply.headers.get("location", "")) as download,
        ):
            async for chunk in download.content.iter_any():
                log += chunk
                if len(log) > MAX_LOG_BYTES:
                    return None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise LogOutOfReach(type(error).__name__) from None  # its text holds the signed address
    return log.decode(errors="replace")
