"""Commit messages from a template and a PR's text, with trailers as git reads them."""

import re
from collections.abc import Iterable, Sequence
from string import Template

from bot.facts import MessageSettings, Method
from bot.messages.description import clean_description, inert, one_line, printable, without_skips

Person = tuple[str, str]

_CO_AUTHOR = re.compile(r" {0,3}co-authored-by:([^<>]*)<([^<>\s]+)>\s*", re.IGNORECASE)
_VOUCHING = re.compile(r"^([\w-]+[ -]by)[ \t]*:", re.IGNORECASE | re.MULTILINE)
_TEMPLATE_TRAILER = re.compile(
    r"(?:[\w-]+|Pull Request resolved|Approved by|ghstack dependencies): \S"
)
_KEY = re.compile(r"([A-Za-z0-9-]+)[ \t]*:")
# Git would take a bare address for a trailer too, and print it as `https: //…`.
_TRAILER = re.compile(_KEY.pattern + "(?!//)")
_CREDIT = re.compile(r" {0,3}((?:signed-off|co-authored)-by):[^<>]*<([^<>\s]+)>\s*", re.IGNORECASE)
_FENCE = re.compile(r"(`{3,}+|~{3,}+)[^`]*")
_BY_GIT = ("Signed-off-by: ", "(cherry picked from commit ")
# Git looks for no trailer below the start of a patch, or below an editor's scissors line.
_CUT = re.compile(r"^(?=---(?:\s|$)|# -+ >8 -)", re.MULTILINE)


def button_template(settings: MessageSettings, method: Method, owner: str, commits: int) -> str:
    """What GitHub's merge button would write. `owner` is that of the head's repository."""
    title, bodies = "$title (#$number)", {"PR_TITLE": "$title", "PR_BODY": "$body", "BLANK": ""}
    if method != "squash":
        if settings.merge_title == "MERGE_MESSAGE":
            title = f"Merge pull request #$number from {owner}/$branch"
        return f"{title}\n\n{bodies.get(settings.merge_body, '$title')}"
    if commits == 1 and settings.squash_title == "COMMIT_OR_PR_TITLE":
        title = "$first_subject (#$number)"
    listed = "$first_body" if commits == 1 else "$commits"
    return f"{title}\n\n{bodies.get(settings.squash_body, listed)}"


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
    commits: Sequence[str] = (),
    squashed: Sequence[str] | None = None,
) -> str:
    """Fill in a template. A line whose placeholders are all empty is left out.

    `commits` are the messages of the PR's commits, less merges. `squashed` are those of all that
    this commit replaces: their trailers, and all the co-authors, end it.
    """
    layout = Template(template.replace("\r\n", "\n"))
    description = clean_description(body or "")
    rest, named = _split_co_authors(description)
    credits = _credits([*co_authors, *named])
    if "co_authors" in layout.get_identifiers():
        description = rest
    description = _unvouched(description, template)
    messages = [printable(message).strip() for message in commits]
    subject, _, details = next(iter(messages), "").partition("\n")
    values = {
        "title": inert(one_line(title)),
        "number": str(number),
        "body": inert(description).strip("\n"),
        "url": url,
        "author": author,
        "branch": inert(one_line(branch)),
        "approvers": ", ".join(approvers),
        "approver_urls": ", ".join(f"{web_url.rstrip('/')}/{login}" for login in approvers),
        "co_authors": "\n".join(credits),
        "stack": ", ".join(f"#{entry}" for entry in stack),
        "commits": without_skips("\n\n".join(f"* {split_trailers(it)[0]}" for it in messages)),
        "first_subject": without_skips(one_line(subject)) or inert(one_line(title)),
        "first_body": without_skips(details).strip("\n"),
    }
    message = _fill(layout, values)
    if squashed is not None:
        message = with_trailers(message, [*_inherited(squashed, template), *credits])
    return message


def with_credits(message: str, commits: Sequence[tuple[str, str, str]], author_email: str) -> str:
    """Append the sign-offs and writers of these (name, email, message) commits."""
    signed = filter(is_credit, _inherited([text for _, _, text in commits], ""))
    return with_trailers(message, [*signed, *_credits(co_authors_of(commits, author_email))])


def _credits(people: Iterable[Person]) -> list[str]:
    return [f"Co-authored-by: {inert(name)} <{email}>" for name, email in _distinct(people)]


def _split_co_authors(text: str) -> tuple[str, list[Person]]:
    """The text without the lines that name co-authors, and those people."""
    lines = text.split("\n")
    found = list(map(_CO_AUTHOR.fullmatch, outside_fences(lines)))
    rest = (line for line, match in zip(lines, found, strict=True) if not match)
    return "\n".join(rest), [(match[1], match[2]) for match in found if match]


def _unvouched(text: str, template: str) -> str:
    """Quote the lines that would pass for the template's own `Reviewed-by:` or the like."""
    keys = set(_VOUCHING.findall(template.lower())) - {"signed-off-by", "co-authored-by"}
    return _VOUCHING.sub(lambda found: "> " * (found[1].lower() in keys) + found[0], text)


def _inherited(messages: Sequence[str], template: str) -> list[str]:
    """The messages' trailers. A PR cannot add to those that the template vouches for."""
    reserved = {key_of(line) for line in template.split("\n")[1:]} - {"signed-off-by"}
    reserved.add("skip-checks")
    found = (it for message in messages for it in split_trailers(printable(message).strip())[1])
    kept = (it for it in found if key_of(it) not in reserved and not it.startswith("ghstack-"))
    return list(map(without_skips, kept))


def _fill(layout: Template, values: dict[str, str]) -> str:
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
        people += [(name, email), *_split_co_authors(printable(message))[1]]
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
    return bool(gap) and all(map(_TEMPLATE_TRAILER.match, paragraph.split("\n")))


def split_trailers(message: str) -> tuple[str, list[str]]:
    """The message without its trailers, and those. Credits count anywhere but in fenced code.

    A trailer that shares its paragraph with prose may be the start of a sentence, so it stays too.
    """
    title, *lines = (line.rstrip() for line in message.rstrip().split("\n"))
    unfenced = outside_fences(lines)
    # Git passes over comment lines.
    seen = "\n".join([title, *(line for line in unfenced if not line.startswith("#"))])
    _, gap, last = seen.rstrip().rpartition("\n\n")
    items = re.split(r"\n(?![ \t])", last) if gap else []
    found = [item for item in items if _TRAILER.match(item)]
    if not all(map(_KEY.match, items)) and not any(item.startswith(_BY_GIT) for item in items):
        found = []
    elif found and found == items and lines[-len(block := last.split("\n")) :] == block:
        del lines[-len(block) :]
    credits = [line.strip() for line in unfenced[: len(lines)] if is_credit(line)]
    prose = [line for line, plain in zip(lines, unfenced, strict=False) if not is_credit(plain)]
    return "\n".join([title, *prose]).rstrip(), [*credits, *found]


def is_credit(line: str) -> bool:
    """Whether it is a sign-off, or names a co-author."""
    return bool(_CREDIT.fullmatch(line))


def outside_fences(lines: Sequence[str]) -> list[str]:
    """The lines, with a filler for each of fenced code. A fence that is left open holds nothing."""
    kept, start, fence = list(lines), 0, ""
    for place, line in enumerate(map(str.strip, lines)):
        if not fence and (opening := _FENCE.fullmatch(line)):
            start, fence = place, opening[1]
        elif fence and line.startswith(fence) and not line.strip(fence[0]):
            kept[start:place], fence = ["…"] * (place - start), ""
    return kept


def with_trailers(message: str, more: Iterable[str]) -> str:
    """End the message with one block of its own trailers and these, each once."""
    text, own = split_trailers(message)
    distinct: dict[tuple[str, str], str] = {}
    for trailer in (*own, *more):
        key, value = key_of(trailer), trailer.partition(":")[2].strip()
        if credit := _CREDIT.fullmatch(trailer):
            # GitHub knows a co-author by the address. Two who sign off may share one.
            value = (credit[2] if key == "co-authored-by" else " ".join(value.split())).lower()
        distinct.setdefault((key, value), trailer)
    return _CUT.sub(" ", text) + "\n\n" + "\n".join(distinct.values()) if distinct else message


def key_of(line: str) -> str:
    """A trailer's key in lower case; empty if the line is no trailer."""
    found = _TRAILER.match(line)
    return found[1].lower() if found else ""
