"""The one repository that the contract suite may touch, and the undoing of what it does there."""

import base64
import re
import secrets
from dataclasses import dataclass
from urllib.parse import quote

from bot.errors import UserError
from bot.facts import App
from bot.github import inspection

PATIENCE = 45  # seconds for which GitHub may lag behind a write
ABSENT = "upgrade|does not exist"  # how GitHub refuses to delete what is not there


class Differs(Exception):
    """GitHub is not as the bot assumes."""


class Skipped(Exception):
    """The repository or the App lacks what the test needs."""


def expect(seen, assumed, what=""):
    if seen != assumed:
        raise Differs(f"{what or 'it'} is {seen!r}, not {assumed!r}")


@dataclass
class Pull:
    number: int
    base: str
    branch: str
    head: str


class Scratch:
    """Paths are below the repository. A person acts, unless `by` is "app" or a token."""

    def __init__(self, github, settings, name, person_token, clock, pause, fork_pr=None):
        self.github, self.settings, self.name = github, settings, name
        self.clock, self.pause, self.fork_pr = clock, pause, fork_pr
        self.prefix = f"trunkline-contract-{secrets.token_hex(4)}/"
        self._person_token, self._undo, self._sample = person_token, [], None

    async def open(self):
        """Reads only. Raises UserError unless it is safe to go on."""
        await self.github.check_credentials()
        self.app: App = await self.github.identity()
        if not (installed := await inspection.installation_on(self.github, self.name)):
            raise UserError(f"The App is not installed on {self.name}.")
        served = [
            repository.full_name
            for each in await self.github.installations()
            for repository in await self.github.repositories(each.id)
        ]
        if others := [name for name in served if name.lower() != self.name.lower()]:
            raise UserError(
                f"The App is also installed on {others[0]}, and the suite runs the bot, which "
                f"would serve that too. Use an App that is installed on {self.name} alone."
            )
        self.installation_id, self.api = installed.id, self.github.installation(installed.id)
        reply = await self.send("GET", "")
        if reply.status != 200 or not reply.json().get("permissions", {}).get("admin"):
            raise UserError(f"CONTRACT_TOKEN is not the token of an admin of {self.name}.")
        self.repository = reply.json()
        self.person = (await self.read_elsewhere("/user")).json()
        if not (tip := await self.tip(self.repository["default_branch"])):
            raise UserError(f"{self.name} is empty. Give it a first commit, such as a README.")
        self._start = tip
        await self._check_unused()

    async def _check_unused(self):
        """The suite's bot would take the commands on any open PR, and delete any candidate."""
        if candidates := await self.branches(self.app.candidate_prefix):
            raise UserError(
                f"{self.name} has the candidate {min(candidates).removeprefix('heads/')}, so a bot "
                "may be serving it. If an earlier run left that branch, delete it."
            )
        for pull in await self.call("GET", "pulls?state=open&per_page=100"):
            if pull["number"] != self.fork_pr:
                raise UserError(
                    f"{self.name} has the open PR #{pull['number']}, which the suite's bot would "
                    "serve too. Close it, or use a repository that is not in use."
                )

    async def _request(self, verb, url, body=None, by="person", **headers):
        token = (
            await self.api.token() if by == "app" else self._person_token if by == "person" else by
        )
        signed = {"Authorization": f"Bearer {token}"} if token else {}
        return await self.github.transport.send(verb, url, signed | headers, body)

    async def send(self, verb, path, body=None, by="person", **headers):
        if verb != "GET":
            await self.pause(1)  # as GitHub advises
        url = f"/repos/{self.name}/{path}".removesuffix("/")
        return await self._request(verb, url, body, by, **headers)

    async def call(self, verb, path, body=None, by="person"):
        reply = await self.send(verb, path, body, by)
        if reply.status == 403 and "upgrade" in reply.message.lower():
            raise Skipped("the plan has no branch rules for a private repository")
        if reply.status >= 300:
            raise Differs(f"{verb} {path} is answered {reply.status}: {reply.message}")
        return reply.json()

    async def read_elsewhere(self, url, by="person"):
        return await self._request("GET", url, by=by)

    async def graphql(self, fields, by="app"):
        """The whole answer to a query for these fields of the repository."""
        owner, name = self.name.split("/")
        query = f'{{ repository(owner: "{owner}", name: "{name}") {{ {fields} }} }}'
        url = self.github.transport.graphql_url
        return (await self._request("POST", url, {"query": query}, by)).json()

    async def pull_fields(self, number, fields):
        answer = await self.graphql(f"pullRequest(number: {number}) {{ {fields} }}")
        expect(answer.get("errors"), None, "the list of errors")
        return answer["data"]["repository"]["pullRequest"]

    async def soon(self, read, assumed, what, patience=PATIENCE):
        """Allows for a lag, and gives the seconds that it lasted."""
        start = self.clock()
        while (seen := await read()) != assumed and self.clock() < start + patience:
            await self.pause(2)
        expect(seen, assumed, what)
        return self.clock() - start

    async def tip(self, branch):
        reply = await self.send("GET", f"git/ref/heads/{branch}")
        return reply.json()["object"]["sha"] if reply.status == 200 else None

    async def branch(self, start=None):
        name, sha = self.prefix + secrets.token_hex(3), start or self._start
        await self.call("POST", "git/refs", {"ref": f"refs/heads/{name}", "sha": sha})
        await self.soon(lambda: self.tip(name), sha, "the new branch's tip")
        return name

    async def commit(self, branch, path=None, text=None, by="person"):
        content = base64.b64encode((text or secrets.token_hex(4)).encode()).decode()
        fields = {"message": "Test the contract", "content": content, "branch": branch}
        path = path or f"contract-{secrets.token_hex(3)}.txt"
        return (await self.call("PUT", f"contents/{path}", fields, by))["commit"]["sha"]

    async def pull(self, path=None, text=None, by="person"):
        """A pull request by the person, between two new branches. `by` writes its commit."""
        base, branch = await self.branch(), await self.branch()
        head = await self.commit(branch, path, text, by)
        fields = {"title": "Test the contract", "head": branch, "base": base}
        return Pull((await self.call("POST", "pulls", fields))["number"], base, branch, head)

    async def sample(self):
        """One pull request for all the tests that leave it open."""
        self._sample = self._sample or await self.pull()
        return self._sample

    async def fork_pull(self):
        if not self.fork_pr:
            raise Skipped("name an open PR from a fork with --fork-pr")
        head = (await self.call("GET", f"pulls/{self.fork_pr}"))["head"]
        if not head["repo"] or head["repo"]["id"] == self.repository["id"]:
            raise Skipped(f"#{self.fork_pr} is not from a fork")
        return head

    async def ruleset(self, branch, rule, bypass=False):
        app = {"actor_type": "Integration", "actor_id": self.app.id, "bypass_mode": "always"}
        fields = {
            "name": self.prefix + secrets.token_hex(3),
            "enforcement": "active",
            "target": "branch",
            "conditions": {"ref_name": {"include": [f"refs/heads/{branch}"], "exclude": []}},
            "rules": [rule],
            "bypass_actors": [app] if bypass else [],
        }
        return (await self.call("POST", "rulesets", fields))["id"]

    async def protect(self, branch, **settings):
        path = f"branches/{quote(branch, safe='')}/protection"
        unset = "required_status_checks enforce_admins required_pull_request_reviews restrictions"
        self._undo.append(path)
        return await self.call("PUT", path, dict.fromkeys(unset.split()) | settings)

    async def branches(self, prefix):
        refs = await self.call("GET", f"git/matching-refs/heads/{prefix}")
        return {ref["ref"].removeprefix("refs/"): ref["object"]["sha"] for ref in refs}

    async def clean_up(self):
        """Gives what could not be removed. Deleting a branch closes its pull requests."""
        listed = await self.send("GET", "rulesets?per_page=100")
        rulesets = listed.json() if listed.status == 200 else []
        paths = [f"rulesets/{it['id']}" for it in rulesets if it["name"].startswith(self.prefix)]
        paths += self._undo
        for prefix in self.prefix, self.app.candidate_prefix:
            paths += [f"git/refs/{ref}" for ref in await self.branches(prefix)]
        replies = {path: await self.send("DELETE", path) for path in paths}
        left = [path for path, reply in replies.items() if reply.status not in (204, 404)]
        return [path for path in left if not re.search(ABSENT, replies[path].message.lower())]
