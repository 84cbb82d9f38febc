"""Reads how the App and a repository are set up. Nothing here changes either."""

from __future__ import annotations

import asyncio
import base64
from dataclasses import dataclass
from urllib.parse import quote

from msgspec.structs import replace

from bot.config.merge_rules import MERGE_RULES_PATH
from bot.config.model import CONFIG_PATH
from bot.config.yaml_tree import MAX_BYTES
from bot.facts import CANDIDATE_PREFIX, Method, PullRequest, Repository, Rules
from bot.gate.route import WORKFLOWS
from bot.github.api import Api
from bot.github.app import GitHubApp
from bot.github.client import RepositoryClient
from bot.github.errors import NotFound, Unavailable
from bot.github.registration import Registration, account_name, registration
from bot.github.rules import active_rules, bypass_mode, read_rules
from bot.github.shapes import METHOD_FLAGS, Json
from bot.github.transport import Transport

SAMPLE_CANDIDATE = CANDIDATE_PREFIX + "0123456789ab"


@dataclass(frozen=True, slots=True)
class Authentication:
    """GitHub's answer to the App's credentials."""

    time: float | None
    app: Registration | None
    refusal: str = ""


@dataclass(frozen=True, slots=True)
class Hook:
    url: str
    has_secret: bool
    verifies_tls: bool
    statuses: tuple[int, ...]  # of recent deliveries, newest first; 0 where nobody answered


@dataclass(frozen=True, slots=True)
class Installed:
    id: int
    account: str
    on_organization: bool
    permissions: dict[str, str]
    events: tuple[str, ...]
    suspended: bool
    url: str


@dataclass(frozen=True, slots=True)
class BranchSetup:
    """What decides how PRs to one branch are tested and landed."""

    repository: Repository
    branch: str
    exists: bool
    archived: bool
    methods: tuple[Method, ...]
    rules: Rules
    candidate_rules: tuple[str, ...]  # kinds of rule that bind the App on candidate branches
    config: bytes | None
    merge_rules: bytes | None
    workflows: dict[str, bytes]


async def authenticate(github: GitHubApp, web_url: str) -> Authentication:
    signed = {"Authorization": f"Bearer {await github.token()}"}
    reply = await github.transport.send("GET", "/app", signed)
    if reply.status in (401, 404):
        return Authentication(reply.date, None, f"{reply.status}: {reply.message}")
    if reply.status != 200:
        raise Unavailable(f"GitHub answered {reply.status}: {reply.message}")
    return Authentication(reply.date, registration(reply.json(), web_url))


async def is_open_to_anyone(transport: Transport, repository: str) -> bool:
    """Whether the repository can be read without credentials. A sign-in page does not count."""
    reply = await transport.send("GET", f"/repos/{repository}", {})
    found = reply.json() if reply.status == 200 else None
    return isinstance(found, dict) and found.get("private") is False


async def read_hook(github: GitHubApp) -> Hook | None:
    try:
        config = await github.get("/app/hook/config")
    except NotFound:
        return None
    if not config.get("url"):
        return None
    statuses = tuple(each["status_code"] or 0 for each in await github.get("/app/hook/deliveries"))
    verifies_tls = str(config.get("insecure_ssl", 0)) == "0"
    return Hook(config["url"], bool(config.get("secret")), verifies_tls, statuses)


async def read_installations(github: GitHubApp) -> list[Installed]:
    return [_installed(each) for each in await github.pages("/app/installations")]


async def installation_on(github: GitHubApp, repository: str) -> Installed | None:
    try:
        return _installed(await github.get(f"/repos/{repository}/installation"))
    except NotFound:
        return None


async def read_branch_setup(
    api: Api, app_id: int, repository: str, branch: str | None
) -> BranchSetup:
    base, (owner, name) = f"/repos/{repository}", repository.split("/")
    found = await api.get(base)
    branch = branch or found["default_branch"]
    flags = (await api.query("MergeMethods", owner=owner, name=name, branch=branch))["repository"]
    exists = bool(await _if_there(api, f"{base}/branches/{quote(branch, safe='')}"))
    folder = await _if_there(api, f"{base}/contents/{WORKFLOWS}", ref=branch) if exists else None
    paths = [
        entry["path"]
        for entry in (folder if isinstance(folder, list) else ())
        if entry["type"] == "file" and entry["path"].endswith((".yml", ".yaml"))
    ]
    rules = await read_rules(api, repository, branch, app_id) if exists else Rules()
    texts = await asyncio.gather(*(_read_file(api, base, path, ref=branch) for path in paths))
    return BranchSetup(
        repository=Repository(found["id"], found["node_id"], found["full_name"], found["private"]),
        branch=branch,
        exists=exists,
        archived=bool(found.get("archived")),
        methods=tuple(method for method, flag in METHOD_FLAGS.items() if flags[flag]),
        rules=replace(rules, merge_queue=True) if flags.get("mergeQueue") else rules,
        candidate_rules=await _candidate_rules(api, base),
        config=await _read_file(api, base, CONFIG_PATH),
        merge_rules=await _read_file(api, base, MERGE_RULES_PATH),
        workflows={path: text or b"" for path, text in zip(paths, texts, strict=True)},
    )


async def _candidate_rules(api: Api, base: str) -> tuple[str, ...]:
    kinds = set()
    for rule in await active_rules(api, base, SAMPLE_CANDIDATE):
        if await bypass_mode(api, base, rule["ruleset_id"]) not in ("always", "exempt"):
            kinds.add(rule["type"])
    return tuple(sorted(kinds))


async def read_config(github: RepositoryClient) -> bytes | None:
    """Read the config file on the default branch, if there is one."""
    return await _read_file(github.api, github.path, CONFIG_PATH)


async def _read_file(api: Api, base: str, path: str, **query: str) -> bytes | None:
    found = await _if_there(api, f"{base}/contents/{quote(path)}", **query)
    if not isinstance(found, dict):
        return None
    if found["size"] > MAX_BYTES:  # GitHub may leave the text out, and only its length matters
        return bytes(MAX_BYTES + 1)
    return base64.b64decode(found.get("content", ""))


async def _if_there(api: Api, path: str, **query: str) -> object:
    try:
        return await api.get(path, **query)
    except NotFound:
        return None


def _installed(found: Json) -> Installed:
    return Installed(
        id=found["id"],
        account=account_name(found["account"]),
        on_organization=found["target_type"] == "Organization",
        permissions=found["permissions"],
        events=tuple(found["events"]),
        suspended=bool(found.get("suspended_at")),
        url=found["html_url"],
    )


async def sample_pull(github: RepositoryClient, branch: str) -> int | None:
    """The newest open PR to the branch, or else the newest of any kind."""
    for query in {"state": "open", "base": branch}, {"state": "open"}, {"state": "all"}:
        if found := await github.api.get(f"{github.path}/pulls", per_page=1, **query):
            return int(found[0]["number"])
    return None


async def read_everything(github: RepositoryClient, number: int) -> PullRequest:
    """Send every read that a merge can need, so that a refusal is met before a command is."""
    pr = await github.read.pull_request(number)
    await github.read.sweep(float("inf"), [pr.node_id])
    await github.read.checks(pr.default_branch.tip)
    await github.read.branch_use(pr.base)
    await github.read.labellings(number)
    await github.read.signed_commits(number)
    await github.read.landed_pull(number, pr.head_branch, issues=True)
    if pr.head_repository:
        await github.pushes(pr.head_repository, pr.head_branch)
    if pr.author:
        await github.access(pr.author)
    return pr
