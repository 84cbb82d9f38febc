"""Why a PR is tested in place, or cannot be, and which CI a candidate cannot start."""

from __future__ import annotations

import json

from bot.facts import CANDIDATE_PREFIX
from bot.gate import reasons as why
from bot.messages.text import code, listed

CAUSES = {
    "fails": "{jobs} failed on the queue's own test PR, which may not be the code's fault",
    "probe": (
        "{jobs} failed on the queue's own test PR and on its run of the trunk alone, so either the "
        "trunk is broken or the job turns down the bot's PRs"
    ),
    "skips": "{jobs} does not run in full on the queue's own test PRs",
    "silent": "{jobs} does not report on the queue's own test PRs",
    "unsigned": "the rules want signed commits on the queue's own test branches",
    "closes": "{jobs} closes the queue's own test PRs",
}
OBSTACLES = {
    "approval": (
        "updating it from {branch} would void its approval. Update the branch yourself and have "
        "it approved again"
    ),
    "refused": (
        "GitHub refused to update it from {branch}. Update the branch yourself, or allow edits "
        "by maintainers"
    ),
    "actor": (
        "the job is also skipped when I update it from {branch}. Update the branch yourself, or "
        "let the bot through the job's `if:`"
    ),
    "ghstack": "a ghstack PR cannot be updated from {branch}. Mend the job",
}


def explain_testing(reason: why.Reason, command: str) -> str | None:
    match reason:
        case why.TestingInPlace(branch, in_place):
            return f"Updating the PR from {code(branch)} to test it in place: {cause(in_place)}."
        case why.CannotTestInPlace(branch, in_place, obstacle):
            way = OBSTACLES[obstacle].format(branch=code(branch))
            text = f"{cause(in_place)}. So this PR must be tested in place, but {way}."
            return f"{text[0].upper()}{text[1:]} {exemption(in_place)}".strip()
        case why.OnlyInMergeGroups():
            return _only_in_merge_groups(reason)
    return None


def tested_in_place(in_place: why.InPlace) -> str:
    return f"I merged the trunk into the PR to test it in place: {cause(in_place)}."


def cause(in_place: why.InPlace) -> str:
    return CAUSES[in_place.cause].format(jobs=listed(map(code, in_place.jobs), 5) or "a bot")


def exemption(in_place: why.InPlace) -> str:
    if in_place.cause in ("closes", "unsigned"):
        return ""
    line = code(f"checks: {{pr_only: {_yaml(in_place.jobs[:3])}}}")
    return f"If that job tests no code, put {line} in `.github/trunkline.yml`."


def _only_in_merge_groups(reason: why.OnlyInMergeGroups) -> str:
    steps = []
    if reason.lacks_trigger and reason.has_push:
        steps.append(f'add `"{CANDIDATE_PREFIX}**"` to the `branches` of `push`')
    elif reason.lacks_trigger:
        steps.append(f'add `push: {{branches: ["{CANDIDATE_PREFIX}**"]}}` under `on:`')
    if reason.has_condition or not steps:
        also = f"|| startsWith(github.ref, 'refs/heads/{CANDIDATE_PREFIX}')"
        steps.append(f"add `{also}` to each `if:` that holds them back")
    waived = reason.jobs
    if len(waived) > 3 and reason.lacks_trigger and not reason.has_condition:
        waived = (f"{waived[0].partition(' / ')[0]} / *",)
    return (
        f"Only `merge_group`, which I cannot send, starts {listed(map(code, reason.jobs), 5)}. "
        f"In {code(reason.path)}, {', and '.join(steps)}. To land without them, put "
        f"{code(f'checks: {{optional: {_yaml(waived)}}}')} in `.github/trunkline.yml`."
    )


def _yaml(names: tuple[str, ...]) -> str:
    return json.dumps(list(names), ensure_ascii=False)
