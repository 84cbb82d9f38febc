"""Reads a job's steps for what they fetch, read and set off. Its name is never looked at."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from bot.workflows.model import Effect, Signs

Document = dict[str, Any]

_PR = r"\b(?:pull_request|pr)(?:\.|\[')"
_WORDS = re.compile(
    rf"{_PR}(?:title|body|labels|user|author_association|milestone|assignees|requested_reviewers)"
    r"|\bevent\.label\b|\bdata\.(?:title|body|labels|user)\b"
    r"|--json[ =][\w,]{0,200}(?:title|body|labels|author)"
)
_ACTOR = re.compile(r"\bevent\.sender\b|\bgithub[._](?:triggering_)?actor\b")
_NAMED_AFTER_WORDS = re.compile(r"label|title|body|description|subject")
_IDENTITY = re.compile(
    rf"{_PR}(?:number|commits|html_url|url|node_id|head\.(?:ref|label))|\bevent\.number\b"
    r"|\bgithub[._]head_ref\b|github_event_path|\bcontext\.(?:issue|payload)\b|\bgh pr\b"
    r"|\bgit (?:log|rev-list|verify-commit)\b|/pulls\b"
)
_PR_CODE = re.compile(
    rf"{_PR}(?:head\.(?:sha|ref|repo)|merge_commit_sha|diff_url|patch_url)|\bgithub[._]head_ref\b"
    r"|\bpull/|\bgh pr (?:checkout|diff)\b|artifact|/cache\b|\b(?:tar|zip)ball\b"
)
_CODE = re.compile(r"checkout|\bgit\b[^\n]{0,200}\b(?:clone|fetch|pull)\b|\bgh repo\b|git\+")
_ELSEWHERE = re.compile(
    r"\bgh (?:run|workflow)\b"
    r"|\b(?:github[._]|context\.)(?:sha|ref)|\b(?:curl|wget|ssh|docker)\b|dispatch"
    r"|\bgetcontent\b|/contents/|\bsecrets\.(?!github_token\b)"
)
_OTHER_COMMIT = re.compile(
    rf"{_PR}head\.(?:sha|ref)|\bgithub[._]head_ref\b|\bgh pr checkout\b"
    r"|\bgit\b[^\n]{0,200}\b(?:checkout|switch|reset|restore|worktree|clone|revert)\b"
)
_PR_TEXT = re.compile(r"\bgithub(?:\.event|\.head_ref|[\[)])|\b(?:env|needs|inputs)[.\[)]")
_RESULTS = re.compile(r"\bneeds\.[\w*-]+\.result\b|\btojson\(needs\)")
_IDLE_LINE = re.compile(r"\s*(?:(?:echo|exit|true|false|:)(?:\s[^;&|`(]*)?|#.*)?")
_STANDARD_RUNNER = re.compile(r"(?:ubuntu|windows|macos)-(?:latest|slim|[\d.]+)(?:-arm|-intel)?")
_EFFECTS: dict[Effect, re.Pattern[str]] = {
    "deploys": re.compile(
        r"\b(?:deploy|publish)\b(?![^\n]{0,200}--dry-run)|vercel|netlify|wrangler|gh-pages"
        r"|\b(?:docker push|s3 (?:sync|cp)|(?:terraform|tofu|kubectl) apply|pulumi up)\b"
        r"|\b(?:helm upgrade|twine upload|gh release|semantic-release)\b"
    ),
    "rents machines": re.compile(r"\bec2\b|aws-credentials|azure/login|google-github-actions/auth"),
    "closes PRs": re.compile(
        r"""\bstate["']?\s*[:=]\s*["']?closed|\bpr close\b|close-p(?:r|ull)"""
    ),
    "merges PRs": re.compile(r"\bpr merge\b|auto-?merge|pulls\.merge\b|merge-(?:me|action|pull)"),
}


def signs_of(job: Document, workflow: Document, inputs: tuple[Any, ...]) -> Signs:
    """Read what a job does. `inputs` are what callers hand to a reusable workflow."""
    steps = steps_of(job)
    actions = [use for step in steps for use in texts(step.get("uses"))]
    scripts = [script for step in steps for script in texts(step.get("run"))]
    inline = [mapping(step.get("with")).get("script") for step in steps]
    work = [script for script in scripts if not _is_idle(script)]
    handed = [job.get("with"), job.get("env"), *inputs]
    handed += [step.get(key) for step in steps for key in ("with", "env")]
    own = _joined([actions, scripts, handed])
    shared = mapping(workflow.get("env"))
    used = _joined([own, [value for name, value in shared.items() if name.lower() in own]])
    tests = _joined([step.get("if") for step in steps])
    hidden = "uses" in job or any(use.startswith(("./", "$/", "docker:")) for use in actions)
    hidden |= "container" in job or not steps
    runs_base_code = bool(work and "checkout" in own)
    gets_pr_code = hidden or runs_base_code or bool(_PR_CODE.search(used))
    gets_code = gets_pr_code or bool(_CODE.search(used))
    reaches_out = bool(_ELSEWHERE.search(used))
    only_fails = not (work or actions) and re.search(r"\bexit [1-9]|^false$", own, re.MULTILINE)
    read = _joined([tests, job.get("if"), used]) if only_fails else used
    reads_words = bool(_WORDS.search(read) or _ACTOR.search(read))
    # GitHub's own actions fetch nothing unasked.
    others = [
        s for s in steps if not "".join(texts(s.get("uses", "actions/"))).startswith("actions/")
    ]
    anywhere = _joined([used, tests, shared])
    return Signs(
        gets_code=gets_code,
        gets_pr_code=gets_pr_code or bool((gets_code or reaches_out) and _IDENTITY.search(used)),
        reaches_out=reaches_out,
        reads_words=reads_words,
        reads_pr=any(sign.search(anywhere) for sign in (_WORDS, _ACTOR, _IDENTITY))
        or "pull-requests" in mapping(job.get("permissions"))
        or bool(actions and not gets_code),
        names_words=bool(others) and all(map(_has_input_for_words, others)),
        runs_unseen=not all(_WORDS.search(_joined([s.get("with"), s.get("env")])) for s in others),
        relays=bool(_RESULTS.search(f"{used} {tests}")) or not (work or actions),
        logs_its_commit=_logs_its_commit(steps) and not _OTHER_COMMIT.search(used),
        calls_unseen="uses" in job,
        effects=_effects(job, _joined([actions, scripts, inline])),
    )


def steps_of(job: Document) -> list[Document]:
    steps = job.get("steps")
    return [mapping(step) for step in steps] if isinstance(steps, list) else []


def mapping(value: object) -> Document:
    return value if isinstance(value, dict) else {}


def texts(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    return tuple(item for item in items if isinstance(item, str))


def _logs_its_commit(steps: list[Document]) -> bool:
    """Whether a checkout always runs, before anything that could print a PR's text to mask it."""
    for step in steps:
        use = "".join(texts(step.get("uses")))
        if use.startswith("actions/checkout@"):
            return step.keys().isdisjoint(("if", "continue-on-error"))
        if "@" not in use or _PR_TEXT.search(_joined(step)):
            return False
    return False


def _effects(job: Document, steps: str) -> frozenset[Effect]:
    effects = {effect for effect, sign in _EFFECTS.items() if sign.search(steps)}
    pushes = (mapping(step.get("with")).get("push", "false") for step in steps_of(job))
    if "environment" in job or any(push != "false" for push in pushes):
        effects.add("deploys")
    runners = (name for name in _strings(job.get("runs-on")) if "${{" not in name)
    if not all(_STANDARD_RUNNER.fullmatch(name.lower()) for name in runners):
        effects.add("uses special runners")
    return frozenset(effects)


def _has_input_for_words(step: Document) -> bool:
    return any(_NAMED_AFTER_WORDS.search(name.lower()) for name in mapping(step.get("with")))


def _is_idle(script: str) -> bool:
    return all(map(_IDLE_LINE.fullmatch, script.splitlines()))


def _joined(value: object) -> str:
    return "\n".join(_strings(value)).lower()


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
