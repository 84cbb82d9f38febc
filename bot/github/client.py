"""What the bot asks of one repository, and does to it, through the REST API."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from bot.facts import Access, App, Method, Push, Rules, User
from bot.github import merging
from bot.github.api import Installation
from bot.github.budget import Priority
from bot.github.errors import AlreadyOpen, DraftsUnsupported, NotFound, Refused
from bot.github.merging import merge
from bot.github.reader import Reader
from bot.github.rules import read_rules
from bot.github.shapes import epoch, rest_user


@dataclass(frozen=True, slots=True)
class OpenPull:
    number: int
    head_branch: str
    base: str


@dataclass(frozen=True, slots=True)
class ClosedPull:
    number: int
    head: str


class RepositoryClient:
    """Typed operations on one repository. `api` and `path` are for `bot.github` alone."""

    def __init__(self, api: Installation, app: App, repository_id: int, full_name: str) -> None:
        self.api = api
        self.read = Reader(api, repository_id, full_name)
        self.path = f"/repos/{full_name}"
        self._app = app
        self._id = repository_id
        self._full_name = full_name

    @property
    def withheld_fields(self) -> set[str]:
        """The spare GraphQL fields that some answer has lacked."""
        return self.api.withheld

    @property
    def is_short_of_writes(self) -> bool:
        return self.api.budget.is_short_of_writes

    def note_backlog(self, pulls: int) -> None:
        """Have writes kept for this many PRs, which wait for a reply or a landing."""
        self.api.budget.backlog[self._id] = pulls

    def check_write_budget(self, priority: Priority = Priority.PROGRESS) -> None:
        """Raise `Postponed` if a write would be held back, before its intent is recorded."""
        self.api.budget.check_write(priority)

    def forget_token(self) -> None:
        self.api.forget_token()

    async def permissions(self) -> Mapping[str, str]:
        return await self.api.permissions()

    async def default_branch(self) -> str | None:
        name: str | None = (await self.api.get(self.path))["default_branch"]
        return name

    async def rules(self, branch: str) -> Rules:
        return await read_rules(self.api, self._full_name, branch, self._app.id)

    async def access(self, user: User, repository: str | None = None) -> Access:
        """The user's access to this repository, or to another of the installation."""
        home = f"/repos/{repository}" if repository else self.path
        try:
            found = await self.api.get(f"{home}/collaborators/{_part(user.login)}/permission")
        except NotFound:
            return "none"
        # A login can pass to another account.
        if (found["user"] or {}).get("id") != user.id:
            return "none"
        access: Access = (
            found["permission"] if found["permission"] in ("admin", "write") else "none"
        )
        return access

    async def is_member(self, team: str, user: User) -> bool:
        org, _, slug = team.partition("/")
        path = f"/orgs/{_part(org)}/teams/{_part(slug)}/memberships/{_part(user.login)}"
        try:
            return bool((await self.api.get(path))["state"] == "active")
        except NotFound:
            return False

    async def user(self, login: str) -> User | None:
        try:
            return rest_user(await self.api.get(f"/users/{_part(login)}"))
        except NotFound:
            return None

    async def app_id(self, slug: str) -> int | None:
        try:
            return int((await self.api.get(f"/apps/{_part(slug)}"))["id"])
        except Refused:  # a private App is hidden
            return None

    async def suite_apps(self, commit: str) -> dict[int, App]:
        """The App of each check suite. Unlike GraphQL, REST names private Apps too."""
        found = await self.api.pages(f"{self.path}/commits/{commit}/check-suites", "check_suites")
        return {
            suite["id"]: App(app["id"], app.get("slug", ""))
            for suite in found
            if (app := suite["app"])
        }

    async def pushes(self, repository: str, branch: str) -> list[Push]:
        """A branch's latest updates, newest first; none where GitHub keeps no log for the App."""
        ref = f"refs/heads/{branch}"
        try:
            found = await self.api.get(f"/repos/{repository}/activity", ref=ref, per_page=100)
        except Refused as refusal:
            is_absent = refusal.status == 404 and self.api.enterprise_version
            if repository == self._full_name and not is_absent:
                raise
            return []
        return [
            Push(epoch(item["timestamp"]), rest_user(item["actor"]), item["after"])
            for item in found
            if item["ref"] == ref
        ]

    async def merge_base(self, one: str, other: str) -> str | None:
        """Ask GitHub for a merge base, as it knows commits that git can no longer fetch."""
        try:
            found = await self.api.get(f"{self.path}/compare/{one}...{other}", per_page=1)
        except NotFound:
            return None
        return str(found["merge_base_commit"]["sha"])

    async def tree_of(self, commit: str) -> str | None:
        """A commit's tree. GitHub knows a PR's old test merges, which git can no longer fetch."""
        try:
            return str((await self.api.get(f"{self.path}/git/commits/{commit}"))["tree"]["sha"])
        except NotFound:
            return None

    async def unknown_owners(self, commit: str) -> frozenset[str]:
        """The names in CODEOWNERS, in lower case, that do not exist or cannot write."""
        try:
            found = await self.api.get(f"{self.path}/codeowners/errors", ref=commit)
        except Refused:  # then every owner counts
            return frozenset()
        return frozenset(
            name.lower()
            for error in found["errors"]
            if error["kind"] == "Unknown owner"
            for name in error.get("source", "")[error["column"] - 1 :].split()[:1]
        )

    async def open_pulls(self, *, base: str = "", head_branch: str = "") -> list[OpenPull]:
        owner = self._full_name.partition("/")[0]
        query = {"base": base} if base else {"head": f"{owner}:{head_branch}"}
        found = await self.api.pages(f"{self.path}/pulls", None, state="open", **query)
        pulls = [
            OpenPull(item["number"], item["head"]["ref"], item["base"]["ref"]) for item in found
        ]
        # A redirect can lose the query.
        return [pull for pull in pulls if pull.base == base or pull.head_branch == head_branch]

    async def comment(self, number: int, body: str, priority: Priority = Priority.NOTICE) -> int:
        path = f"{self.path}/issues/{number}/comments"
        return int((await self.api.write("POST", path, {"body": body}, priority))["id"])

    async def edit_comment(self, comment_id: int, body: str, priority: Priority) -> None:
        path = f"{self.path}/issues/comments/{comment_id}"
        await self.api.write("PATCH", path, {"body": body}, priority)

    async def delete_comment(self, comment_id: int) -> None:
        with suppress(NotFound):
            await self.api.write("DELETE", f"{self.path}/issues/comments/{comment_id}")

    async def own_comments(self, number: int) -> dict[int, str]:
        """The bot's comments on a PR or issue, oldest first."""
        found = await self.api.pages(f"{self.path}/issues/{number}/comments")
        return {c["id"]: c["body"] for c in found if self._app.is_user(rest_user(c["user"]))}

    async def open_pull(self, head: str, base: str, title: str, body: str, *, draft: bool) -> int:
        fields = {"head": head, "base": base, "title": title, "body": body, "draft": draft}
        try:
            return int((await self.api.write("POST", f"{self.path}/pulls", fields))["number"])
        except Refused as refusal:
            if "already exists" in refusal.message:
                raise AlreadyOpen(refusal.status, refusal.message) from refusal
            if draft and "draft" in refusal.message.lower():
                raise DraftsUnsupported(refusal.status, refusal.message) from refusal
            raise

    async def mark_ready(self, number: int) -> None:
        pull = await self.api.get(f"{self.path}/pulls/{number}")
        if pull["draft"]:
            await self.api.budget.spend_write(Priority.PROGRESS)
            await self.api.query("MarkReady", pull=pull["node_id"])

    async def edit_pull(self, number: int, **fields: str) -> None:
        await self.api.write("PATCH", f"{self.path}/pulls/{number}", fields)

    async def retarget(self, number: int, base: str) -> None:
        await merging.retarget(self.api, f"{self.path}/pulls/{number}", base)

    async def stack_trunk(self, number: int) -> str | None:
        """The branch that the PR's stack is for, if it is in one of GitHub's own."""
        stack = (await self.api.get(f"{self.path}/pulls/{number}")).get("stack")
        return str(stack["base"]["ref"]) if stack else None

    async def last_closed_pull(self, branch: str) -> ClosedPull | None:
        """The newest closed or merged PR from a branch of the repository itself."""
        head = f"{self._full_name.partition('/')[0]}:{branch}"
        found = await self.api.pages(f"{self.path}/pulls", None, state="closed", head=head)
        pulls = (
            ClosedPull(item["number"], item["head"]["sha"])
            for item in found
            if item["head"]["ref"] == branch  # a redirect can lose the query
        )
        return max(pulls, key=lambda pull: pull.number, default=None)

    async def is_issue_open(self, repository: str, number: int) -> bool:
        """Whether the issue is open. One that is missing, or hidden from the App, is not."""
        try:
            issue = await self.api.get(f"/repos/{repository}/issues/{number}")
        except Refused:
            return False
        return bool(issue["state"] == "open")

    async def close_issue(self, repository: str, number: int) -> None:
        fields = {"state": "closed", "state_reason": "completed"}
        await self.api.write(
            "PATCH", f"/repos/{repository}/issues/{number}", fields, priority=Priority.ROUTINE
        )

    async def merge(
        self, number: int, head: str, method: Method, message: str, *, keep_stack: bool
    ) -> str:
        path = f"{self.path}/pulls/{number}"
        return await merge(self.api, path, head, method, message, keep_stack=keep_stack)

    async def show_check(
        self,
        run_id: int | None,
        *,
        name: str,
        commit: str,
        conclusion: str | None,
        title: str,
        summary: str,
        urgent: bool,
    ) -> int:
        """Create a check run, or update the one with this id."""
        state = {"conclusion": conclusion} if conclusion else {"status": "in_progress"}
        fields = {**state, "output": {"title": title, "summary": summary}}
        verb, path = "PATCH", f"{self.path}/check-runs/{run_id}"
        if run_id is None:
            verb, path = "POST", f"{self.path}/check-runs"
            fields |= {"name": name, "head_sha": commit}
        priority = Priority.LANDING if urgent else Priority.ROUTINE
        return int((await self.api.write(verb, path, fields, priority))["id"])

    async def update_branch(self, number: int, head: str) -> None:
        path = f"{self.path}/pulls/{number}/update-branch"
        await self.api.write("PUT", path, {"expected_head_sha": head})

    async def cancel_workflow_run(self, run_id: int) -> None:
        with suppress(Refused):  # it has ended already, or the App may not
            await self.api.write(
                "POST", f"{self.path}/actions/runs/{run_id}/cancel", priority=Priority.ROUTINE
            )


def _part(name: str) -> str:
    return quote(name, safe="")
