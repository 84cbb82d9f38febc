"""What issues and pull requests have in common: labels, closing and being announced."""

import re
from typing import Any

from bot.sandbox import events
from bot.sandbox.errors import invalid
from bot.sandbox.model import Account, Issue, Label, Pull, Repo, TimelineEvent
from bot.sandbox.render import issues as render
from bot.sandbox.world import World

CLOSING = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+"
    r"(?:([\w.-]+/[\w.-]+)?#|GH-|https?://[^/\s]+/([\w.-]+/[\w.-]+)/issues/)(\d{1,9})\b",
    re.IGNORECASE,
)
NOT_PROSE = re.compile(r"<!--.*?-->|```.*?```|`[^`\n]*`", re.DOTALL)


def changed(world: World, user: Account, issue: Issue, action: str, **more: Any) -> None:
    issue.updated_at = world.now()
    events.issue(world, user, issue, action, **more)
    if isinstance(issue, Pull):
        world.ci.on_pull(user, issue, action, more)


def close(world: World, user: Account, issue: Issue) -> None:
    if issue.state == "open":
        issue.closed_at = world.now()
        changed(world, user, issue, "closed")


def mentioned(world: World, repo: Repo, text: str) -> list[Issue]:
    """Those that follow a closing keyword."""
    homes = (
        (world.repo_names.get((short or linked or repo.full_name).lower()), int(number))
        for short, linked, number in CLOSING.findall(text)
    )
    return [home.issues[number] for home, number in homes if home and number in home.issues]


def resolved_by(world: World, pull: Pull) -> list[Issue]:
    """Those that its merge closes: named in the description, or linked by hand."""
    if pull.base != pull.repo.default_branch:
        return []
    return mentioned(world, pull.repo, NOT_PROSE.sub("…", pull.body or "")) + pull.linked


def close_from(world: World, user: Account, repo: Repo, resolved: list[Issue]) -> None:
    for issue in resolved:
        if issue.repo is repo or world.can_push(user, issue.repo):
            close(world, user, issue)


def edit(world: World, user: Account, issue: Issue, **texts: str | None) -> None:
    changes = {}
    for name, text in texts.items():
        if text is not None and text != getattr(issue, name):
            changes[name] = {"from": getattr(issue, name) or ""}
            setattr(issue, name, text)
    if changes:
        changed(world, user, issue, "edited", changes=changes)


def label_named(world: World, repo: Repo, name: str) -> Label:
    if name.lower() not in repo.labels:
        repo.labels[name.lower()] = Label(world.next_id(), name)
    return repo.labels[name.lower()]


def set_labels(world: World, user: Account, issue: Issue, names: list[str]) -> None:
    if len({name.lower() for name in names}) > 100:
        raise invalid("Label", "Issues cannot have more than 100 labels")
    wanted = dict.fromkeys(label_named(world, issue.repo, name) for name in names)
    for label in [each for each in issue.labels if each not in wanted]:
        issue.labels.remove(label)
        changed(world, user, issue, "unlabeled", label=render.label(world, issue.repo, label))
    for label in [each for each in wanted if each not in issue.labels]:
        issue.labels.append(label)
        if isinstance(issue, Pull):
            issue.timeline.append(TimelineEvent("LabeledEvent", user, world.now(), "", "", label))
        changed(world, user, issue, "labeled", label=render.label(world, issue.repo, label))
