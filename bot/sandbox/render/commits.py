"""Commits and the files that they change."""

import difflib
import functools
from urllib.parse import quote

from bot.sandbox.git.history import Change, History
from bot.sandbox.git.objects import SUBMODULE, Commit, Entry, Signature, readable
from bot.sandbox.model import Json, Repo
from bot.sandbox.render.accounts import user
from bot.sandbox.render.repos import api, web
from bot.sandbox.world import World, iso


def _person(who: Signature) -> Json:
    return {"name": who.name, "email": who.email, "date": iso(who.time)}


def _account(w: World, who: Signature) -> Json | None:
    account = w.account_of(who.email)
    return user(w, account) if account else None


def git_commit(w: World, repo: Repo, sha: str, place: str = "git/commits") -> Json:
    it, url, signed = repo.git.commit(sha), api(w, repo), sha in repo.git.signed

    def links(sha: str) -> Json:
        return {
            "sha": sha,
            "url": f"{url}/{place}/{sha}",
            "html_url": f"{web(w, repo)}/commit/{sha}",
        }

    return {
        **links(sha),
        "node_id": f"Commit_{repo.id}_{sha}",
        "author": _person(it.author),
        "committer": _person(it.committer),
        "message": it.message,
        "tree": {"sha": it.tree, "url": f"{url}/git/trees/{it.tree}"},
        "parents": [links(parent) for parent in it.parents],
        "verification": {
            "verified": signed,
            "reason": "valid" if signed else "unsigned",
            **dict.fromkeys(["signature", "payload", "verified_at"]),
        },
    }


def commit(w: World, repo: Repo, sha: str) -> Json:
    it, inner = repo.git.commit(sha), git_commit(w, repo, sha, "commits")
    outer = {name: inner.pop(name) for name in ("sha", "node_id", "url", "html_url", "parents")}
    return outer | {
        "commit": inner | {"url": f"{api(w, repo)}/git/commits/{sha}", "comment_count": 0},
        "comments_url": outer["url"] + "/comments",
        "author": _account(w, it.author),
        "committer": _account(w, it.committer),
    }


def simple(it: Commit) -> Json:
    return {
        "id": it.sha,
        "tree_id": it.tree,
        "message": it.message,
        "timestamp": iso(it.committer.time),
        "author": {"name": it.author.name, "email": it.author.email},
        "committer": {"name": it.committer.name, "email": it.committer.email},
    }


def _status(change: Change) -> str:
    return "added" if not change.old else "modified" if change.new else "removed"


def pushed(w: World, repo: Repo, it: Commit) -> Json:
    paths: Json = {"added": [], "modified": [], "removed": []}
    for change in repo.git.diff(next(iter(it.parents), None), it.sha):
        paths[_status(change)].append(readable(change.path))
    return simple(it) | paths | {"distinct": True, "url": f"{web(w, repo)}/commit/{it.sha}"}


@functools.lru_cache(4096)
def _patch(git: History, old: Entry | None, new: Entry | None) -> tuple[str, ...]:
    def lines(entry: Entry | None) -> list[str]:
        if not entry or entry[0] == SUBMODULE:
            return []
        return git.read(entry[1])[1].decode(errors="replace").splitlines()

    return tuple(difflib.unified_diff(lines(old), lines(new), lineterm=""))[2:]


def files(w: World, repo: Repo, head: str, changes: list[Change]) -> list[Json]:
    """A file that moved unchanged shows as renamed; one that also changed, as removed and added."""
    gone = {change.old: change.path for change in changes if not change.new}
    moved = {each.path: gone.pop(each.new) for each in changes if not each.old and each.new in gone}
    sources, rows = set(moved.values()), []
    for change in changes:
        if change.path in sources:
            continue
        patch = () if change.path in moved else _patch(repo.git, change.old, change.new)
        added, removed = (sum(line[0] == sign for line in patch) for sign in "+-")
        path = quote(change.path, errors="replace")
        row = {
            "filename": readable(change.path),
            "sha": next(entry[1] for entry in (change.new, change.old) if entry),
            "status": _status(change),
            "additions": added,
            "deletions": removed,
            "changes": added + removed,
            "blob_url": f"{web(w, repo)}/blob/{head}/{path}",
            "raw_url": f"{web(w, repo)}/raw/{head}/{path}",
            "contents_url": f"{api(w, repo)}/contents/{path}?ref={head}",
        }
        if change.path in moved:
            rows.append(
                row | {"status": "renamed", "previous_filename": readable(moved[change.path])}
            )
        else:
            rows.append(row | {"patch": "\n".join(patch)})
    return rows
