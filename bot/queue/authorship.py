"""The message and author of the commit that lands a PR."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import structs
from sqlalchemy import select

from bot.facts import MessageSettings, PullRequest, User
from bot.gate.reviews import reviewers, standing
from bot.git.build import Change
from bot.git.model import Commit, Identity
from bot.messages.commits import Person, button_template, co_authors_of, commit_message
from bot.messages.description import one_line
from bot.queue.line import Line, terms_of
from bot.queue.trial import as_change
from bot.store.queue_tables import Entry
from bot.work.context import Work
from bot.work.labels import is_writers_pull
from bot.work.pulls import sight, sightings

EDITOR = "editor"


async def note_editor(work: Work, number: int, editor: User) -> None:
    (await sight(work, number, EDITOR, str(editor.id), work.now())).at = work.now()


async def pinned_words(work: Work, entry: Entry) -> tuple[str | None, str | None]:
    """The title and the description at the latest command."""
    query = select(Entry.pinned_title, Entry.pinned_body).where(Entry.id == entry.id)
    title, body = (await work.db.execute(query)).one()
    return title, body


async def with_agreed_words(work: Work, entry: Entry, pr: PullRequest) -> PullRequest:
    """The PR, less what an author who cannot write has made it say since the command."""
    title, body = await pinned_words(work, entry)
    if title is None or body is None or (title, body) == (pr.title, pr.body):
        return pr
    if await is_writers_pull(work, pr.author, work.visit.began):
        return pr
    edits = await sightings(work, pr.number, EDITOR)
    editors = {int(key) for key, edit in edits.items() if edit.at >= entry.commanded_at}
    # GitHub lets only its author and writers edit a PR.
    if editors and not (pr.author and pr.author.id in editors):
        return pr
    return structs.replace(pr, title=title, body=body)


async def change_of(line: Line, entry: Entry, pr: PullRequest) -> Change:
    work, settings = line.work, line.config.merge
    pr = await with_agreed_words(work, entry, pr)
    route = terms_of(entry).route
    squash = route.method == "squash"
    known = [line.queue.tip, *filter(None, [entry.after])]
    await work.mirror.ensure(entry.commit, *known)
    commits = await work.mirror.log("--topo-order", "--reverse", entry.commit, "--not", *known)
    own = [commit for commit in commits if len(commit.parents) < 2]
    author = _author(work, pr, own or commits)
    owner = (pr.head_repository or "unknown").partition("/")[0]
    template = settings.squash_message if squash else settings.merge_message
    message = commit_message(
        template or button_template(_settings(entry, pr), route.method, owner, len(own)),
        title=pr.title,
        number=pr.number,
        body=pr.body,
        url=pr.url,
        author=pr.author.login if pr.author else "",
        branch=pr.head_branch,
        approvers=[user.login for user in reviewers(standing(pr, "APPROVED"))],
        stack=entry.stacked_on,
        web_url=work.services.settings.web_url,
        co_authors=_co_authors(work, pr, commits, author if route.land == "push" else None),
        commits=[commit.message for commit in own],
        squashed=[commit.message for commit in commits] if squash else None,
    )
    return as_change(entry, route, message, author if squash else work.committer)


def _settings(entry: Entry, pr: PullRequest) -> MessageSettings:
    """Reviewers never see the commit that ghstack lands, so the PR's own words stand for it."""
    if not entry.ghstack:
        return pr.message_settings
    body = "BLANK" if pr.message_settings.squash_body == "BLANK" else "PR_BODY"
    return structs.replace(pr.message_settings, squash_title="PR_TITLE", squash_body=body)


def _author(work: Work, pr: PullRequest, commits: Sequence[Commit]) -> Identity:
    """The PR's author, where GitHub knows a commit to be theirs; else whoever began the work."""
    writers = [commit.author for commit in commits] or [work.committer]
    writer = next((it for it in writers if it.email.lower() in pr.author_emails), writers[0])
    return Identity(one_line(writer.name), one_line(writer.email), work.committer.when)


def _co_authors(
    work: Work, pr: PullRequest, commits: Sequence[Commit], author: Identity | None
) -> list[Person]:
    """All but the commit's `author`. The merge API takes none, and names the PR's."""
    written = [(it.author.name, it.author.email, it.message) for it in commits]
    opener = pr.author
    noreply = f"{opener.id}+{opener.login}@users.noreply.github.com" if opener else ""
    openers = pr.author_emails | {noreply.lower()}
    is_opener = author is None or author.email.lower() in openers
    if opener and not is_opener:
        written.append((opener.login, noreply, ""))
    return [
        (name, email)
        for name, email in co_authors_of(written, author.email if author else "")
        if name != work.committer.name and not (is_opener and email.lower() in openers)
    ]
