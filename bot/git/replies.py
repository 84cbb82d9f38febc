"""Makes sense of what git prints about a remote."""

import re

from bot.git.formats import decode
from bot.git.process import Result

BAD_TOKEN = re.compile(r"could not read Username|Authentication failed|returned error: 401")
FORBIDDEN = re.compile(r"returned error: 403")
NO_SUCH_REF = re.compile(r"couldn't find remote ref")
NO_SUCH_COMMIT = re.compile(r"couldn't find remote ref|not our ref|unadvertised object")
OTHER_HASH = re.compile(r"mismatched algorithms: client \w+; server (sha1|sha256)")
RATE_LIMITED = re.compile(r"rate limit", re.IGNORECASE)
# `a/b` cannot be made beside `a`. Servers word this as they do a lock that is held for a moment.
NAME_IN_THE_WAY = re.compile(r"exists; cannot create|directory file conflict|refname conflict")
# Rejections that say nothing about whether the push is allowed.
TRANSIENT_ERRORS = re.compile(
    r"remote failure|cannot lock ref|failed to (?:lock|update ref|delete)|unpacker error"
    r"|atomic transaction failed|missing necessary objects|internal server error|\(failure\)"
    r"|unable to (?:migrate|create temporary)|timed out",
    re.IGNORECASE,
)


def rejections(push: Result) -> dict[str, str]:
    """Git's summary for each ref that `push --porcelain` did not update."""
    rows = (line.split("\t", 2) for line in decode(push.output).split("\n"))
    return {row[1].partition(":")[2]: row[2] for row in rows if row[0] == "!"}


def refusal(push: Result) -> str:
    """Why a push was refused, in the remote's own words."""
    lines = push.errors.split("\n")
    said = [line.removeprefix("remote:").strip() for line in lines if line.startswith("remote:")]
    said += dict.fromkeys(rejections(push).values())
    if FORBIDDEN.search(push.errors):
        said.append("(HTTP 403)")
    return "\n".join(filter(None, said))
