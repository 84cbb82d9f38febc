"""Who owns a path, by the CODEOWNERS file of a commit."""

import re
from collections.abc import Iterable

from bot.sandbox.model import Account, Json, Repo, Team

PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")


def glob_regex(pattern: str) -> str:
    """`*` and `?` stay within a path segment, and `**/` spans any number of segments."""
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    return "".join(
        wild.get(part) or re.escape(part) for part in re.split(r"(\*\*/?|\*|\?)", pattern)
    )


def _covers(pattern: str, path: str) -> bool:
    start = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    end = "/.*" if pattern.endswith("/") else "" if pattern.endswith("/*") else "(?:/.*)?"
    return bool(re.fullmatch(start + glob_regex(pattern.strip("/")) + end, path))


def _file(repo: Repo, commit: str) -> tuple[str, str]:
    texts = ((place, repo.git.text(commit, place)) for place in PLACES)
    return next(((place, text) for place, text in texts if text is not None), ("", ""))


def owners(repo: Repo, commit: str, paths: list[str]) -> list[list[str]]:
    """The names on the last matching line, for each path."""
    lines = [line.partition("#")[0].split() for line in _file(repo, commit)[1].splitlines()]
    valid = [
        words
        for words in reversed(lines)
        if words and not re.search(r"^!|[\[\]]", words[0]) and all("@" in w for w in words[1:])
    ]
    return [next((words[1:] for words in valid if _covers(words[0], path)), []) for path in paths]


def errors(repo: Repo, commit: str, accounts: Iterable[Account]) -> list[Json]:
    """One for each owner that does not exist or cannot write. Syntax errors are not listed."""
    (path, text), users = _file(repo, commit), list(accounts)
    return [
        {
            "line": number,
            "column": name.start() + 1,
            "source": line + "\n",
            "kind": "Unknown owner",
            "message": f"Unknown owner on line {number}",
            "path": path,
        }
        for number, line in enumerate(text.splitlines(), 1)
        for name in re.finditer(r"(?<=\s)\S*@\S+", line.partition("#")[0])
        if not _writing_team(repo, name[0])
        and not any(is_named(repo, user, name[0]) for user in users)
    ]


def is_named(repo: Repo, user: Account, name: str) -> bool:
    """An owner needs write access, and a team needs its own."""
    if team := _writing_team(repo, name):
        return team.includes(user)
    named = name.lower() == f"@{user.login.lower()}" or user.has_address(name)
    return named and repo.lets(user, "write")


def _writing_team(repo: Repo, name: str) -> Team | None:
    org, _, slug = name.lower().removeprefix("@").partition("/")
    team = holder = repo.owner.teams.get(slug) if org == repo.owner.login.lower() else None
    while holder and repo.grants.get(holder) not in ("write", "maintain", "admin"):
        holder = holder.parent
    return team if holder else None
