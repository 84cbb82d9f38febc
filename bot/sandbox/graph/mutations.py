"""The mutations. Those that REST has too go through its routes, and so meet the same rules."""

from collections.abc import Iterable
from functools import partial
from typing import Any, TypeVar

import msgspec

from bot.sandbox import api, auth, pulls
from bot.sandbox.errors import ApiError
from bot.sandbox.graph.nodes import Nodes, thread
from bot.sandbox.graph.paging import Info
from bot.sandbox.graph.root import unknown_node
from bot.sandbox.model import Json, Node, Pull, Repo, Thread

N = TypeVar("N", bound=Node)


def _among(known: Iterable[N], node_ids: list[str] | None) -> list[N]:
    by_id = {it.node_id: it for it in known}
    if missing := [node_id for node_id in node_ids or () if node_id not in by_id]:
        raise unknown_node(missing[0])
    return [by_id[node_id] for node_id in node_ids or ()]


class Mutations(Nodes):
    def fields(self) -> Json:
        return {
            "addComment": self._add_comment,
            "addPullRequestReview": self._add_review,
            "closePullRequest": partial(self._set_state, "closed"),
            "convertPullRequestToDraft": partial(self._set_draft, True),
            "createPullRequest": self._create,
            "markPullRequestReadyForReview": partial(self._set_draft, False),
            "mergePullRequest": self._merge,
            "reopenPullRequest": partial(self._set_state, "open"),
            "requestReviews": self._request_reviews,
            "resolveReviewThread": partial(self._set_resolved, True),
            "unresolveReviewThread": partial(self._set_resolved, False),
            "updatePullRequest": self._update,
        }

    def _find(self, kind: type[N], node_id: str) -> N:
        if not isinstance(it := self.world.nodes.get(node_id), kind):
            raise unknown_node(node_id)
        return it

    def _rest(self, method: str, repo: Repo, path: str, **fields: Any) -> Any:
        body = msgspec.json.encode({key: it for key, it in fields.items() if it is not None})
        reply = api.dispatch(
            self.world, self.actor, method, f"/repos/{repo.full_name}/{path}", body
        )
        if reply.status >= 400:
            causes = [error["message"] for error in reply.body.get("errors", ())]
            raise ApiError(reply.status, ", ".join(causes) or reply.body["message"])
        return reply.body

    def _create(self, _: Info, input: Json) -> Json:
        repo = self._find(Repo, input["repositoryId"])
        made = self._rest(
            "POST",
            repo,
            "pulls",
            title=input["title"],
            head=input["headRefName"],
            base=input["baseRefName"],
            body=input.get("body"),
            draft=input.get("draft"),
            maintainer_can_modify=input.get("maintainerCanModify"),
        )
        return input | {"pullRequest": self.pull(self._find(Pull, made["node_id"]))}

    def _update(self, _: Info, input: Json) -> Json:
        pull = self._find(Pull, input["pullRequestId"])
        texts = {"title": input.get("title"), "body": input.get("body")}
        self._rest(
            "PATCH", pull.repo, f"pulls/{pull.number}", base=input.get("baseRefName"), **texts
        )
        if input.get("labelIds") is not None:
            names = [it.name for it in _among(pull.repo.labels.values(), input["labelIds"])]
            self._rest("PUT", pull.repo, f"issues/{pull.number}/labels", labels=names)
        return input | {"pullRequest": self.pull(pull)}

    def _set_state(self, state: str, _: Info, input: Json) -> Json:
        pull = self._find(Pull, input["pullRequestId"])
        self._rest("PATCH", pull.repo, f"pulls/{pull.number}", state=state)
        return input | {"pullRequest": self.pull(pull)}

    def _add_comment(self, _: Info, input: Json) -> Json:
        pull = self._find(Pull, input["subjectId"])
        self._rest("POST", pull.repo, f"issues/{pull.number}/comments", body=input["body"])
        return input | {"commentEdge": {"node": self.comment(pull.comments[-1])}}

    def _add_review(self, _: Info, input: Json) -> Json:
        pull = self._find(Pull, input["pullRequestId"])
        fields = {key: input.get(key) for key in ("event", "body")}
        path = f"pulls/{pull.number}/reviews"
        self._rest("POST", pull.repo, path, commit_id=input.get("commitOID"), **fields)
        return input | {"pullRequestReview": self.review(pull.repo, pull.reviews[-1])}

    def _request_reviews(self, _: Info, input: Json) -> Json:
        pull = self._find(Pull, input["pullRequestId"])
        users = _among(self.world.accounts.values(), input.get("userIds"))
        teams = _among(pull.repo.owner.teams.values(), input.get("teamIds"))
        self._rest(
            "POST",
            pull.repo,
            f"pulls/{pull.number}/requested_reviewers",
            reviewers=[user.login for user in users],
            team_reviewers=[team.slug for team in teams],
        )
        if not input.get("union"):
            pull.requested = [*users, *teams]
        return input | {"pullRequest": self.pull(pull)}

    def _merge(self, _: Info, input: Json) -> Json:
        pull = self._find(Pull, input["pullRequestId"])
        self._rest(
            "PUT",
            pull.repo,
            f"pulls/{pull.number}/merge",
            merge_method=(input.get("mergeMethod") or "MERGE").lower(),
            sha=input.get("expectedHeadOid"),
            commit_title=input.get("commitHeadline"),
            commit_message=input.get("commitBody"),
        )
        return input | {"pullRequest": self.pull(pull)}

    def _require_say_over(self, pull: Pull) -> None:
        role = "read" if self.actor.account is pull.user else "write"
        auth.require(self.actor, pull.repo, "pull_requests:write", role)

    def _set_draft(self, draft: bool, _: Info, input: Json) -> Json:
        pull = self._find(Pull, input["pullRequestId"])
        self._require_say_over(pull)
        pulls.set_draft(self.world, self.actor.account, pull, draft)
        return input | {"pullRequest": self.pull(pull)}

    def _set_resolved(self, resolved: bool, _: Info, input: Json) -> Json:
        it = self._find(Thread, input["threadId"])
        self._require_say_over(it.pull)
        it.resolved = resolved
        return input | {"thread": thread(it)}
