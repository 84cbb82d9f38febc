"""Gathers the facts about an entry's PR, and asks the gate."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from bot import lookups
from bot.facts import Check, PullRequest, Rules
from bot.gate import check_policy
from bot.gate.pin import pin_broken
from bot.gate.reasons import BranchGone, ChecksFailed, InPlace
from bot.gate.reviews import latest_reviews, reviewers
from bot.gate.route import Route, choose_route
from bot.gate.verdict import GateInput, Verdict, judge, judge_state
from bot.git.build import Conflict
from bot.github.errors import Unavailable
from bot.github.pulls import commits_of
from bot.lookups.cached_checks import cache_checks, fill_app_ids
from bot.lookups.ci import pull_ci
from bot.lookups.excuses import excusing_labels, find_excuses, unstable_patterns
from bot.lookups.project_policy import policy_for
from bot.lookups.pulls import absorb_pull
from bot.queue.dry_merge import as_change, build
from bot.queue.provenance import trace_head, without_own_approvals
from bot.queue.reruns import find_rerun
from bot.queue.rewrites import brought_back, pin_fork_points, undone_beneath
from bot.queue.state import QueueState
from bot.step.context import StepContext
from bot.store.queue_tables import Entry


async def read_together(
    ctx: StepContext, entries: Sequence[Entry], since: int
) -> list[PullRequest]:
    """Read the PRs, and beside them what `evaluate` will ask for, to save it a second wait."""
    pulls, _, _ = await asyncio.gather(
        asyncio.gather(*(ctx.github.read.pull_request(entry.number) for entry in entries)),
        asyncio.gather(*(lookups.rules(ctx, entry.branch, since) for entry in entries)),
        asyncio.gather(*(lookups.access(ctx, entry.commander, since) for entry in entries)),
    )
    for pr in pulls:
        await absorb_pull(ctx, pr)
    return list(pulls)


async def evaluate(
    queue: QueueState,
    entry: Entry,
    pr: PullRequest,
    since: int,
    beneath: Sequence[Entry] | None = None,
) -> Verdict:
    """Ask the gate, and change no phase. Rules and rights are no older than the mark `since`."""
    ctx = queue.ctx
    tip = pr.base_tip if pr.base == entry.branch else queue.row.tip
    stopped = judge_state(pr) or pin_broken(pr, ctx.app, entry.head, entry.base, entry.commanded_at)
    if stopped or not tip:
        return Verdict(refusals=tuple(stopped or [BranchGone(entry.branch)]))
    await ctx.mirror.ensure(tip, pr.head)
    rewrites = pr.base_rewrites if pr.base == entry.branch else ()
    await pin_fork_points(ctx, entry, tip, rewrites, entry.commanded_at)
    trunk = queue.row.tip or tip
    if unshown := await brought_back(ctx, entry, trunk) or await undone_beneath(ctx, entry, trunk):
        return Verdict(refusals=tuple(unshown))
    loaded = await lookups.config(ctx)
    if loaded.fault:
        return Verdict(waits=(loaded.fault,))
    config = loaded.config
    rules = await lookups.rules(ctx, entry.branch, since)
    access = await lookups.access(ctx, entry.commander, since)

    checks = await fill_app_ids(ctx, pr.head, pr.checks, check_policy.of_rules(rules), rules)
    pr = replace(pr, checks=checks)
    await cache_checks(ctx, pr.head, pr.checks)
    pr = await without_own_approvals(ctx, pr)

    own_pr = ctx.app.is_user(pr.author)
    route, _ = choose_route(config, rules, pr.allowed_methods, entry.ghstack, own_pr=own_pr)
    beneath = queue.beneath(entry) if beneath is None else beneath
    unsigned: tuple[str, ...] = ()
    if rules.signatures and route.method == "merge":
        unsigned = await _unsigned_commits(ctx, pr, tip, *(lower.head for lower in beneath))
    conflicts, is_empty = await _fit(ctx, tip, [*beneath, entry], route)
    files = await _files(ctx, tip, entry, beneath, route)
    owners = await _owners(ctx, pr, rules, tip, files, since)
    named = {name for names in owners.values() for name in names}
    if pr.approved_by_github and not rules.owners_bypassed:  # then who is in which team is moot
        named = set()
    memberships = await lookups.memberships(
        ctx, named, reviewers(latest_reviews(pr, "APPROVED")), since
    )
    if rules.pushers:
        memberships |= await lookups.memberships(ctx, rules.pushers.teams, [entry.commander], since)
    facts = GateInput(
        now=ctx.now(),
        checks_since=entry.checks_since,
        pr=pr,
        trunk=entry.branch,
        ghstack=entry.ghstack,
        options=entry.options,
        ignored=entry.ignored,
        awaits_reviews=bool(entry.awaits_reviews),
        commander=entry.commander,
        access=access,
        config=config,
        rules=rules,
        app_permissions=await ctx.github.permissions(),
        files=files,
        owners=owners,
        memberships=memberships,
        last_push_approved=rules.last_push_approval
        and (await trace_head(ctx, pr, since)).approved_by_another,
        conflicts=conflicts,
        is_empty=is_empty,
        contains_trunk=not beneath and await ctx.mirror.is_ancestor(tip, pr.head),
        policy=await policy_for(ctx, config, pr, files, entry.options, since),
        ci=await pull_ci(
            ctx,
            config,
            pr,
            entry.branch,
            tip,
            files,
            in_place=entry.in_place or await _bars_candidates(ctx, rules, since),
            since=entry.commanded_at,
        ),
        unstable=await unstable_patterns(ctx, config),
        labelled_at=entry.labelled_at,
        own_pr=own_pr,
        unsigned=unsigned,
    )
    verdict = judge(facts)
    excused = await _excused(ctx, facts, verdict, tip, since)
    if excused:
        verdict = judge(facts := dataclasses.replace(facts, excused=excused))
    match verdict.refusals:
        case [ChecksFailed(failed)] if not entry.options.force:
            if rerun := await find_rerun(queue, pr, failed, facts.ci.alone.workflows):
                return judge(dataclasses.replace(facts, rerun=rerun))
    return verdict


async def _excused(
    ctx: StepContext, facts: GateInput, verdict: Verdict, tip: str, since: int
) -> frozenset[Check]:
    """The failed checks that evidence excuses. It is gathered only once something has failed."""
    failed = [c for why in verdict.refusals if isinstance(why, ChecksFailed) for c in why.checks]
    if not failed or not verdict.merge_plan or verdict.merge_plan.own.most_excuses == 0:
        return frozenset()
    pr, config = facts.pr, facts.config
    failed = check_policy.open_to_excuse(pr, failed, config, facts.rules)
    base = await ctx.mirror.merge_base(tip, pr.head)
    if not failed or not base:
        return frozenset()
    labels = await excusing_labels(ctx, config, pr, since)
    found = await find_excuses(ctx, config, failed, base=base, labels=labels, on_candidate=False)
    return frozenset(excuse.check for excuse in found)


async def _fit(
    ctx: StepContext, tip: str, stack: Sequence[Entry], route: Route
) -> tuple[tuple[str, ...] | None, bool]:
    """The files in which the top entry conflicts, and whether it would add nothing."""
    built = await build(ctx, tip, [as_change(entry, route) for entry in stack])
    if isinstance(built, Conflict):
        return (built.files if built.change == stack[-1].number else None), False
    return None, built.tip == [tip, *built.commits.values()][-2]


async def _files(
    ctx: StepContext, tip: str, entry: Entry, beneath: Sequence[Entry], route: Route
) -> tuple[str, ...]:
    """The files that landing this entry changes, those of the entries beneath it aside."""
    change = as_change(entry, route)
    start = change.after or (beneath[-1].head if beneath else tip)
    return await ctx.mirror.changed_files(start, change.head)


async def _owners(
    ctx: StepContext, pr: PullRequest, rules: Rules, tip: str, files: Sequence[str], since: int
) -> dict[str, tuple[str, ...]]:
    """The code owners of each file. As on GitHub, one who cannot write owns nothing."""
    listed = await lookups.code_owners(ctx, tip) if rules.code_owners else None
    owners = {path: listed.owners_of(path) for path in files} if listed else {}
    if not any(owners.values()) or (pr.approved_by_github and not rules.owners_bypassed):
        return owners
    unknown = await lookups.unknown_owners(ctx, tip, since)
    return {
        path: tuple(name for name in names if name.lower() not in unknown)
        for path, names in owners.items()
    }


async def _unsigned_commits(ctx: StepContext, pr: PullRequest, *known: str) -> tuple[str, ...]:
    """The PR's unsigned commits that the `known` ones do not contain, oldest first."""
    signed = await ctx.github.read.signed_commits(pr.number)
    commits = await ctx.mirror.log("--reverse", pr.head, "--not", *known)
    unsigned = tuple(commit.sha for commit in commits if commit.sha not in signed)
    if pr.head in unsigned and pr.head not in (
        await commits_of(ctx.github, pr.number) or [pr.head]
    ):
        raise Unavailable("GitHub does not list the PR's newest commit yet")
    return unsigned


async def _bars_candidates(ctx: StepContext, rules: Rules, since: int) -> InPlace | None:
    """Whether a signature rule refuses the bot's candidates. GitHub signs its update of a PR."""
    if not rules.signatures_bind_app:
        return None
    theirs = await lookups.rules(ctx, f"{ctx.app.candidate_prefix}0", since)
    return InPlace("unsigned", ()) if theirs.signatures_bind_app else None
