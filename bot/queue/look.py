"""Gathers the facts about an entry's PR, and asks the gate."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from bot.facts import Method, PullRequest, Rules
from bot.gate import check_policy
from bot.gate.pin import pin_broken
from bot.gate.reasons import BranchGone
from bot.gate.reviews import reviewers, standing
from bot.gate.route import choose_route
from bot.gate.verdict import Case, Verdict, judge, judge_state
from bot.git.build import Built, Change, Conflict, apply
from bot.git.model import Identity
from bot.queue.provenance import trace_head
from bot.store.queue_tables import Entry
from bot.work import lookups
from bot.work.context import Work
from bot.work.pulls import absorb_pull
from bot.work.watch import identify, keep_checks


async def read_together(work: Work, entries: Sequence[Entry], since: int) -> list[PullRequest]:
    """Read the PRs, and beside them what `look` will ask for, so that it need not wait again."""
    pulls, _, _ = await asyncio.gather(
        asyncio.gather(*(work.github.read.pull_request(entry.number) for entry in entries)),
        asyncio.gather(*(lookups.rules(work, entry.branch, since) for entry in entries)),
        asyncio.gather(*(lookups.access(work, entry.commander, since) for entry in entries)),
    )
    for pr in pulls:
        await absorb_pull(work, pr)
    return list(pulls)


async def trial(
    work: Work, onto: str, entries: Sequence[Entry], method: Method
) -> Built | Conflict:
    """Build for the sake of the tree alone."""
    await work.mirror.ensure(onto, *(entry.head for entry in entries))
    nobody = Identity("Trunkline", "trial@trunkline.invalid", "1000000000 +0000")
    changes = [Change(entry.id or 0, entry.head, "Trial", nobody) for entry in entries]
    return await apply(work.mirror, onto, changes, method, nobody)


async def look(work: Work, entry: Entry, pr: PullRequest, since: int) -> Verdict:
    """Rules and rights are no older than the memo's mark `since`."""
    stopped = judge_state(pr) or pin_broken(
        pr, work.app, entry.head, entry.base, entry.commanded_at
    )
    if stopped or pr.base_tip is None:
        return Verdict(refusals=tuple(stopped or [BranchGone(pr.base)]))
    await work.mirror.ensure(pr.base_tip, pr.head)
    loaded = await lookups.config(work)
    if loaded.fault:
        return Verdict(waits=(loaded.fault,))
    config, tip = loaded.config, pr.base_tip
    rules = await lookups.rules(work, entry.branch, since)

    own = check_policy.for_pull_request(config, rules, green=entry.options.green)
    pr = replace(pr, checks=await identify(work, pr.checks, own))
    await keep_checks(work, pr.head, pr.checks)

    route, _ = choose_route(config, rules, pr.allowed_methods)
    built = await trial(work, tip, [entry], route.method)
    files = await work.mirror.changed_files(tip, pr.head)
    owners = await _owners(work, rules, tip, files)
    named = {name for names in owners.values() for name in names}
    memberships = await lookups.memberships(work, named, reviewers(standing(pr, "APPROVED")), since)
    if rules.pushers:
        memberships |= await lookups.memberships(
            work, rules.pushers.teams, [entry.commander], since
        )
    return judge(
        Case(
            now=work.now(),
            checks_since=entry.checks_since,
            pr=pr,
            trunk=entry.branch,
            options=entry.options,
            commander=entry.commander,
            access=await lookups.access(work, entry.commander, since),
            config=config,
            rules=rules,
            app_permissions=await work.github.api.permissions(),
            files=files,
            owners=owners,
            memberships=memberships,
            last_push_approved=rules.last_push_approval
            and (await trace_head(work, pr, since)).approved_by_another,
            conflicts=built.files if isinstance(built, Conflict) else None,
            is_empty=isinstance(built, Built) and built.tip == tip,
            holds_trunk=await work.mirror.is_ancestor(tip, pr.head),
        )
    )


async def _owners(
    work: Work, rules: Rules, tip: str, files: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    listed = await lookups.code_owners(work, tip) if rules.code_owners else None
    return {path: listed.owners_of(path) for path in files} if listed else {}
