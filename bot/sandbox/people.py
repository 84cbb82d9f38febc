"""What people do on a repository, for tests and the demo.

Each verb takes effect at once, through the routes and rules that serve HTTP, and raises
`ApiError` if GitHub would refuse it. `by` is the login that acts.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from bot.sandbox import api, guards, pushes
from bot.sandbox.errors import ApiError, found
from bot.sandbox.git.objects import FILE, ZERO, Commit, Signature
from bot.sandbox.graph import endpoint
from bot.sandbox.model import HEADS, Actor, Json, Pull, Repo
from bot.sandbox.world import World

Files = Mapping[str, str | bytes | None]  # None deletes the file


class People:
    def __init__(self, world: World, tokens: dict[str, str], repo: Repo) -> None:
        self.world = world
        self.repo = repo
        self._tokens = tokens
        self._changes = itertools.count(1)

    def _actor(self, login: str) -> Actor:
        return self.world.tokens[self._tokens[login]]

    def api(self, by: str, method: str, path: str = "", body: Any = None) -> Any:
        """Any REST call. A path without a leading slash lies below this repository."""
        if not path.startswith("/"):
            path = f"/repos/{self.repo.full_name}{path and '/'}{path}"
        raw = b"" if body is None else msgspec.json.encode(body)
        reply = api.dispatch(self.world, self._actor(by), method, path, raw)
        if reply.status >= 400:
            errors = {key: value for key, value in reply.body.items() if key == "errors"}
            raise ApiError(reply.status, reply.body["message"], **errors)
        return reply.body

    def graphql(self, by: str, query: str, **variables: Any) -> Any:
        reply = endpoint.execute(self.world, self._actor(by), endpoint.Request(query, variables))
        if "errors" in reply:
            raise ApiError(422, reply["errors"][0]["message"])
        return reply["data"]

    def commit(
        self,
        branch: str,
        files: Files,
        *,
        by: str = "maintainer",
        message: str | None = None,
        onto: str | None = None,
        signed: bool = False,
        author: tuple[str, str] | None = None,
    ) -> str:
        """Push a commit. A new branch starts at the default one; `onto` names another parent.

        `author` is a name and an address. A surrogate in any text stands for a raw byte.
        """
        git, who = self.repo.git, self.world.signature(self._actor(by).account)
        writer = Signature(*author, who.time) if author else who
        parent = self.sha(onto) if onto else self.tip(branch) or self.sha()
        edits = {
            path: None
            if data is None
            else (FILE, git.write("blob", data.encode() if isinstance(data, str) else data))
            for path, data in files.items()
        }
        tree = git.edit_tree(git.commit(parent).tree, edits)
        sha = git.write_commit(tree, [parent], writer, who, message or "Change " + ", ".join(files))
        if signed:
            git.signed.add(sha)
        self.push(branch, sha, by=by)
        return sha

    def push(self, branch: str, sha: str, *, by: str = "maintainer") -> None:
        """Point a branch at a commit, by force if need be."""
        pushes.push(self.world, self._actor(by), self.repo, HEADS + branch, sha)

    def delete_branch(self, branch: str, *, by: str = "maintainer") -> None:
        self.push(branch, ZERO, by=by)

    def fork(self, by: str = "outsider") -> "People":
        fork = self.api(by, "POST", "forks")
        return People(self.world, self._tokens, self.world.repos[fork["id"]])

    def open_pr(
        self,
        files: Files,
        *,
        by: str = "maintainer",
        branch: str | None = None,
        base: str | None = None,
        onto: str | None = None,
        message: str | None = None,
        **fields: Any,
    ) -> "PullRequest":
        """Commit to a new branch, in a fork if `by` cannot push here, and propose it."""
        base = base or self.repo.default_branch
        branch = branch or f"change-{next(self._changes)}"
        home = self if pushes.may_push(self.world, self._actor(by), self.repo) else self.fork(by)
        home.commit(branch, files, by=by, message=message, onto=self.sha(onto or base))
        head = f"{home.repo.owner.login}:{branch}"
        body = {"title": f"Title of {branch}", "head": head, "base": base} | fields
        return self.pr(self.api(by, "POST", "pulls", body)["number"])

    def pr(self, number: int) -> "PullRequest":
        pull = next(each for each in self.repo.pulls if each.number == number)
        return PullRequest(self, People(self.world, self._tokens, pull.head_repo), pull)

    def check(
        self, sha: str, conclusion: str | None = "success", name: str = "test", **fields: Any
    ) -> Any:
        """Report a check run as the `ci` App. With no conclusion it is queued."""
        result = {"status": "completed", "conclusion": conclusion} if conclusion else {}
        return self.api(
            "ci", "POST", "check-runs", {"name": name, "head_sha": sha} | result | fields
        )

    def status(
        self, sha: str, state: str = "success", context: str = "test", *, by: str = "ci"
    ) -> Any:
        return self.api(by, "POST", f"statuses/{sha}", {"state": state, "context": context})

    def ruleset(
        self,
        *rules: Json,
        bypass: str | None = None,
        branch: str = "~DEFAULT_BRANCH",
        of_org: bool = False,
    ) -> Any:
        """Add an active ruleset. `bypass` is the App's mode: always, exempt or pull_request."""
        repositories = {"repository_name": {"include": [self.repo.name]}} if of_org else {}
        app = {"actor_type": "Integration", "actor_id": self.world.app.id, "bypass_mode": bypass}
        return self.api(
            "admin",
            "POST",
            f"/orgs/{self.repo.owner.login}/rulesets" if of_org else "rulesets",
            {
                "name": f"Rules {len(self.repo.rulesets) + 1}",
                "enforcement": "active",
                "conditions": {"ref_name": {"include": [branch], "exclude": []}} | repositories,
                "rules": rules,
                "bypass_actors": [app] if bypass else [],
            },
        )

    def protect(self, branch: str = "main", **settings: Any) -> Any:
        """Set classic protection, with the fields of GitHub's request."""
        required = (
            "required_status_checks enforce_admins required_pull_request_reviews restrictions"
        )
        body = dict.fromkeys(required.split()) | settings
        return self.api("admin", "PUT", f"branches/{branch}/protection", body)

    def add_rule_parameters(self, kind: str, **parameters: Any) -> None:
        """Give the rules of this kind parameters that the sandbox does not know or enforce."""
        for ruleset in guards.all_rulesets(self.repo).values():
            for rule in ruleset.rules:
                if rule["type"] == kind:
                    rule["parameters"] = rule.get("parameters", {}) | parameters

    def require_merge_queue(self, branch: str = "main") -> None:
        """Turn on GitHub's own queue in classic protection, which REST neither sets nor shows."""
        self.repo.protections[branch]["merge_queue"] = True

    def widen_protection(self, branch: str, pattern: str) -> None:
        """Turn a branch's classic protection into a wildcard rule, which REST cannot do."""
        self.repo.protections[pattern] = self.repo.protections.pop(branch)

    def tip(self, branch: str) -> str | None:
        return self.repo.tip(branch)

    def sha(self, revision: str = "HEAD") -> str:
        return found(self.repo.resolve(revision), f"No commit found for {revision}")

    def branches(self, prefix: str = "") -> dict[str, str]:
        return {name: sha for name, sha in self.repo.branches.items() if name.startswith(prefix)}

    def tree(self, revision: str = "HEAD") -> str:
        return self.repo.git.commit(self.sha(revision)).tree

    def files(self, revision: str = "HEAD") -> dict[str, str]:
        return self.repo.git.files(self.sha(revision))

    def log(self, revision: str = "HEAD") -> list[Commit]:
        """The first-parent history, newest first."""
        commits = [self.repo.git.commit(self.sha(revision))]
        while commits[-1].parents:
            commits.append(self.repo.git.commit(commits[-1].parents[0]))
        return commits


@dataclass
class PullRequest:
    """A live view of a pull request. Its author acts unless another login is given."""

    people: People
    source: People
    pull: Pull

    @property
    def number(self) -> int:
        return self.pull.number

    @property
    def branch(self) -> str:
        return self.pull.branch

    @property
    def head(self) -> str:
        return self.pull.head

    @property
    def state(self) -> str:
        return "merged" if self.pull.merged else self.pull.state

    def commit(self, files: Files, *, by: str | None = None, **options: Any) -> str:
        return self.source.commit(self.branch, files, by=by or self.pull.user.login, **options)

    def comment(self, text: str, by: str = "maintainer") -> Any:
        return self.people.api(by, "POST", f"issues/{self.number}/comments", {"body": text})

    def review(
        self, event: str = "APPROVE", body: str = "Read.", by: str = "reviewer", **fields: Any
    ) -> Any:
        review = {"event": event, "body": body} | fields
        return self.people.api(by, "POST", f"pulls/{self.number}/reviews", review)

    def label(self, *names: str, by: str = "maintainer") -> None:
        self.people.api(by, "POST", f"issues/{self.number}/labels", {"labels": names})

    def link_issue(self, number: int) -> None:
        """As in the sidebar, for which GitHub has no API."""
        self.pull.linked.append(self.pull.repo.issues[number])

    def edit(self, by: str | None = None, **fields: Any) -> None:
        """Set `title`, `body`, `base` or `state`."""
        self.people.api(by or self.pull.user.login, "PATCH", f"pulls/{self.number}", fields)

    def merge(self, method: str = "merge", by: str = "maintainer") -> Any:
        return self.people.api(by, "PUT", f"pulls/{self.number}/merge", {"merge_method": method})

    def set_draft(self, draft: bool = True) -> None:
        mutation = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        self._mutate(mutation, "pullRequestId", self.pull.node_id)

    def resolve_threads(self) -> None:
        for thread in self.pull.threads:
            self._mutate("resolveReviewThread", "threadId", thread.node_id)

    def _mutate(self, mutation: str, key: str, node_id: str) -> None:
        query = f"mutation($id: ID!) {{ {mutation}(input: {{{key}: $id}}) {{ clientMutationId }} }}"
        self.people.graphql(self.pull.user.login, query, id=node_id)

    def replies(self, holding: str = "") -> list[str]:
        """The bot's comments that hold this text, as they now read."""
        bot = self.people.world.app.bot
        return [it.body for it in self.pull.comments if it.user is bot and holding in it.body]
