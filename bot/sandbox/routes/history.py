"""Commits, comparisons, and git's own objects."""

import base64
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import msgspec

from bot.sandbox import merging
from bot.sandbox.api import Body, Call, route
from bot.sandbox.errors import ApiError, found
from bot.sandbox.git.objects import FOLDER, SUBMODULE, Entry, Signature, readable
from bot.sandbox.model import Json
from bot.sandbox.render import commits, issues, repos


class Person(Body):
    name: str
    email: str
    date: datetime | None = None


class NewCommit(Body):
    message: str
    tree: str
    parents: list[str] | None = None
    author: Person | None = None
    committer: Person | None = None


class NewBlob(Body):
    content: str
    encoding: Literal["utf-8", "base64"] = "utf-8"


class TreeEntry(Body):
    path: str
    mode: Literal["100644", "100755", "040000", "160000", "120000"] = "100644"
    type: Literal["blob", "tree", "commit"] = "blob"
    sha: str | None = None
    content: str | None = None


class NewTree(Body):
    tree: list[TreeEntry]
    base_tree: str | None = None


def write_commit(
    call: Call,
    tree: str,
    parents: list[str],
    text: str,
    author: Person | None,
    committer: Person | None,
) -> str:
    """GitHub signs the commit only if no author or committer is named."""
    world, own = call.world, call.world.signature(call.user)
    if not (author or committer):
        return merging.signed_commit(world, call.repo, tree, parents, own, text)
    by, committed = (
        Signature(who.name, who.email, int(who.date.timestamp()) if who.date else own.time)
        if who
        else own
        for who in (author or committer, committer or author)
    )
    return call.repo.git.write_commit(tree, parents, by, committed, text)


def decode_base64(text: str) -> bytes:
    try:
        return msgspec.convert("".join(text.split()), bytes)
    except msgspec.ValidationError:
        raise ApiError(422, "content is not valid Base64") from None


def checked_path(path: str) -> str:
    if "\0" in path or not {"", ".", "..", ".git"}.isdisjoint(path.split("/")):
        raise ApiError(422, "path contains a malformed path component")
    return path


def _of_kind(call: Call, sha: str, kind: str, status: int = 422) -> str:
    if call.repo.git.kind(sha) != kind:
        raise ApiError(status, "Not Found" if status == 404 else f"{sha} is not a valid {kind}")
    return sha


@route("GET ~/commits", "contents:read", query="sha path")
def list_commits(call: Call) -> list[Json]:
    git, path = call.repo.git, call.query.get("path")
    rows = (
        each
        for each in reversed(git.commits(found(call.repo.resolve(call.query.get("sha", "HEAD")))))
        if not path
        or git.entry(each.sha, path) not in ([git.entry(p, path) for p in each.parents] or [None])
    )
    return [commits.commit(call.world, call.repo, each.sha) for each in call.page(rows)]


@route("GET ~/commits/{ref*}", "contents:read")
def get_commit(call: Call) -> Json:
    repo, sha = call.repo, call.commit(call.args["ref"])
    changes = repo.git.diff(next(iter(repo.git.commit(sha).parents), None), sha)
    files = commits.files(call.world, repo, sha, changes)[:300]
    return commits.commit(call.world, repo, sha) | {"files": files}


@route("GET ~/commits/{ref}/pulls", "pull_requests:read")
def list_pulls_of_commit(call: Call) -> list[Json]:
    pulls = call.repo.pulls_with(call.commit(call.args["ref"]))
    return [issues.listed_pull(call.world, pull) for pull in call.page(pulls)]


@route("GET ~/compare/{range*}", "contents:read")
def compare(call: Call) -> Json:
    world, repo, names = call.world, call.repo, call.args["range"]
    base, head = (found(_side(call, name)) for name in names.partition("...")[::2])
    fork = found(repo.git.merge_base(head, base), f"No common ancestor for {names}.")
    ahead, behind = repo.git.commits(head, [base]), repo.git.commits(base, [head])
    status = ("diverged" if behind else "ahead") if ahead else "behind" if behind else "identical"
    shown = call.page(ahead) if call.query else ahead[-250:]
    changes = repo.git.diff(fork, head) if call.matches(page=1) else []
    page = f"{repos.web(world, repo)}/compare/{base}...{head}"
    return {
        "url": world.api_url + call.path,
        "html_url": page,
        "permalink_url": page,
        "diff_url": page + ".diff",
        "patch_url": page + ".patch",
        "base_commit": commits.commit(world, repo, base),
        "merge_base_commit": commits.commit(world, repo, fork),
        "status": status,
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "commits": [commits.commit(world, repo, each.sha) for each in shown],
        "files": commits.files(world, repo, head, changes)[:300],
    }


def _side(call: Call, label: str) -> str | None:
    repo, name = call.world.labelled(call.repo, label)
    return repo.resolve(name) if repo else None


@route("GET ~/git/commits/{sha}", "contents:read")
def get_git_commit(call: Call) -> Json:
    return commits.git_commit(call.world, call.repo, found(call.repo.resolve(call.args["sha"])))


@route("POST ~/git/commits", "contents:write", status=201)
def create_commit(call: Call, body: NewCommit) -> Json:
    parents = [_of_kind(call, parent, "commit") for parent in body.parents or ()]
    tree = _of_kind(call, body.tree, "tree")
    sha = write_commit(call, tree, parents, body.message, body.author, body.committer)
    return commits.git_commit(call.world, call.repo, sha)


@route("GET ~/git/blobs/{sha}", "contents:read")
def get_blob(call: Call) -> Json:
    sha = _of_kind(call, call.args["sha"], "blob", 404)
    data = call.repo.git.read(sha)[1]
    return {
        "sha": sha,
        "node_id": f"Blob_{sha}",
        "url": call.world.api_url + call.path,
        "size": len(data),
        "encoding": "base64",
        "content": base64.encodebytes(data).decode(),
    }


@route("POST ~/git/blobs", "contents:write", status=201)
def create_blob(call: Call, body: NewBlob) -> Json:
    data = decode_base64(body.content) if body.encoding == "base64" else body.content.encode()
    sha = call.repo.git.write("blob", data)
    return {"sha": sha, "url": f"{call.world.api_url}{call.path}/{sha}"}


def _tree(call: Call, sha: str) -> Json:
    def rows(tree: str, prefix: str) -> Iterator[Json]:
        for name, (mode, child) in call.repo.git.tree(tree).items():
            kind = {FOLDER: "tree", SUBMODULE: "commit"}.get(mode, "blob")
            yield {
                "path": readable(prefix + name),
                "mode": mode.zfill(6),
                "type": kind,
                "sha": child,
            }
            if mode == FOLDER and "recursive" in call.query:
                yield from rows(child, f"{prefix}{name}/")

    return {"sha": sha, "tree": list(rows(sha, "")), "truncated": False}


def _tree_of(call: Call, name: str, status: int) -> str:
    commit = call.repo.resolve(name)
    return call.repo.git.commit(commit).tree if commit else _of_kind(call, name, "tree", status)


@route("GET ~/git/trees/{sha}", "contents:read", query="recursive")
def get_tree(call: Call) -> Json:
    return _tree(call, _tree_of(call, call.args["sha"], 404))


@route("POST ~/git/trees", "contents:write", status=201)
def create_tree(call: Call, body: NewTree) -> Json:
    git = call.repo.git

    def entry(it: TreeEntry) -> Entry | None:
        if it.content is not None:
            return it.mode, git.write("blob", it.content.encode())
        return (it.mode.lstrip("0"), _of_kind(call, it.sha, it.type)) if it.sha else None

    base = _tree_of(call, body.base_tree, 422) if body.base_tree else None
    return _tree(call, git.edit_tree(base, {checked_path(it.path): entry(it) for it in body.tree}))
