"""Branches and refs."""

from bot.sandbox import guards, merging, pushes
from bot.sandbox.api import Body, Call, Reply, route
from bot.sandbox.errors import ApiError, found
from bot.sandbox.git.objects import ZERO
from bot.sandbox.model import HEADS, Json, Move
from bot.sandbox.render import commits, repos


class NewRef(Body):
    ref: str
    sha: str


class RefUpdate(Body):
    sha: str
    force: bool = False


class Merge(Body):
    base: str
    head: str
    commit_message: str | None = None


def _visible(call: Call, ref: str) -> str | None:
    return None if (call.repo.id, ref) in call.world.faults.unseen_refs else call.repo.refs.get(ref)


@route("GET ~/branches", "contents:read", query="protected")
def list_branches(call: Call) -> list[Json]:
    rows = (repos.branch(call.world, call.repo, name) for name in call.repo.branches)
    return call.page(row for row in rows if call.matches(protected=str(row["protected"]).lower()))


@route("GET ~/branches/{branch*}", "contents:read")
def get_branch(call: Call) -> Json:
    world, repo, name = call.world, call.repo, call.args["branch"]
    sha = found(_visible(call, HEADS + name), "Branch not found")
    classic = guards.protection(repo, name) or {}
    checks = (classic.get("required_status_checks") or {}).get("checks", [])
    level = "everyone" if classic.get("enforce_admins") else "non_admins"
    url = f"{repos.api(world, repo)}/branches/{name}"
    return repos.branch(world, repo, name) | {
        "commit": commits.commit(world, repo, sha),
        "_links": {"self": url, "html": f"{repos.web(world, repo)}/tree/{name}"},
        "protection_url": url + "/protection",
        "protection": {
            "enabled": bool(classic),
            "required_status_checks": {
                "enforcement_level": level if checks else "off",
                "contexts": [check["context"] for check in checks],
                "checks": checks,
            },
        },
    }


@route("GET ~/git/ref/{ref*}", "contents:read")
def get_ref(call: Call) -> Json:
    ref = "refs/" + call.args["ref"]
    found(_visible(call, ref))
    return repos.ref(call.world, call.repo, ref)


@route("GET ~/git/matching-refs/{ref*}", "contents:read")
def list_refs(call: Call) -> list[Json]:
    refs = (ref for ref in sorted(call.repo.refs) if ref.startswith("refs/" + call.args["ref"]))
    return [repos.ref(call.world, call.repo, ref) for ref in refs if _visible(call, ref)]


def _object(call: Call, sha: str) -> str:
    if not call.repo.git.kind(sha):
        raise ApiError(422, "Object does not exist")
    return sha


def _existing(call: Call) -> str:
    ref = "refs/" + call.args["ref"]
    if ref not in call.repo.refs:
        raise ApiError(422, "Reference does not exist")
    return ref


@route("POST ~/git/refs", "contents:write", status=201)
def create_ref(call: Call, body: NewRef) -> Json:
    if body.ref in call.repo.refs:
        raise ApiError(422, "Reference already exists")
    pushes.push(call.world, call.actor, call.repo, body.ref, _object(call, body.sha))
    return repos.ref(call.world, call.repo, body.ref)


@route("PATCH ~/git/refs/{ref*}", "contents:write")
def update_ref(call: Call, body: RefUpdate) -> Json:
    repo, ref, sha = call.repo, _existing(call), _object(call, body.sha)
    if not body.force and Move(repo, ref, repo.refs[ref], call.commit(sha)).forced:
        raise ApiError(422, "Update is not a fast forward")
    pushes.push(call.world, call.actor, repo, ref, sha)
    return repos.ref(call.world, repo, ref)


@route("DELETE ~/git/refs/{ref*}", "contents:write", status=204)
def delete_ref(call: Call) -> None:
    pushes.push(call.world, call.actor, call.repo, _existing(call), ZERO)


@route("POST ~/merges", "contents:write", status=201)
def merge_branches(call: Call, body: Merge) -> Json | Reply:
    repo = call.repo
    base = found(repo.tip(body.base), "Base does not exist")
    head = found(repo.resolve(body.head), "Head does not exist")
    if repo.git.contains(base, head):
        return Reply(204)
    message = body.commit_message or f"Merge {body.head} into {body.base}"
    sha = merging.merge_into(call.world, call.actor, repo, body.base, head, message)
    if sha is None:
        raise ApiError(409, "Merge conflict")
    return commits.commit(call.world, repo, sha)
