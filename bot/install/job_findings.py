"""Says what becomes of each job of a branch's workflows when a PR is merged, and why."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from bot.config.model import Config
from bot.gate.check_policy import pr_only
from bot.gate.checks import CheckPolicy
from bot.gate.reasons import InPlace
from bot.gate.testing import Proof, is_exempt, lost_jobs, skipped_on_candidates
from bot.gate.triggers import PULL_EVENTS, CandidateCI, counts
from bot.install.findings import Finding
from bot.messages.reasons import names
from bot.messages.testing import cause, exemption
from bot.messages.text import code
from bot.workflows.forecast import Forecast
from bot.workflows.model import Effect, Job, Workflow

EFFECTS: dict[Effect, str] = {
    "deploys": "may deploy, or publish a preview",
    "rents machines": "may rent machines from a cloud",
    "uses special runners": "uses runners that are self-hosted, or may be paid for",
    "closes PRs": "may close its PR, and the real PR is then tested in place",
    "merges PRs": "may try to merge its PR",
}


def judge_jobs(
    ci: CandidateCI, config: Config, policy: CheckPolicy, trigger: str, proofs: Mapping[str, Proof]
) -> Iterator[Finding]:
    """Say what becomes of each job, under a candidate's `policy` and `trigger`."""
    forecast, fates = ci.forecast(trigger), defaultdict(list)
    fate_of = _Fates(ci, config, policy, forecast)
    apart = [flow for flow in ci.workflows.readable if flow.jobs and not fate_of.concerns(flow)]
    for job in (job for flow in ci.workflows.readable if flow not in apart for job in flow.jobs):
        fates[job.workflow, fate_of(job)].append(job.name)
    for (workflow, fate), jobs in fates.items():
        yield Finding("ok", "jobs", f"{workflow}: {names(jobs, len(jobs))}: {fate}.")
    if apart:
        listing = ", ".join(f"{code(flow.name)} ({_starters(flow)})" for flow in apart)
        yield Finding(
            "ok", "jobs", f"Never run for a merge, as no PR or candidate starts them: {listing}."
        )
    for name, proof in proofs.items():
        if not is_exempt(why := InPlace(proof.cause, (name,)), config):
            text = f"PRs {'are' if proof.always else 'may be'} tested in place: {cause(why)}."
            yield Finding("warning", "in place", text, exemption(why))
    yield from _judge_effects(ci, forecast)
    yield from _judge_lost_work(ci, policy)


class _Fates:
    def __init__(
        self, ci: CandidateCI, config: Config, policy: CheckPolicy, forecast: Forecast
    ) -> None:
        self._config, self._policy, self._forecast = config, policy, forecast
        self._lost = lost_jobs(ci.workflows, ci.target, config)
        self._in_place = skipped_on_candidates(ci, None)
        self._on_pull = ci.of_pull(None)

    def concerns(self, workflow: Workflow) -> bool:
        forecasts = self._on_pull, self._forecast
        return any(
            job in self._lost or any(f.may_report(job) for f in forecasts) for job in workflow.jobs
        ) or any(
            "labeled" in on.types for event, on in workflow.triggers.items() if event in PULL_EVENTS
        )

    def __call__(self, job: Job) -> str:
        on_pull, on_candidate = self._on_pull.may_run(job), self._forecast.may_run(job)
        if job in self._lost:
            return "never run (started only by `merge_group`)"
        if job.role == "pr":
            return "judged on the PR (looks at the PR, and never gets its code)"
        if on_pull and job.is_named(self._config.checks.pr_only):
            return "judged on the PR (listed in `checks.pr_only`)"
        if on_pull and job.is_named(pr_only(self._config)):
            return "judged on the PR (has the name of a well-known check of PRs)"
        if (on_pull or on_candidate) and not counts(job, self._policy):
            return "not waited for (optional or unstable in the config)"
        if job in self._in_place:
            return "tested in place, on the updated PR (a candidate would skip some of the work)"
        if on_candidate:
            return f"tested on candidates ({_why_tested(job)})"
        reports = self._on_pull.may_report(job) or self._forecast.may_report(job)
        if _is_steered_by_labels(job) or not reports:
            return "tested on candidates only with the label that asks for it on the PR"
        if on_pull:
            return "run on the PR alone (nothing that the bot does can start it)"
        return "not run for a good merge (ruled out by `if:` or by `needs`)"


def _why_tested(job: Job) -> str:
    if job.role == "summary":
        return "sums up other jobs, and counts unless only jobs that judge the PR failed"
    why = "may get the code" if job.signs.gets_code else "nothing rules out a test of the code"
    return why + "; also reads the PR, so two failures mean a test in place" * job.reads_pr


def _starters(workflow: Workflow) -> str:
    return ", ".join(
        f"{event} for {' '.join(on.branches)}" if on.branches else event
        for event, on in workflow.triggers.items()
    )


def _is_steered_by_labels(job: Job) -> bool:
    own = any("label" in condition.source.lower() for condition in job.conditions)
    return own or any("label" in c.source.lower() for need in job.needs for c in need.conditions)


def _judge_effects(ci: CandidateCI, forecast: Forecast) -> Iterator[Finding]:
    started = [job for job in ci.workflows.jobs if forecast.may_run(job)]
    labelled = [
        job
        for job in ci.workflows.jobs
        if job not in started and _is_steered_by_labels(job) and forecast.may_report(job)
    ]
    fix = (
        "To keep a job that tests no code off candidates, list it under `checks.pr_only` and give "
        "it `if: ${{ !startsWith(github.head_ref || github.ref_name, 'trunkline/queue/') }}`, "
        "joined to any condition that it has by `&&`."
    )
    for effect, what in EFFECTS.items():
        for jobs, which in (started, "A candidate"), (labelled, "A candidate with certain labels"):
            if found := [job.label for job in jobs if effect in job.signs.effects]:
                text = f"{which} can start {names(found)}, which {what}."
                yield Finding("warning", "side effects", text, fix)


def _judge_lost_work(ci: CandidateCI, policy: CheckPolicy) -> Iterator[Finding]:
    """Report work that a merge skips without refusing, as nothing shows that it is a test."""
    on_pull, updated = ci.of_pull(None), ci.of_pull(None, updated=True)
    jobs = [job for job in ci.workflows.jobs if job.role == "code" and counts(job, policy)]
    by_people = [
        job.label
        for job in jobs
        if on_pull.may_run(job) and not (updated.may_run(job) or ci.fullest.may_run(job))
        if any("actor" in condition.source for condition in job.conditions)
    ]
    if by_people:
        yield Finding(
            "warning",
            "jobs",
            f"Only certain people can start {names(by_people)}. Where such a job is required, or "
            "the only test, a PR that is behind is refused; any other is not run again.",
            f"If it tests code, let `{ci.target.bot}` through its `if:`.",
        )
    in_groups = [
        job.label
        for job in jobs
        for step, runs in zip(job.step_conditions, ci.fullest.steps_run(job), strict=True)
        if ci.fullest.may_run(job) and runs is False and "merge_group" in step.source
    ]
    if in_groups:
        yield Finding(
            "warning",
            "jobs",
            f"Steps of {names(dict.fromkeys(in_groups))} run only on `merge_group`, and so never.",
            "If they test code, let them run for `trunkline/queue/` branches too.",
        )
