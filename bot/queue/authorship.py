"""The message and author of the commit that lands a PR."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import structs
from sqlalchemy import select

from bot.facts import MessageSettings, PullRequest, User
from bot.gate.reviews import latest_reviews, reviewers
from bot.git.build import Change
from bot.git.model import Commit, Identity
from bot.lookups.labels import is_writers_pull
from bot.lookups.pulls import observations, observe
from bot.messages.commits import Person, button_template, co_authors_of, commit_message
from bot.messages.description import one_line
from bot.queue.dry_merge import as_change
from bot.queue.state import QueueState, merge_plan_of
from bot.step.context import StepContext
from bot.store.queue_tables import Entry

EDITOR = "editor"


async def note_editor(ctx: StepContext, number: int, editor: User) -> None:
    (await observe(ctx, number, EDITOR, str(editor.id), ctx.now())).at = ctx.now()


async def pinned_words(ctx: StepContext, entry: Entry) -> tuple[str | None, str | None]:
    """The title and the description at the latest command."""
    query = select(Entry.pinned_title, Entry.pinned_body).where(Entry.id == entry.id)
    title, body = (await ctx.db.execute(query)).one()
    return title, body


async def with_agreed_words(ctx: StepContext, entry: Entry, pr: PullRequest) -> PullRequest:
    """The PR, less what an author who cannot write has made it say since the command."""
    title, body = await pinned_words(ctx, entry)
    if title is None or body is None or (title, body) == (pr.title, pr.body):
        return pr
    if await is_writers_pull(ctx, pr.author, ctx.cycle.began):
        return pr
    edits = await observations(ctx, pr.number, EDITOR)
    editors = {int(key) for key, edit in edits.items() if edit.at >= entry.commanded_at}
    # GitHub lets only its author and writers edit a PR.
    if editors and not (pr.author and pr.author.id in editors):
        return pr
    return structs.replace(pr, title=title, body=body)


async def change_of(queue: QueueState, entry: Entry, pr: PullRequest) -> Change:
    ctx, settings = queue.ctx, queue.config.merge
    pr = await with_agreed_words(ctx, entry, pr)
    route = merge_plan_of(entry).route
    squash = route.method == "squash"
    known = [queue.row.tip, *filter(None, [entry.after])]
    await ctx.mirror.ensure(entry.commit, *known)
    commits = await ctx.mirror.log("--topo-order", "--reverse", entry.commit, "--not", *known)
    own = [commit for commit in commits if len(commit.parents) < 2]
    author = _author(ctx, pr, own or commits)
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
        approvers=[user.login for user in reviewers(latest_reviews(pr, "APPROVED"))],
        stack=entry.stacked_on,
        web_url=ctx.services.settings.web_url,
        co_authors=_co_authors(ctx, pr, commits, author if route.land == "push" else None),
        commits=[commit.message for commit in own],
        squashed=[commit.message for commit in commits] if squash else None,
    )
    return as_change(entry, route, message, author if squash else ctx.committer)


def _settings(entry: Entry, pr: PullRequest) -> MessageSettings:
    """The message settings. For ghstack they take the PR's words, as nobody reviews its commit."""
    if not entry.ghstack:
        return pr.message_settings
    body = "BLANK" if pr.message_settings.squash_body == "BLANK" else "PR_BODY"
    return structs.replace(pr.message_settings, squash_title="PR_TITLE", squash_body=body)


def _author(ctx: StepContext, pr: PullRequest, commits: Sequence[Commit]) -> Identity:
    """The PR's author, where GitHub knows a commit to be theirs; else whoever began the work."""
    writers = [commit.author for commit in commits] or [ctx.committer]
    writer = next((it for it in writers if it.email.lower() in pr.author_emails), writers[0])
    return Identity(one_line(writer.name), one_line(writer.email), ctx.committer.when)


def _co_authors(
    ctx: StepContext, pr: PullRequest, commits: Sequence[Commit], author: Identity | None
) -> list[Person]:
    """The co-authors to credit: all but `author`. The merge API takes none, and names the PR's."""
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
        if name != ctx.committer.name and not (is_opener and email.lower() in openers)
    ]
