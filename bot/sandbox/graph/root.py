"""The entry points of queries."""

from bot.sandbox import auth
from bot.sandbox.errors import ApiError, found
from bot.sandbox.graph import checks
from bot.sandbox.graph.nodes import Nodes, thread
from bot.sandbox.graph.paging import Info
from bot.sandbox.model import Json, Pull, Repo, Suite, Thread


def unknown_node(node_id: str) -> ApiError:
    return ApiError(404, f"Could not resolve to a node with the global id of '{node_id}'.")


class Root(Nodes):
    def fields(self) -> Json:
        return {
            "repository": self._repository,
            "node": lambda _, id: self._node(id),
            "nodes": lambda _, ids: [self._node(each) for each in ids],
            "viewer": lambda _: checks.account(self.actor.account),
            "user": self._user,
        }

    def _user(self, _: Info, login: str) -> Json | None:
        user, missing = (
            self.world.account(login),
            f"Could not resolve to a User with the login of '{login}'.",
        )
        return checks.account(found(user if user and user.type == "User" else None, missing))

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
                return checks.suite(self.world, self.actor, it)
            case Thread() if auth.can_see(self.actor, it.pull.repo):
                return thread(it)
        return unknown_node(node_id)
