"""Reads a pull request's checks, sorts them, and says what was found."""

from __future__ import annotations

import re
from contextlib import suppress

from sqlalchemy import select

from bot import lookups
from bot.commands.model import Merge
from bot.config.model import Config
from bot.facts import CANDIDATE_PREFIX, Check, PullRequest
from bot.gate.checks import CheckPolicy, Tally, Wanted, tally
from bot.gate.failures import FailureContext, within_allowance
from bot.github.errors import NotFound
from bot.lookups.blocks import merge_block
from bot.lookups.excuses import examine, excusing_labels, unstable_patterns
from bot.lookups.project_policy import policy_for
from bot.messages.summary import OPTED_OUT, Report, summary
from bot.step.cache import ANY_AGE
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.housekeeping_tables import Summary
from bot.store.tables import OutboxComment, Task

REFRESH = "refresh summary"
LOST_WEBHOOK_SECONDS = 900  # between readings while checks are running
_OPT_OUT = re.compile(r"<!--\s*no-ci-summary\s*-->", re.IGNORECASE)


def opted_out(pr: PullRequest, config: Config) -> bool:
    labels = {label.lower() for label in pr.labels}
    return config.summary.opt_out_label.lower() in labels or bool(_OPT_OUT.search(pr.body))


def sort_checks(checks: tuple[Check, ...], wanted: tuple[Wanted, ...] = ()) -> Tally:
    return tally(checks, CheckPolicy(wanted))


async def refresh(ctx: StepContext, task: Task) -> float | None:
    loaded = await lookups.config(ctx)
    config, key = loaded.config, f"summary {task.number}"
    pr = None
    if config.summary.enabled:
        with suppress(NotFound):
            pr = await ctx.github.read.pull_request(task.number)
    row = await ctx.db.get(Summary, (ctx.repo.id, task.number))
    is_open = pr and pr.state == "open" and not pr.head_branch.startswith(CANDIDATE_PREFIX)
    if pr is None or not is_open or opted_out(pr, config):
        posted = select(OutboxComment.id).where(
            OutboxComment.repo_id == ctx.repo.id, OutboxComment.key == key
        )
        if is_open and await ctx.db.scalar(posted):
            await say(ctx, task.number, key, OPTED_OUT, urgent=False)
        if row:
            await ctx.db.delete(row)
        return None

    report = await _report(ctx, config, pr)
    await say(ctx, pr.number, key, summary(report, config.summary.links, ctx.handle), urgent=False)
    row = row or Summary(repo_id=ctx.repo.id, number=pr.number)
    row.head, row.checks = pr.head, pr.checks
    row.base = report.merge_base if report.new else None
    row.block = report.block.number if report.block else None
    ctx.db.add(row)
    timeout = config.checks.finish_timeout.total_seconds()
    running = (c.state == "pending" and ctx.now() < c.changed_at + timeout for c in report.pending)
    return ctx.now() + LOST_WEBHOOK_SECONDS if any(running) else None


async def _report(ctx: StepContext, config: Config, pr: PullRequest) -> Report:
    # A ghstack PR's base is a branch that no CI runs on; its stack grows from the default branch.
    in_stack = re.fullmatch(r"gh/[^/]+/\d+/head", pr.head_branch)
    tip = pr.default_branch.tip if in_stack or pr.base_tip is None else pr.base_tip
    await ctx.mirror.ensure(tip, pr.base_tip or tip, pr.head)
    merge_base = await ctx.mirror.merge_base(tip, pr.head)

    results = sort_checks(pr.checks)
    unstable = await unstable_patterns(ctx, config) if results.failed else ()
    labels = await excusing_labels(ctx, config, pr, ctx.cycle.began) if results.failed else ()
    given = FailureContext(config.failures, unstable, labels, on_candidate=False)
    found = await examine(ctx, results.failed, merge_base, given, every_error=True)
    excused = {excuse.check for excuse in found.excuses}
    limit = None
    if within_allowance(found.excuses, 0) != found.excuses:
        files = await ctx.mirror.changed_files(pr.base_tip or tip, pr.head)
        limit = (await policy_for(ctx, config, pr, files, Merge(), ANY_AGE)).most_excuses
    return Report(
        number=pr.number,
        head=pr.head,
        merge_base=merge_base,
        passed=len(results.passed),
        new=[check for check in results.failed if check not in excused],
        excuses=found.excuses,
        pending=results.pending,
        evidence=found.evidence,
        required=await _required(ctx, config, pr) if excused else frozenset(),
        most_excused=None if within_allowance(found.excuses, limit) == found.excuses else limit,
        block=await merge_block(ctx, config),
    )


async def _required(ctx: StepContext, config: Config, pr: PullRequest) -> frozenset[Check]:
    rules = await lookups.rules(ctx, pr.base, ANY_AGE)
    wanted = (
        *(Wanted(check.name) for check in rules.checks),
        *(Wanted(pattern, glob=True) for pattern in config.checks.required),
    )
    return sort_checks(pr.checks, wanted).required
