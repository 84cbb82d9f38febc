"""Commit messages, made from a template and a pull request's own text."""

import re
from collections.abc import Iterable, Sequence
from string import Template

from bot.messages.description import clean_description, inert, one_line

Person = tuple[str, str]

_CO_AUTHOR = re.compile(
    r"^ {0,3}co-authored-by:([^<>\n]*)<([^<>\s]+)>[ \t\r]*$\n?", re.IGNORECASE | re.MULTILINE
)
_TRAILER = re.compile(r"(?:[\w-]+|Pull Request resolved|Approved by|ghstack dependencies): \S")


def commit_message(
    template: str,
    *,
    title: str,
    number: int,
    body: str | None,
    url: str,
    author: str,
    branch: str,
    approvers: Sequence[str],
    web_url: str,
    co_authors: Sequence[Person],
    stack: Sequence[int] = (),
) -> str:
    """Fill in a template. A line whose placeholders are all empty is left out."""
    layout = Template(template.replace("\r\n", "\n"))
    description = clean_description(body or "")
    people = list(co_authors)
    if "co_authors" in layout.get_identifiers():
        people += _CO_AUTHOR.findall(description)
        description = _CO_AUTHOR.sub("", description)
    values = {
        "title": inert(one_line(title)),
        "number": str(number),
        "body": inert(description).strip("\n"),
        "url": url,
        "author": author,
        "branch": inert(one_line(branch)),
        "approvers": ", ".join(approvers),
        "approver_urls": ", ".join(f"{web_url.rstrip('/')}/{login}" for login in approvers),
        "co_authors": "\n".join(
            f"Co-authored-by: {inert(name)} <{email}>" for name, email in _distinct(people)
        ),
        "stack": ", ".join(f"#{entry}" for entry in stack),
    }
    lines: list[str] = []
    for line in map(Template, layout.template.split("\n")):
        names = line.get_identifiers()
        if names and all(values.get(name) == "" for name in names):
            continue
        # Git and GitHub see trailers only in a last paragraph that is made of them.
        if names == ["co_authors"] and lines and not _ends_in_trailers(lines):
            lines.append("")
        lines += line.safe_substitute(values).split("\n")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in lines)).strip("\n")


def co_authors_of(commits: Sequence[tuple[str, str, str]], author_email: str) -> list[Person]:
    """All who wrote these (name, email, message) commits, but for the main author."""
    people: list[Person] = []
    for name, email, message in commits:
        people += [(name, email), *_CO_AUTHOR.findall(message)]
    return [person for person in _distinct(people) if person[1].lower() != author_email.lower()]


def _distinct(people: Iterable[Person]) -> list[Person]:
    by_address: dict[str, Person] = {}
    for person in people:
        name, email = (one_line(re.sub("[<>]", "", part)) for part in person)
        if email:
            by_address.setdefault(email.lower(), (name or email, email))
    return list(by_address.values())


def _ends_in_trailers(lines: list[str]) -> bool:
    _, gap, paragraph = "\n".join(lines).rpartition("\n\n")
    return bool(gap) and all(map(_TRAILER.match, paragraph.split("\n")))
