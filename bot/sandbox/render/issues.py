"""Issues, pull requests, and what people write on them."""

from urllib.parse import quote

from bot.sandbox.model import (
    Account,
    Comment,
    Issue,
    Json,
    Label,
    Pull,
    Repo,
    Review,
    ReviewComment,
    Team,
    Thread,
)
from bot.sandbox.render import commits
from bot.sandbox.render.accounts import ids, team, times, user
from bot.sandbox.render.repos import api, repository, web
from bot.sandbox.world import World, iso

REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


def page(w: World, it: Issue) -> str:
    return f"{web(w, it.repo)}/{'pull' if isinstance(it, Pull) else 'issues'}/{it.number}"


def association(repo: Repo, author: Account) -> str:
    ties = {
        "OWNER": author is repo.owner,
        "MEMBER": author in repo.owner.members,
        "COLLABORATOR": author in repo.grants,
    }
    return next((name for name, holds in ties.items() if holds), "NONE")


def _by(w: World, repo: Repo, author: Account) -> Json:
    return {"user": user(w, author), "author_association": association(repo, author)}


def _reactions(url: str, given: list[str]) -> Json:
    counts = {name: given.count(name) for name in REACTIONS}
    return {"url": url + "/reactions", "total_count": len(given), **counts}


def _links(**urls: str) -> Json:
    return {name: {"href": url} for name, url in urls.items()}


def label(w: World, repo: Repo, it: Label) -> Json:
    return {
        **ids(it),
        "url": f"{api(w, repo)}/labels/{quote(it.name, safe='')}",
        "name": it.name,
        "color": it.color,
        "description": it.description,
        "default": False,
        "archived_at": None,
        "archived_by": None,
    }


def _shared(w: World, it: Issue) -> Json:
    return {
        **ids(it),
        "number": it.number,
        "title": it.title,
        "body": it.body,
        "state": it.state,
        **_by(w, it.repo, it.user),
        "labels": [label(w, it.repo, each) for each in it.labels],
        "locked": False,
        "assignees": [user(w, who) for who in it.assignees],
        "assignee": user(w, it.assignees[0]) if it.assignees else None,
        **dict.fromkeys(["milestone", "active_lock_reason"]),
        **times(it.created_at, it.updated_at),
        "closed_at": iso(it.closed_at),
        "html_url": page(w, it),
        "comments_url": f"{api(w, it.repo)}/issues/{it.number}/comments",
    }


def issue(w: World, it: Issue) -> Json:
    home = api(w, it.repo)
    url = f"{home}/issues/{it.number}"
    shown = _shared(w, it) | {
        "url": url,
        "repository_url": home,
        "events_url": url + "/events",
        "labels_url": url + "/labels{/name}",
        "comments": len(it.comments),
        "reactions": _reactions(url, []),
    }
    if isinstance(it, Pull):
        shown["draft"] = it.draft
        shown["pull_request"] = {"url": f"{home}/pulls/{it.number}", **_outcome(w, it)}
    return shown


def _outcome(w: World, it: Pull) -> Json:
    url = page(w, it)
    merged_at = iso(it.closed_at) if it.merged else None
    return {
        "html_url": url,
        "diff_url": url + ".diff",
        "patch_url": url + ".patch",
        "merged_at": merged_at,
    }


def _side(w: World, repo: Repo, branch: str, sha: str) -> Json:
    return {
        "label": f"{repo.owner.login}:{branch}",
        "ref": branch,
        "sha": sha,
        "user": user(w, repo.owner),
        "repo": None if repo.deleted else repository(w, repo),
    }


def _stack(it: Pull) -> Json | None:
    if not (stack := it.stack):
        return None
    return {
        "id": stack.id,
        "number": stack.number,
        "base": {"ref": stack.base, "sha": it.repo.tip(stack.base) or it.base_sha},
        "size": len(stack.pulls),
        "position": stack.pulls.index(it) + 1,
    }


def listed_pull(w: World, it: Pull) -> Json:
    """In this shorter form alone, GitHub's schema has no null for a label's description."""
    shown = _proposal(w, it)
    for each in shown["labels"]:
        each["description"] = each["description"] or ""
    return shown


def _proposal(w: World, it: Pull) -> Json:
    home = api(w, it.repo)
    url, issue_url = f"{home}/pulls/{it.number}", f"{home}/issues/{it.number}"
    links = {
        "issue": issue_url,
        "comments": issue_url + "/comments",
        "commits": url + "/commits",
        "review_comments": url + "/comments",
        "review_comment": home + "/pulls/comments{/number}",
        "statuses": f"{home}/statuses/{it.head}",
    }
    return {
        **_shared(w, it),
        **_outcome(w, it),
        "url": url,
        "draft": it.draft,
        "head": _side(w, it.head_repo, it.branch, it.head),
        "base": _side(w, it.repo, it.base, it.base_sha),
        "merge_commit_sha": it.merge_commit if it.merged else None,
        "auto_merge": None,
        "stack": _stack(it),
        "requested_reviewers": [user(w, who) for who in it.requested if isinstance(who, Account)],
        "requested_teams": [team(w, who) for who in it.requested if isinstance(who, Team)],
        **{f"{name}_url": link for name, link in links.items()},
        "_links": _links(self=url, html=page(w, it), **links),
    }


def pull_files(w: World, it: Pull) -> list[Json]:
    return commits.files(w, it.repo, it.head, it.repo.git.proposed(it.base_tip, it.head))


def pull(w: World, it: Pull) -> Json:
    """As in a webhook, which is sent before GitHub has tried the merge."""
    files = pull_files(w, it)
    return _proposal(w, it) | {
        "merged": it.merged,
        "merged_by": user(w, it.merged_by) if it.merged_by else None,
        "mergeable": None,
        "mergeable_state": "unknown",
        "maintainer_can_modify": it.maintainer_can_modify,
        "comments": len(it.comments),
        "review_comments": sum(len(thread.comments) for thread in it.threads),
        "commits": len(it.commits),
        "additions": sum(file["additions"] for file in files),
        "deletions": sum(file["deletions"] for file in files),
        "changed_files": len(files),
    }


def comment(w: World, it: Comment) -> Json:
    home = api(w, it.issue.repo)
    url = f"{home}/issues/comments/{it.id}"
    return {
        **ids(it),
        "body": it.body,
        **_by(w, it.issue.repo, it.user),
        **times(it.created_at, it.edited_at),
        "url": url,
        "html_url": f"{page(w, it.issue)}#issuecomment-{it.id}",
        "issue_url": f"{home}/issues/{it.issue.number}",
        "performed_via_github_app": None,
        "reactions": _reactions(url, [content for _, content in it.reactions]),
    }


def review(w: World, on: Pull, it: Review) -> Json:
    html, url = f"{page(w, on)}#pullrequestreview-{it.id}", f"{api(w, on.repo)}/pulls/{on.number}"
    return {
        **ids(it),
        "body": it.body,
        "state": it.state,
        "commit_id": it.commit,
        **_by(w, on.repo, it.user),
        **({"submitted_at": iso(it.submitted_at)} if it.submitted_at else {}),
        "html_url": html,
        "pull_request_url": url,
        "_links": _links(html=html, pull_request=url),
    }


def review_comment(w: World, thread: Thread, it: ReviewComment) -> Json:
    on, home = thread.pull, api(w, thread.pull.repo)
    url, html = f"{home}/pulls/comments/{it.id}", f"{page(w, on)}#discussion_r{it.id}"
    first = thread.comments[0]
    return {
        **ids(it),
        "body": it.body,
        "path": thread.path,
        "line": thread.line,
        "diff_hunk": "",
        "commit_id": it.review.commit,
        "original_commit_id": it.review.commit,
        "pull_request_review_id": it.review.id,
        **({} if it is first else {"in_reply_to_id": first.id}),
        **_by(w, on.repo, it.review.user),
        **times(it.created_at),
        "url": url,
        "html_url": html,
        "pull_request_url": f"{home}/pulls/{on.number}",
        "_links": _links(self=url, html=html, pull_request=f"{home}/pulls/{on.number}"),
    }
