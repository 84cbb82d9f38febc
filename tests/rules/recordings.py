"""PyTorch's recorded pull requests, as the bot's plain values. They are not part of the project."""

import gzip
import json
import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from bot.facts import Check, Review, User
from bot.github.shapes import check_state

FOLDER = Path(__file__).parents[3] / "shared/real/pytorch"


@cache
def recorded(name):
    return json.loads(gzip.decompress((FOLDER / f"recorded/{name}_mocks.json.gz").read_bytes()))


def user(login):
    return User(hash(login.lower()), login)


@cache
def memberships():
    return frozenset(
        ("pytorch/" + re.search(r" name=(\S+)", key)[1], user(node["login"]).id)
        for key, reply in recorded("gql").items()
        if " org=" in key and (team := reply["data"]["organization"]["team"])
        for node in team["members"]["nodes"]
    )


def pull(number):
    """Each was recorded under several versions of the query, whose pages overlap."""
    pages = {
        key: reply["data"]["repository"]["pullRequest"]
        for key, reply in recorded("gql").items()
        if f" name=pytorch number={number} " in key
    }
    first = [page for page in pages.values() if "title" in page][-1]
    reviews = [n for page in pages.values() for n in page.get("reviews", {}).get("nodes", ())]
    files = {n["path"] for page in pages.values() for n in page.get("files", {}).get("nodes", ())}
    assert len(files) == first["changedFiles"]
    return SimpleNamespace(
        author=user(first["author"]["login"]),
        files=sorted(files),
        reviews=[
            Review(0, user(n["author"]["login"]), n["state"], n["createdAt"], None, by_writer=False)
            for n in reviews
            if "createdAt" in n
        ],
        checks=tuple(_checks(pages)),
    )


def _checks(pages):
    suites, runs, after, statuses = {}, defaultdict(dict), {}, {}
    commits = {k: p["commits"]["nodes"][-1]["commit"] for k, p in pages.items() if "commits" in p}
    for commit in commits.values():
        statuses |= {
            s["context"]: s["state"] for s in (commit.get("status") or {}).get("contexts", ())
        }
        for edge in commit["checkSuites"].get("edges", ()):
            suites[edge["cursor"]] = suite = edge["node"]
            runs[edge["cursor"]] |= {run["databaseId"]: run for run in suite["checkRuns"]["nodes"]}
            after[suite["checkRuns"]["pageInfo"]["endCursor"]] = edge["cursor"]
    for key, commit in commits.items():
        if cursor := re.search(r"cr_cursor=(\S+)", key):
            more = commit["checkSuites"]["nodes"][-1]["checkRuns"]
            suite = after[more["pageInfo"]["endCursor"]] = after[cursor[1]]
            runs[suite] |= {run["databaseId"]: run for run in more["nodes"]}
    for name, state in statuses.items():
        yield Check("status", name, check_state(state), 0)
    for cursor, suite in suites.items():
        workflow = suite["workflowRun"]["workflow"]["name"] if suite["workflowRun"] else ""
        for run in runs[cursor].values():
            yield job(workflow, run["name"], run["conclusion"], run["databaseId"])


def job(workflow, name, conclusion, job_id):
    word = (conclusion or "pending").lower()
    origin = {"workflow": workflow, "workflow_id": hash(workflow)}
    return Check("run", name, check_state(word), 0, job_id, word, **origin)
