"""Finds concurrency groups that all candidates would share, and so cancel each other in."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from bot.config.yaml_tree import read_yaml

# Values from `needs`, `inputs` and `env` cannot be known here, and get the benefit of the doubt.
_OF_THE_RUN = (
    r"github\.(?:ref|ref_name|workflow_ref|sha|run_id|run_number)\b|\b(?:needs|inputs|env)\."
)
_DIFFERS = {
    "push": re.compile(rf"{_OF_THE_RUN}|github\.event\.(?:ref|after|head_commit\.id)\b"),
    "pull_request": re.compile(
        rf"{_OF_THE_RUN}|github\.head_ref|github\.event\.(?:number|pull_request\.(?!base|user))"
    ),
}


def shared_groups(workflow: bytes, events: Collection[str]) -> Iterator[str]:
    """`workflow` is a valid workflow file, which each candidate starts by these events."""
    document = read_yaml(workflow).value
    # A job with a condition may be one that candidates skip, such as a deployment.
    jobs = [job for job in document["jobs"].values() if isinstance(job, dict) and "if" not in job]
    for holder in document, *jobs:
        given = holder.get("concurrency")
        setting = given if isinstance(given, dict) else {"group": given}
        group = setting.get("group")
        if isinstance(group, str) and setting.get("queue") != "max":
            expressions = group.lower().partition("${{")[2]
            if not all(_DIFFERS[event].search(expressions) for event in events):
                yield group
