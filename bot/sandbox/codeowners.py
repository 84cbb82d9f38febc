"""Who owns a path, by the CODEOWNERS file of a commit."""

import re

from bot.sandbox.model import Account, Repo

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


def owners(repo: Repo, commit: str, paths: list[str]) -> list[list[str]]:
    """The names on the last matching line, for each path."""
    texts = (repo.git.text(commit, place) for place in PLACES)
    text = next((each for each in texts if each is not None), "")
    lines = [line.partition("#")[0].split() for line in text.splitlines()]
    valid = [
        words
        for words in reversed(lines)
        if words and not re.search(r"^!|[\[\]]", words[0]) and all("@" in w for w in words[1:])
    ]
    return [next((words[1:] for words in valid if _covers(words[0], path)), []) for path in paths]


def is_named(repo: Repo, user: Account, name: str) -> bool:
    org, _, slug = name.lower().removeprefix("@").partition("/")
    if not slug:
        return name.lower() in (f"@{user.login.lower()}", user.email.lower())
    team = repo.owner.teams.get(slug) if org == repo.owner.login.lower() else None
    return bool(team and team.includes(user))
