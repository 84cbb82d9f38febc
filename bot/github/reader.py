"""Reads one repository's pull requests and checks, to their last page."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bot.facts import (
    CANDIDATE_PREFIX,
    BranchUse,
    Check,
    CheckCounts,
    Comment,
    Labelling,
    PullRequest,
    Trunk,
)
from bot.github import shapes
from bot.github.api import Api
from bot.github.errors import NameTaken, Unavailable
from bot.github.shapes import Json, needed, nodes

MAX_NODES = 100  # ids in one query
MORE = {"comments": "MoreComments", "reviews": "MoreReviews", "reviewThreads": "MoreThreads"}


@dataclass(frozen=True, slots=True)
class PullSummary:
    """A queued PR, in brief."""

    number: int
    mergeable: bool  # open, and not a draft
    head: str
    base: Trunk | None
    check_counts: CheckCounts


@dataclass(frozen=True, slots=True)
class Sweep:
    comments: list[Comment]
    updated: dict[int, float]  # each PR that changed, and when
    queued: list[PullSummary]
    candidates: dict[str, tuple[str, CheckCounts]]  # branch -> its commit and checks
    default_branch: Trunk | None
    private: bool


@dataclass(frozen=True, slots=True)
class LandedPull:
    """A PR that has just landed."""

    is_open: bool
    is_merged: bool
    head: str
    base: str
    has_dependants: bool  # open PRs that are based on its branch
    deletes_merged_branches: bool
    linked_issues: tuple[tuple[str, int], ...]  # by hand: each one's repository and number


class Reader:
    def __init__(self, api: Api, repository_id: int, full_name: str) -> None:
        self._api = api
        self._id = repository_id
        self._owner, _, self._name = full_name.partition("/")

    async def pull_request(self, number: int) -> PullRequest:
        repository = await self._query("PullRequest", number=number)
        node = needed(repository, "pullRequest")
        for key in "comments", "reviews":
            await self._complete(node, key)
        if shapes.spare_nodes(node, "reviewThreads"):
            await self._complete(node, "reviewThreads")
        commits = [last["commit"] for last in nodes(node, "commits")]
        if commits and commits[0]["oid"] == node["headRefOid"]:
            checks = await self._checks(commits[0])
        else:  # the list of commits can lag behind the head, and is ordered by forgeable dates
            checks = await self.checks(node["headRefOid"])
        return shapes.pull_request(repository, checks)

    async def checks(self, commit: str) -> tuple[Check, ...]:
        found = (await self._query("CommitChecks", oid=commit))["object"]
        return await self._checks(found) if found else ()

    async def sweep(self, since: float, queued: Sequence[str]) -> Sweep:
        """Read what changed, and the state of queued PRs and candidates. Usually one request."""
        comments: list[Comment] = []
        updated: dict[int, float] = {}
        summaries: list[PullSummary] = []
        cursor, more, ids = None, True, list(queued)
        while more or ids:
            found = await self._api.query(
                "Sweep",
                owner=self._owner,
                name=self._name,
                cursor=cursor,
                queued=ids[:MAX_NODES],
                candidates=f"refs/heads/{CANDIDATE_PREFIX}",
            )
            del ids[:MAX_NODES]
            repository = self._ours(needed(found, "repository"))
            summaries += [_summary(node) for node in found["nodes"] if node]
            pulls, listed = repository["pullRequests"], nodes(repository, "pullRequests")
            recent = [n for n in listed if more and shapes.epoch(n["updatedAt"]) >= since]
            for node in recent:
                updated[node["number"]] = shapes.epoch(node["updatedAt"])
                comments += await self._comments_since(node, since)
            more = more and pulls["pageInfo"]["hasNextPage"] and len(recent) == len(listed)
            cursor = pulls["pageInfo"]["endCursor"] if more else None
        candidates = {
            CANDIDATE_PREFIX + ref["name"].removeprefix(CANDIDATE_PREFIX): (
                ref["target"]["oid"],
                shapes.check_counts(ref["target"]),
            )
            for ref in nodes(repository, "refs")
            if ref["target"]
        }
        default = repository["defaultBranchRef"]
        trunk = default and shapes.trunk(default)
        return Sweep(comments, updated, summaries, candidates, trunk, repository["isPrivate"])

    async def landed_pull(self, number: int, branch: str, *, issues: bool = False) -> LandedPull:
        found = await self._query("AfterLanding", number=number, branch=branch, issues=issues)
        linked = shapes.spare_nodes(needed(found, "pullRequest"), "linked")
        return LandedPull(
            is_open=found["pullRequest"]["state"] == "OPEN",
            is_merged=found["pullRequest"]["state"] == "MERGED",
            head=found["pullRequest"]["headRefOid"],
            base=found["pullRequest"]["baseRefName"],
            has_dependants=found["pullRequests"]["totalCount"] > 0,
            deletes_merged_branches=found["deleteBranchOnMerge"],
            linked_issues=tuple((it["repository"]["nameWithOwner"], it["number"]) for it in linked),
        )

    async def branch_use(self, branch: str) -> BranchUse:
        found = await self._query("BranchUse", branch=branch)
        pulls = nodes(found, "into")
        return BranchUse(
            has_taken_merges=found["merged"]["totalCount"] > 0,
            numbers=tuple(pull["number"] for pull in pulls),
            open_by=tuple(shapes.actor(it["author"]) for it in pulls if it["state"] == "OPEN"),
        )

    async def labellings(self, number: int) -> dict[str, Labelling]:
        """The last time that each label was put on a PR, by its name in lower case."""
        return {
            event["label"]["name"].lower(): Labelling(
                shapes.epoch(event["createdAt"]), shapes.actor(event["actor"])
            )
            for event in await self._list("Labellings", number, "timelineItems")
        }

    async def signed_commits(self, number: int) -> frozenset[str]:
        """A PR's commits whose signatures GitHub has verified. It lists 250 at most."""
        commits = (node["commit"] for node in await self._list("Signatures", number, "commits"))
        return frozenset(it["oid"] for it in commits if (it["signature"] or {}).get("isValid"))

    async def _list(self, operation: str, number: int, key: str) -> list[Json]:
        async def page(cursor: str | None) -> Any:
            return (await self._query(operation, number=number, cursor=cursor))["pullRequest"][key]

        return await _all_nodes(await page(None), page)

    async def _comments_since(self, node: Json, since: float) -> list[Comment]:
        for key, stamp in ("comments", "createdAt"), ("reviews", "submittedAt"):
            node[key]["nodes"] = nodes(node, key)
            oldest = node[key]["nodes"][:1]
            if oldest and (not oldest[0][stamp] or shapes.epoch(oldest[0][stamp]) >= since):
                await self._complete(node, key)
        return shapes.comments(node["number"], node["comments"]["nodes"], node["reviews"]["nodes"])

    async def _complete(self, pull: Json, key: str) -> None:
        async def more(cursor: str) -> Any:
            found = await self._query(MORE[key], number=pull["number"], cursor=cursor)
            return found["pullRequest"][key]

        pull[key]["nodes"] = await _all_nodes(needed(pull, key), more)

    async def _checks(self, commit: Json) -> tuple[Check, ...]:
        async def more_contexts(cursor: str) -> Any:
            found = await self._query("MoreContexts", oid=commit["oid"], cursor=cursor)
            page = found["object"]["statusCheckRollup"]["contexts"]
            if page["totalCount"] != first["totalCount"]:  # a shifted page could hide a failure
                raise Unavailable("the checks changed while they were being read")
            return page

        async def more_suites(cursor: str) -> Any:
            found = await self._query("MoreSuites", oid=commit["oid"], cursor=cursor)
            return found["object"]["checkSuites"]

        first: Any = (commit["statusCheckRollup"] or {}).get("contexts")
        first_suites = needed(commit, "checkSuites")
        contexts, suites = await asyncio.gather(
            _all_nodes(first, more_contexts), _all_nodes(first_suites, more_suites)
        )
        if first and len(contexts) < first["totalCount"]:
            raise Unavailable("GitHub listed only some of the checks")
        return shapes.checks(contexts, suites)

    async def _query(self, operation: str, **variables: Any) -> Json:
        found = await self._api.query(operation, owner=self._owner, name=self._name, **variables)
        return self._ours(needed(found, "repository"))

    def _ours(self, repository: Json) -> Json:
        if "databaseId" in repository and needed(repository, "databaseId") != self._id:
            raise NameTaken
        return repository


async def _all_nodes(page: Json | None, more: Callable[[str], Awaitable[Json]]) -> list[Json]:
    if page is None:
        return []
    found: list[Json] = needed(page, "nodes")
    while page["pageInfo"].get("hasNextPage"):
        page = await more(page["pageInfo"]["endCursor"])
        found += needed(page, "nodes")
    while page["pageInfo"].get("hasPreviousPage"):
        page = await more(page["pageInfo"]["startCursor"])
        found[:0] = needed(page, "nodes")
    return [node for node in found if node]


def _summary(node: Json) -> PullSummary:
    commits, base = shapes.spare_nodes(node, "commits"), node["baseRef"]
    return PullSummary(
        number=node["number"],
        mergeable=node["state"] == "OPEN" and not node["isDraft"],
        head=node["headRefOid"],
        base=base and base["target"] and Trunk(node["baseRefName"], shapes.tip(base)),
        check_counts=shapes.check_counts(commits[0]["commit"]) if commits else CheckCounts(),
    )
