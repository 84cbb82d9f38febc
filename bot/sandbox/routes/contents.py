"""Reading and writing single files."""

import base64
from urllib.parse import quote

from bot.sandbox import pushes
from bot.sandbox.api import Body, Call, Reply, route
from bot.sandbox.errors import ApiError, found
from bot.sandbox.git.objects import FILE, FOLDER, SUBMODULE, Entry, readable
from bot.sandbox.model import HEADS, Json
from bot.sandbox.render import commits, repos
from bot.sandbox.routes.history import Person, checked_path, decode_base64, write_commit


class FileRemoval(Body, kw_only=True):
    message: str
    sha: str | None = None
    branch: str | None = None
    author: Person | None = None
    committer: Person | None = None


class FileUpdate(FileRemoval):
    content: str


def _entry(call: Call, commit: str, path: str, entry: Entry, content: bool = False) -> Json:
    (mode, sha), home, quoted = entry, repos.api(call.world, call.repo), quote(path)
    data = b"" if mode in (FOLDER, SUBMODULE) else call.repo.git.read(sha)[1]
    links = {
        "self": f"{home}/contents/{quoted}?ref={commit}",
        "git": f"{home}/git/{'trees' if mode == FOLDER else 'blobs'}/{sha}",
        "html": f"{repos.web(call.world, call.repo)}/blob/{commit}/{quoted}",
    }
    shown = {
        "type": "dir" if mode == FOLDER else "file",
        "name": path.rpartition("/")[2],
        "path": path,
        "sha": sha,
        "size": len(data),
        "url": links["self"],
        "git_url": links["git"],
        "html_url": links["html"],
        "download_url": links["html"].replace("/blob/", "/raw/", 1),
        "_links": links,
    }
    encoded = (
        {"encoding": "base64", "content": base64.encodebytes(data).decode()} if content else {}
    )
    return {**shown, **encoded}


@route("GET ~/contents", "contents:read", query="ref")
@route("GET ~/contents/{path*}", "contents:read", query="ref")
def get_contents(call: Call) -> Json | list[Json]:
    path, ref = call.args.get("path", "").strip("/"), call.query.get("ref", "HEAD")
    commit = found(call.repo.resolve(ref), f"No commit found for the ref {ref}")
    entry = found(call.repo.git.entry(commit, path))
    if entry[0] != FOLDER:
        return _entry(call, commit, path, entry, content=True)
    children = ((readable(name), it) for name, it in call.repo.git.tree(entry[1]).items())
    return [_entry(call, commit, f"{path}/{name}".lstrip("/"), child) for name, child in children]


def _change(call: Call, body: FileRemoval, data: bytes | None) -> Reply:
    repo, git, path = call.repo, call.repo.git, checked_path(call.args["path"])
    branch = body.branch or repo.default_branch
    tip = found(repo.tip(branch), f"Branch {branch} not found") if repo.refs else None
    old = git.entry(tip, path) if tip else None
    if data is None:
        found(old)
    if old and not body.sha:
        raise ApiError(422, 'Invalid request.\n\n"sha" wasn\'t supplied.')
    if old and body.sha != old[1]:
        raise ApiError(409, f"{path} does not match {body.sha}")
    new = None if data is None else (old[0] if old else FILE, git.write("blob", data))
    tree = git.edit_tree(tip and git.commit(tip).tree, {path: new})
    sha = write_commit(call, tree, [tip] if tip else [], body.message, body.author, body.committer)
    try:
        pushes.push(call.world, call.actor, repo, HEADS + branch, sha)
    except pushes.PushRefused as refusal:
        raise ApiError(403 if refusal.status == 403 else 409, refusal.message) from None
    content = _entry(call, sha, path, new) if new else None
    commit = commits.git_commit(call.world, repo, sha)
    return Reply(200 if old else 201, {"content": content, "commit": commit})


@route("PUT ~/contents/{path*}", "contents:write")
def put_file(call: Call, body: FileUpdate) -> Reply:
    return _change(call, body, decode_base64(body.content))


@route("DELETE ~/contents/{path*}", "contents:write")
def delete_file(call: Call, body: FileRemoval) -> Reply:
    return _change(call, body, None)
