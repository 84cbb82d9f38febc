"""How CI is started on a candidate: by its branch, by a draft PR, or by a PR that is ready."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from bot.gate.workflows import Workflow, choose_trigger

TRIGGERS = ("push", "draft", "ready")  # each starts all the CI of those before it


def trigger_for(
    setting: str,
    workflows: Sequence[Workflow],
    *,
    trunk: str,
    branch: str,
    needed_workflows: Collection[str],
    learned: str | None = None,
) -> str:
    if setting == "push":
        return "push"
    chosen = choose_trigger(
        workflows, trunk=trunk, branch=branch, needed_workflows=needed_workflows
    )
    least = "draft" if setting == "pull_request" else "push"
    return max(chosen, least, learned or "push", key=TRIGGERS.index)


def next_trigger(setting: str, tried: str) -> str | None:
    """What to try when no check has started."""
    if setting == "push" or tried == TRIGGERS[-1]:
        return None
    return TRIGGERS[TRIGGERS.index(tried) + 1]


def waits_for_ready(workflows: Sequence[Workflow], trunk: str) -> bool:
    """Whether some workflow starts on `ready_for_review`, and not when a PR is opened."""
    return any(w.runs_when_ready(trunk) and not w.runs_on_pull_request(trunk) for w in workflows)
