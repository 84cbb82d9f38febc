"""Reads a pull request's checks, sorts them, and says what was found."""

from __future__ import annotations

import re
from contextlib import suppress

from sqlalchemy import select

from bot.commands.model import Merge
from bot.config.model import Config
from bot.facts import CANDIDATE_PREFIX, Check, PullRequest
from bot.gate.checks import CheckPolicy, Tally, Wanted, tally
from bot.gate.failures import Circumstances, within_allowance
from bot.github.errors import NotFound
from bot.messages.summary import OPTED_OUT, Report, summary
from bot.store.summary_tables import Summary
from bot.store.tables import Errand, Note
from bot.work import lookups
from bot.work.blocks import merge_block
from bot.work.context import Work
from bot.work.excuses import examine, excusing_labels, unstable_patterns
from bot.work.memo import ANY_AGE
from bot.work.outbox import say
from bot.work.policy import policy_for

REFRESH = "refresh summary"
LOST_WEBHOOK_SECONDS = 900  # between readings while checks are running
_OPT_OUT = re.compile(r"<!--\s*no-ci-summary\s*-->", re.IGNORECASE)


def opted_out(pr: PullRequest, config: Config) -> bool:
    labels = {label.lower() for label in pr.labels}
    return config.summary.opt_out_label.lower() in labels or bool(_OPT_OUT.search(pr.body))


def sort_checks(checks: tuple[Check, ...], wanted: tuple[Wanted, ...] = ()) -> Tally:
    return tally(checks, CheckPolicy(wanted))


async def refresh(work: Work, errand: Errand) -> float | None:
    loaded = await lookups.config(work)
    config, key = loaded.config, f"summary {errand.number}"
    pr = None
    if config.summary.enabled:
        with suppress(NotFound):
            pr = await work.github.read.pull_request(errand.number)
    row = await work.db.get(Summary, (work.repo.id, errand.number))
    is_open = pr and pr.state == "open" and not pr.head_branch.startswith(CANDIDATE_PREFIX)
    if pr is None or not is_open or opted_out(pr, config):
        posted = select(Note.id).where(Note.repo_id == work.repo.id, Note.key == key)
        if is_open and await work.db.scalar(posted):
            await say(work, errand.number, key, OPTED_OUT, urgent=False)
        if row:
            await work.db.delete(row)
        return None

    report = await _report(work, config, pr)
    await say(
        work, pr.number, key, summary(report, config.summary.links, work.handle), urgent=False
    )
    row = row or Summary(repo_id=work.repo.id, number=pr.number)
    row.head, row.checks = pr.head, pr.checks
    row.base = report.merge_base if report.new else None
    row.block = report.block.number if report.block else None
    work.db.add(row)
    patience = config.checks.finish_timeout.total_seconds()
    running = (
        c.state == "pending" and work.now() < c.changed_at + patience for c in report.pending
    )
    return work.now() + LOST_WEBHOOK_SECONDS if any(running) else None


async def _report(work: Work, config: Config, pr: PullRequest) -> Report:
    # A ghstack PR's base is a branch that no CI runs on; its stack grows from the default branch.
    in_stack = re.fullmatch(r"gh/[^/]+/\d+/head", pr.head_branch)
    tip = pr.default_branch.tip if in_stack or pr.base_tip is None else pr.base_tip
    await work.mirror.ensure(tip, pr.base_tip or tip, pr.head)
    merge_base = await work.mirror.merge_base(tip, pr.head)

    results = sort_checks(pr.checks)
    unstable = await unstable_patterns(work, config) if results.failed else ()
    labels = await excusing_labels(work, config, pr, work.visit.began) if results.failed else ()
    given = Circumstances(config.failures, unstable, labels, on_candidate=False)
    found = await examine(work, results.failed, merge_base, given, every_error=True)
    excused = {excuse.check for excuse in found.excuses}
    most = None
    if within_allowance(found.excuses, 0) != found.excuses:
        files = await work.mirror.changed_files(pr.base_tip or tip, pr.head)
        most = (await policy_for(work, config, pr, files, Merge(), ANY_AGE)).most_excuses
    return Report(
        number=pr.number,
        head=pr.head,
        merge_base=merge_base,
        passed=len(results.passed),
        new=[check for check in results.failed if check not in excused],
        excuses=found.excuses,
        pending=results.pending,
        evidence=found.evidence,
        required=await _required(work, config, pr) if excused else frozenset(),
        most_excused=None if within_allowance(found.excuses, most) == found.excuses else most,
        block=await merge_block(work, config),
    )


async def _required(work: Work, config: Config, pr: PullRequest) -> frozenset[Check]:
    rules = await lookups.rules(work, pr.base, ANY_AGE)
    wanted = (
        *(Wanted(check.name) for check in rules.checks),
        *(Wanted(pattern, glob=True) for pattern in config.checks.required),
    )
    return sort_checks(pr.checks, wanted).required
