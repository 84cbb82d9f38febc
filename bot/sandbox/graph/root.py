"""The entry points of queries, and the mutations."""

from functools import partial

from bot.sandbox import auth, pulls
from bot.sandbox.errors import ApiError, found
from bot.sandbox.graph import checks
from bot.sandbox.graph.nodes import Nodes, thread
from bot.sandbox.graph.paging import Info
from bot.sandbox.model import Json, Pull, Repo, Suite, Thread


def _unknown(node_id: str) -> ApiError:
    return ApiError(404, f"Could not resolve to a node with the global id of '{node_id}'.")


class Root(Nodes):
    def fields(self) -> Json:
        return {
            "repository": self._repository,
            "node": lambda _, id: self._node(id),
            "nodes": lambda _, ids: [self._node(each) for each in ids],
            "convertPullRequestToDraft": partial(self._set_draft, True),
            "markPullRequestReadyForReview": partial(self._set_draft, False),
            "resolveReviewThread": partial(self._set_resolved, True),
            "unresolveReviewThread": partial(self._set_resolved, False),
        }

    def _repository(self, _: Info, owner: str, name: str) -> Json:
        repo = self.world.repo_names.get(f"{owner}/{name}".lower())
        missing = f"Could not resolve to a Repository with the name '{owner}/{name}'."
        return self.repository(
            found(repo if repo and auth.can_see(self.actor, repo) else None, missing)
        )

    def _node(self, node_id: str) -> Json | ApiError:
        """An error is returned, not raised, so that it spoils only its own place in a list."""
        match it := self.world.nodes.get(node_id):
            case Repo() if auth.can_see(self.actor, it):
                return self.repository(it)
            case Pull() if auth.can_see(self.actor, it.repo):
                return self.pull(it)
            case Suite() if auth.can_see(self.actor, it.repo):
                return checks.suite(self.world, it)
            case Thread() if auth.can_see(self.actor, it.pull.repo):
                return thread(it)
        return _unknown(node_id)

    def _require_say_over(self, pull: Pull) -> None:
        role = "read" if self.actor.account is pull.user else "write"
        auth.require(self.actor, pull.repo, "pull_requests:write", role)

    def _set_draft(self, draft: bool, _: Info, input: Json) -> Json:
        pull = self.world.nodes.get(input["pullRequestId"])
        if not isinstance(pull, Pull):
            raise _unknown(input["pullRequestId"])
        self._require_say_over(pull)
        pulls.set_draft(self.world, self.actor.account, pull, draft)
        return input | {"pullRequest": self.pull(pull)}

    def _set_resolved(self, resolved: bool, _: Info, input: Json) -> Json:
        it = self.world.nodes.get(input["threadId"])
        if not isinstance(it, Thread):
            raise _unknown(input["threadId"])
        self._require_say_over(it.pull)
        it.resolved = resolved
        return input | {"thread": thread(it)}
