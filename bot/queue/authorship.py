"""The message and author of the commit that lands a PR."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bot.facts import PullRequest, User
from bot.gate.reviews import reviewers, standing
from bot.git.build import Change
from bot.git.model import Commit, Identity
from bot.messages.commits import co_authors_of, commit_message
from bot.queue.line import Line, terms_of
from bot.queue.trial import as_change
from bot.store.queue_tables import Entry


async def change_of(line: Line, entry: Entry, pr: PullRequest) -> Change:
    work, settings = line.work, line.config.merge
    route = terms_of(entry).route
    squash = route.method == "squash"
    await work.mirror.ensure(line.queue.tip, entry.commit, entry.after or entry.commit)
    commits = await work.mirror.commits(entry.after or line.queue.tip, entry.commit)
    own = [commit for commit in commits if len(commit.parents) < 2] or commits
    author = replace(_author(own, pr.author), when=work.committer.when) if own else work.committer
    message = commit_message(
        settings.squash_message if squash else settings.merge_message,
        title=pr.title,
        number=pr.number,
        body=pr.body,
        url=pr.url,
        author=pr.author.login if pr.author else "",
        branch=pr.head_branch,
        approvers=[user.login for user in reviewers(standing(pr, "APPROVED"))],
        stack=entry.stacked_on,
        web_url=work.services.settings.web_url,
        co_authors=co_authors_of(
            [(c.author.name, c.author.email, c.message) for c in own], author.email
        ),
    )
    return as_change(entry, route, message, author if squash else work.committer)


def _author(commits: Sequence[Commit], opener: User | None) -> Identity:
    """The PR's opener, where a commit can be seen to be theirs; else whoever began the work."""
    login = opener.login.lower() if opener else None
    for commit in commits:
        mailbox = commit.author.email.lower().partition("@")[0].rpartition("+")[2]
        if login in (mailbox, commit.author.name.lower()):
            return commit.author
    return commits[0].author
