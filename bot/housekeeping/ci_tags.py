"""Keeps the tag `ciflow/x/NUMBER` on the head of a PR that has the label `ciflow/x`.

A tag's workflows run with the repository's secrets, so only a writer's own push, or a commit that
a writer approved or told the bot to merge, is tagged. A push alone vouches only for the labels
that a writer chose.
"""

from __future__ import annotations

from bot.config.housekeeping import CI_LABEL_PREFIX
from bot.git.errors import LeaseLost
from bot.git.model import RefUpdate
from bot.github.issues import PullDetails, tagged_commit
from bot.housekeeping.context import IssueContext
from bot.lookups.labels import chosen_labels
from bot.messages import housekeeping as messages
from bot.patterns import matches_name
from bot.queue.provenance import trace_head
from bot.step.outbox import say
from bot.store.queries import latest_entry


async def keep_tags(subject: IssueContext) -> None:
    issue, pull, known = subject.issue, subject.issue.pull, subject.settings.config.ci_tags
    if pull is None or not known:
        return
    labels = [name for name in issue.labels if name.lower().startswith(CI_LABEL_PREFIX)]
    labels = labels if subject.open_pull else []
    unknown = [name for name in labels if not any(matches_name(each, name) for each in known)]
    tags = {name: f"{name}/{issue.number}" for name in labels if name not in unknown}
    untagged = [name for name, tag in tags.items() if subject.memory.tags.get(tag) != pull.head]
    held = await _held(subject, pull, untagged) if untagged else []
    wanted = [tag for name, tag in tags.items() if name not in held]
    if unknown:
        warning = messages.unknown_ci_labels(unknown, known)
        await say(subject.ctx, issue.number, f"ci labels {issue.number}", warning, urgent=False)
    if held:
        key = f"ci tags held {issue.number}"
        await say(subject.ctx, issue.number, key, messages.CI_TAGS_HELD, urgent=False)
    goals = dict.fromkeys(subject.memory.tags) | dict.fromkeys(wanted, pull.head)
    for tag, commit in goals.items():
        if commit is None or commit != subject.memory.tags.get(tag):
            await _move(subject, tag, commit)


async def _held(subject: IssueContext, pull: PullDetails, labels: list[str]) -> list[str]:
    """Those of the labels whose tags must wait for a writer's word."""
    ctx = subject.ctx
    entry = await latest_entry(ctx.db, ctx.repo.id, subject.issue.number)
    if entry and entry.is_active and entry.head == pull.head:
        return []  # the gate takes only a commit that a writer named, pushed or approved
    if pull.head in subject.memory.tags.values() or await _is_writers_push(subject, pull):
        labels = [name for name in labels if not subject.was_earned(name)]
        chosen = await chosen_labels(ctx, subject.issue, labels, ctx.cycle.began, if_unlisted=True)
        labels = [name for name in labels if name not in chosen]
    if not labels or (subject.updates.opened and not subject.updates.reviewed):
        return labels
    pr = await ctx.github.read.pull_request(subject.issue.number)
    is_approved = pr.head == pull.head and (await trace_head(ctx, pr, ctx.cycle.began)).approvals
    return [] if is_approved else labels


async def _is_writers_push(subject: IssueContext, pull: PullDetails) -> bool:
    # Anybody can open a PR from one of the repository's branches, and a bot may have made that.
    if not pull.head_repository or not await subject.by_a_writer():
        return False
    if not pull.from_fork:
        return True
    pushes = await subject.ctx.github.pushes(pull.head_repository, pull.head_branch)
    return bool(pushes) and (pushes[0].commit, pushes[0].pusher) == (
        pull.head,
        subject.issue.author,
    )


async def _move(subject: IssueContext, tag: str, commit: str | None) -> None:
    """Move one tag in a push of its own: GitHub starts no workflow for more than three."""
    ctx, tags = subject.ctx, subject.memory.tags

    async def push(expected: str | None) -> None:
        await subject.remember(tags=tags | {tag: None})
        if commit != expected:
            await ctx.mirror.push_refs([RefUpdate(f"refs/tags/{tag}", commit, expected)])

    if commit:
        await ctx.mirror.ensure(commit)
    is_in_doubt = tag in tags and tags[tag] is None
    try:
        await push(await tagged_commit(ctx.github, tag) if is_in_doubt else tags.get(tag))
    except LeaseLost:
        await push(await tagged_commit(ctx.github, tag))
    ctx.audit(ctx.handle, "tagged" if commit else "untagged", subject.issue.number, commit, tag)
    others = {name: at for name, at in tags.items() if name != tag}
    await subject.remember(tags=others | {tag: commit} if commit else others)
