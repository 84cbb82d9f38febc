"""Git's formats for names, text and commit objects."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from bot.git.model import Identity

_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# The rules of git-check-ref-format(1). They also shut out all refspec syntax.
_BAD_IN_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|\Z)|[/.]\Z")
_RAW_DATE = re.compile(r"\d+ [+-]\d{4,}")
_BAD_IN_IDENTITY = re.compile(r"[<>\n\r\0]")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def fields(data: bytes) -> list[str]:
    """Split output in which each field ends with a NUL."""
    return decode(data).split("\0")[:-1]


def object_id(text: str) -> str:
    """Let only a full id through, so that it cannot act as an option or a revision."""
    if not _OBJECT_ID.fullmatch(text):
        raise ValueError(f"{text!r} is not a full git object id")
    return text


def is_ref(ref: str) -> bool:
    return ref.startswith("refs/") and not _BAD_IN_REF.search(ref)


def commit_object(
    tree: str, parents: Sequence[str], message: str, author: Identity, committer: Identity
) -> bytes:
    """Serialise a commit. `git commit-tree` would rewrite bytes that are not UTF-8."""
    lines = [
        f"tree {object_id(tree)}",
        *(f"parent {object_id(parent)}" for parent in parents),
        f"author {_signature(author)}",
        f"committer {_signature(committer)}",
        "",
        message.replace("\0", "").removesuffix("\n"),
    ]
    return encode("\n".join(lines) + "\n")


def _signature(person: Identity) -> str:
    name, email = (_BAD_IN_IDENTITY.sub("", part).strip() for part in (person.name, person.email))
    return f"{name or email or 'unknown'} <{email}> {_raw_date(person.when)}"


def _raw_date(when: str | None) -> str:
    if when and _RAW_DATE.fullmatch(when):
        return when
    moment = datetime.fromisoformat(when) if when else datetime.now(UTC)
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    return f"{int(moment.timestamp())} {moment:%z}"
