"""Repositories, branches and refs."""

import functools

from bot.sandbox import guards
from bot.sandbox.model import Json, Repo
from bot.sandbox.render.accounts import ids, times, user
from bot.sandbox.world import World, iso

PLAIN_LINKS = (
    "assignees branches collaborators comments commits compare contents contributors deployments "
    "downloads events forks hooks issues keys labels languages merges milestones notifications "
    "pulls releases stargazers statuses subscribers subscription tags teams"
)
LINKS = {name: name for name in PLAIN_LINKS.split()} | {
    "archive": "tarball",
    "blobs": "git/blobs",
    "git_commits": "git/commits",
    "git_refs": "git/refs",
    "git_tags": "git/tags",
    "trees": "git/trees",
    "issue_comment": "issues/comments",
    "issue_events": "issues/events",
}
COUNTS = (
    "size stargazers_count watchers watchers_count "
    "subscribers_count network_count forks forks_count"
)
SETTINGS = (
    "name",
    "full_name",
    "private",
    "archived",
    "description",
    "default_branch",
    "allow_merge_commit",
    "allow_squash_merge",
    "allow_rebase_merge",
    "allow_auto_merge",
    "allow_update_branch",
    "delete_branch_on_merge",
    "merge_commit_title",
    "merge_commit_message",
    "squash_merge_commit_title",
    "squash_merge_commit_message",
)


def api(w: World, repo: Repo) -> str:
    return f"{w.api_url}/repos/{repo.full_name}"


def web(w: World, repo: Repo) -> str:
    return f"{w.web_url}/{repo.full_name}"


@functools.lru_cache(256)
def _fixed(url: str, page: str) -> Json:
    return {
        "url": url,
        "html_url": page,
        "svn_url": page,
        **dict.fromkeys(["clone_url", "git_url", "ssh_url"], page + ".git"),
        **{f"{name}_url": f"{url}/{path}" for name, path in LINKS.items()},
        **dict.fromkeys(["homepage", "language", "license", "mirror_url"]),
        **dict.fromkeys(COUNTS.split(), 0),
        **dict.fromkeys(["has_projects", "has_wiki", "has_pages", "has_discussions"], False),
        **dict.fromkeys(["has_downloads", "disabled", "is_template"], False),
        "has_issues": True,
        "topics": [],
    }


def repository(w: World, repo: Repo) -> Json:
    open_issues = sum(issue.closed_at is None for issue in repo.issues.values())
    return {
        **ids(repo),
        **{name: getattr(repo, name) for name in SETTINGS},
        "owner": user(w, repo.owner),
        "fork": repo.parent is not None,
        "visibility": "private" if repo.private else "public",
        "open_issues": open_issues,
        "open_issues_count": open_issues,
        "pushed_at": iso(repo.pushed_at),
        **times(repo.created_at),
        **_fixed(api(w, repo), web(w, repo)),
    }


def brief(repo: Repo) -> Json:
    return {**ids(repo), "name": repo.name, "full_name": repo.full_name, "private": repo.private}


def branch(w: World, repo: Repo, name: str) -> Json:
    sha = repo.tip(name)
    return {
        "name": name,
        "commit": {"sha": sha, "url": f"{api(w, repo)}/commits/{sha}"},
        "protected": guards.is_protected(repo, name),
    }


def ref(w: World, repo: Repo, name: str) -> Json:
    sha, url = repo.refs[name], api(w, repo)
    kind = repo.git.kind(sha)
    return {
        "ref": name,
        "node_id": f"Ref_{repo.id}_{name}",
        "url": f"{url}/git/{name}",
        "object": {"type": kind, "sha": sha, "url": f"{url}/git/{kind}s/{sha}"},
    }
