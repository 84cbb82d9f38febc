"""How CI is started on a candidate: by its branch, by a draft PR, or by a PR that is ready."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property

from bot.facts import App, PullRequest
from bot.gate.candidate_labels import Labels
from bot.gate.checks import CheckPolicy, Wanted
from bot.workflows.forecast import Event, Files, Forecast
from bot.workflows.model import Job, Workflows

TRIGGERS = ("push", "draft", "ready")  # each starts all the CI of those before it
PULL_EVENTS = ("pull_request", "pull_request_target")
READY_LASTS = 7 * 86400  # seconds, after which drafts are tried again
_READS_EVENT = re.compile(r"event_name|github\.(?:event\.(?:pull_request|number|action)|\w+_ref\b)")


@dataclass(frozen=True)
class Target:
    """Where candidates are made, and by whom."""

    repository: str
    trunk: str
    bot: str  # its login
    prefix: str  # of their branches

    @classmethod
    def of(cls, app: App, repository: str, trunk: str) -> Target:
        return cls(repository, trunk, f"{app.slug}[bot]", app.candidate_prefix)

    def event(self, name: str) -> Event:
        branch = f"{self.prefix}0123456789ab"
        return Event(name, self.repository, self.trunk, branch, self.bot, author=self.bot)


@dataclass(frozen=True)
class CandidateCI:
    """What the workflows would make of one candidate."""

    workflows: Workflows
    target: Target
    files: Files
    labels: Labels = Labels()  # noqa: RUF009

    def forecast(self, trigger: str) -> Forecast:
        opened = replace(
            self.target.event("pull_request"),
            action="synchronize" if self.labels.early else "opened",
            draft=trigger == "draft" or self.waits_for_ready,
            labels=self.labels.early,
        )
        labelled = replace(opened, labels=self.labels.all)
        pulls = [opened, *(replace(labelled, action="labeled", label=n) for n in self.labels.late)]
        if trigger == "ready" and self.waits_for_ready:
            pulls.append(replace(labelled, action="ready_for_review", draft=False))
        events = [self.target.event("push"), *_both_kinds(pulls if trigger != "push" else [])]
        return Forecast(self.workflows, events, self.files)

    @cached_property
    def fullest(self) -> Forecast:
        """All that some trigger can start."""
        return self.opened_by(self.target.bot)

    @cached_property
    def unfiltered(self) -> Forecast:
        """All that some trigger could start, were it not for path filters."""
        return replace(self, files=None).fullest

    @cached_property
    def waits_for_ready(self) -> bool:
        """Whether some workflow starts on `ready_for_review`, and not when a PR is opened."""
        triggers = (flow.triggers.get("pull_request") for flow in self.workflows.readable)
        return any(
            t and "ready_for_review" in t.types and "opened" not in t.types for t in triggers
        )

    def opened_by(self, author: str) -> Forecast:
        pull = replace(self.target.event("pull_request"), author=author, labels=self.labels.all)
        events = [self.target.event("push"), *_both_kinds(_opening(pull))]
        return Forecast(self.workflows, events, self.files)

    def of_pull(
        self, pr: PullRequest | None, *, updated: bool = False, with_push: bool = True
    ) -> Forecast:
        """What a real PR starts: since its opening, or when the bot updates it."""
        pull = replace(self.target.event("pull_request"), branch="change", author=None, actor=None)
        if pr:
            author = pr.author.login if pr.author else None
            pull = replace(pull, branch=pr.head_branch, author=author)
            pull = replace(pull, from_fork=pr.from_fork, labels=pr.labels)
        pushed = replace(pull, action="synchronize", actor=self.target.bot if updated else None)
        events = _both_kinds([pushed] if updated else [pushed, *_opening(pull)])
        if with_push and not pull.from_fork:
            events.append(replace(pushed, name="push", action="", labels=()))
        return Forecast(self.workflows, events, self.files)


def counts(job: Job, policy: CheckPolicy) -> bool:
    """Whether the job's result on a candidate bears on the landing."""
    if job.role == "pr" or job.id in policy.done:
        return False
    return not job.is_named(policy.ignored) or any(stands_for(w, job) for w in policy.wanted)


def stands_for(wanted: Wanted, job: Job) -> bool:
    if wanted.workflow not in ("", job.workflow):
        return False
    if wanted.substring:
        return wanted.name in job.label
    if wanted.glob and job.is_named([wanted.name]):
        return True
    return job.name.strip("* ") != "" and job.reports_as(wanted.name)


def least_trigger(ci: CandidateCI, policy: CheckPolicy) -> str:
    """The lightest trigger that starts every job that counts, and all of its steps."""
    needed = [job for job in ci.workflows.jobs if ci.fullest.may_run(job) and counts(job, policy)]
    for trigger in TRIGGERS[:-1]:
        forecast = ci.forecast(trigger)
        if all(_runs_in_full(job, forecast, ci.fullest, trigger) for job in needed):
            return trigger
    return TRIGGERS[-1]


def trigger_for(setting: str, ci: CandidateCI, policy: CheckPolicy, learned: str | None) -> str:
    if setting == "push":
        return "push"
    least = "draft" if setting == "pull_request" else "push"
    if policy.done and not policy.wanted:  # the PR itself has had all that a PR can start
        least, learned = "push", None
    return max(least_trigger(ci, policy), least, learned or "push", key=TRIGGERS.index)


def next_trigger(setting: str, tried: str) -> str | None:
    """What to try when no check has started."""
    if setting == "push" or tried == TRIGGERS[-1]:
        return None
    return TRIGGERS[TRIGGERS.index(tried) + 1]


def learned_trigger(learned: str | None, ready_needed_at: float | None, now: float) -> str | None:
    """The trigger that worked before. `ready` expires, as a ready PR calls on code owners."""
    expired = learned == "ready" and now >= (ready_needed_at or 0) + READY_LASTS
    return "draft" if expired else learned


def _opening(pull: Event) -> list[Event]:
    labelled = [replace(pull, action="labeled", label=label) for label in pull.labels]
    return [*(replace(pull, action=it) for it in ("opened", "ready_for_review")), *labelled]


def _both_kinds(pulls: list[Event]) -> list[Event]:
    return [replace(event, name=name) for event in pulls for name in PULL_EVENTS]


def _runs_in_full(job: Job, forecast: Forecast, fullest: Forecast, trigger: str) -> bool:
    pairs = [(forecast.runs(job), fullest.runs(job), job.conditions)]
    steps = zip(forecast.steps_run(job), fullest.steps_run(job), job.step_conditions, strict=True)
    pairs += [(here, at_most, (condition,)) for here, at_most, condition in steps]
    for here, at_most, conditions in pairs:
        if here is not at_most and not here:
            return False
        # Where neither is known, a condition that looks at the event may still tell them apart.
        reads_event = any(_READS_EVENT.search(each.source.lower()) for each in conditions)
        if here is None and reads_event and trigger == "push":
            return False
    return True
