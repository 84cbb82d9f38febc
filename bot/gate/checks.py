"""Whether the checks on one commit have passed, under a policy that says which of them count."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from bot.facts import Check
from bot.patterns import matches_name

QUIET_SECONDS = 60
_TWIN_EVENTS = {"push": "pull_request", "pull_request": "push"}


class Wanted(Struct, frozen=True, omit_defaults=True):
    """A check that must report and pass."""

    name: str
    glob: bool = False
    substring: bool = False  # as in pytorchbot's rules; it never takes in an ignored check
    app_id: int | None = None
    workflow: str = ""  # tells apart jobs of the same name
    must_succeed: bool = False  # skipping it is not enough
    may_be_absent: bool = False


class CheckPolicy(Struct, frozen=True, omit_defaults=True):
    wanted: tuple[Wanted, ...] = ()
    ignored: tuple[str, ...] = ()  # patterns; a wanted check is never ignored
    excused: frozenset[str] = frozenset()  # labels of checks that may fail, wanted or not
    most_excuses: int | None = 0  # how many failures evidence may excuse; None for any number
    quiet: bool = False  # nothing says when CI is complete: wait for one success, then for silence
    not_ci: tuple[str, ...] = ()  # patterns of the checks that cannot be that success
    silent_since: float | None = None  # no CI can start, so silence from then on will do
    ran: frozenset[str] = frozenset()  # ids of the workflows' jobs that passed on the PRs
    done: frozenset[str] = frozenset()  # ids of those that the PR itself ran on this very tree


@dataclass(frozen=True, slots=True)
class Tally:
    passed: tuple[Check, ...]
    failed: tuple[Check, ...]
    pending: tuple[Check, ...]
    missing: tuple[str, ...]
    required: frozenset[Check]
    seen: tuple[Check, ...]
    lacks_a_success: bool
    changed_at: float
    settles_at: float
    skipped: tuple[Check, ...] = ()  # though they had to succeed
    unstarted: tuple[str, ...] = ()  # workflows among `missing` that should start by themselves

    @property
    def complete(self) -> bool:
        unmet = self.failed or self.pending or self.missing or self.skipped
        return not (unmet or self.lacks_a_success)

    def green(self, now: float) -> bool:
        return self.complete and now >= self.settles_at

    def deadline(self, since: float, start_timeout: float, finish_timeout: float) -> float:
        """When the wait ends. A missing job is not overdue while CI runs, as it may need others."""
        if self.pending:
            return since + finish_timeout
        return min(max(since, self.changed_at), since + finish_timeout) + start_timeout


class Names:
    """Finds the checks that a `Wanted` stands for."""

    def __init__(self, checks: Iterable[Check]) -> None:
        self._jobs = [check for check in checks if check.kind != "workflow"]
        self._by_name: dict[str, list[Check]] = defaultdict(list)
        for check in self._jobs:
            self._by_name[check.name.casefold() if check.kind == "status" else check.name].append(
                check
            )

    def find(self, wanted: Wanted) -> list[Check]:
        if wanted.substring:
            return [check for check in self._jobs if wanted.name in check.label]
        if wanted.glob:
            return [check for check in self._jobs if is_named(check, (wanted.name,))]
        found = [c for c in self._by_name.get(wanted.name, ()) if c.kind == "run"]
        found += [c for c in self._by_name.get(wanted.name.casefold(), ()) if c.kind == "status"]
        found = [check for check in found if wanted.app_id in (None, check.app_id)]
        return [c for c in found if wanted.workflow and c.workflow == wanted.workflow] or found


def is_named(check: Check, patterns: Iterable[str]) -> bool:
    return any(matches_name(p, check.name) or matches_name(p, check.label) for p in patterns)


def _can_count(check: Check) -> bool:
    """Whether it may count: not the bot's own check, nor a run that another event started."""
    return not check.is_own and not (check.kind == "workflow" and check.is_from_another_event)


def current(checks: Sequence[Check]) -> list[Check]:
    """The newest result of each check. GitHub goes on listing those of older workflow runs."""
    newest: dict[object, Check] = {}
    # A webhook names a private App, and a reading does not.
    apps = {check.suite_id: check.app_id for check in checks if check.suite_id and check.app_id}
    for check in sorted(filter(_can_count, checks), key=lambda check: check.id):
        app = check.app_id or apps.get(check.suite_id or 0) or ("private", check.suite_id)
        source = app if check.kind == "run" and not check.workflow_id else None
        newest[check.kind, source, check.workflow_id, check.event, check.name] = check
    flows = {(c.workflow_id, c.event): c for c in newest.values() if c.kind == "workflow"}

    def superseded(check: Check) -> bool:
        flow = flows.get((check.workflow_id, check.event))
        if flow is None or check.kind != "run" or flow.id <= (check.workflow_run_id or 0):
            return False
        return not flow.finished or check.conclusion == "cancelled"

    return [check for check in newest.values() if not superseded(check)]


def without_cancelled_twins(latest: list[Check], kept: Collection[str] = ()) -> list[Check]:
    """Drop a cancelled run if another survived, as when a push and its PR share a group."""
    if not any(check.conclusion == "cancelled" for check in latest):
        return latest
    flows = {(c.workflow_id, c.event): c for c in latest if c.kind == "workflow"}

    def is_replaced(check: Check) -> bool:
        own = flows.get((check.workflow_id, check.event))
        twin = flows.get((check.workflow_id, _TWIN_EVENTS.get(check.event, "none")))
        if not own or not twin or twin.conclusion == "cancelled" or check.state == "success":
            return False
        if "cancelled" not in (check.conclusion, own.conclusion):
            return False
        if check.kind == "workflow" or not twin.finished:
            return True
        # A matrix or a called workflow that was cancelled before it began reports under one name.
        stem = check.name.partition("${{")[0]
        begins = (f"{stem} (", f"{stem} / ") if stem == check.name else (stem,)
        return any(
            other.suite_id == twin.suite_id
            and (other.name == check.name or other.name.startswith(begins))
            and other.conclusion not in ("cancelled", "skipped")
            for other in latest
            if other.kind == "run"
        )

    return [check for check in latest if check.name in kept or not is_replaced(check)]


def tally(checks: Sequence[Check], policy: CheckPolicy, left_out: Collection[Check] = ()) -> Tally:
    """Sort the checks by their result under the policy. The results of `left_out` are ignored."""
    # GitHub holds a cancelled twin against a check that the branch requires.
    latest = without_cancelled_twins(current(checks), {w.name for w in policy.wanted if not w.glob})
    names = Names(latest)
    matches = [
        (w, [c for c in names.find(w) if not (w.substring and is_named(c, policy.ignored))])
        for w in policy.wanted
    ]
    required = frozenset(check for _, found in matches for check in found).difference(left_out)
    jobs = [check for check in latest if check.kind != "workflow"]
    counted = [check for check in jobs if check in required or not is_named(check, policy.ignored)]
    counted = [check for check in counted if check not in left_out]
    counted += _workflows_that_count(latest, set(counted), policy, left_out)

    pending = tuple(check for check in counted if not check.finished)
    red = [check for check in counted if check.state == "failure"]
    failed = [check for check in red if check.label not in policy.excused]
    skipped = [
        found[0]
        for wanted, found in (() if pending or failed else matches)
        if wanted.must_succeed and found and all(check.state == "skipped" for check in found)
        if found[0] not in left_out
    ]
    passed = tuple(c for c in counted if c.state == "success" and c.kind != "workflow")
    changed_at = max((check.changed_at for check in counted), default=0)
    absent = (wanted.name for wanted, found in matches if not found and not wanted.may_be_absent)
    needs_one = policy.quiet and policy.silent_since is None
    return Tally(
        passed=passed,
        failed=tuple(dict.fromkeys(failed)),
        pending=pending,
        missing=tuple(dict.fromkeys(absent)),
        required=required,
        seen=tuple(jobs),
        lacks_a_success=needs_one
        and all(c.is_from_another_event or is_named(c, policy.not_ci) for c in (*passed, *red)),
        changed_at=changed_at,
        settles_at=max(changed_at, policy.silent_since or 0) + QUIET_SECONDS if policy.quiet else 0,
        skipped=tuple(dict.fromkeys(skipped)),
    )


def _workflows_that_count(
    latest: list[Check], counted: set[Check], policy: CheckPolicy, left_out: Collection[Check]
) -> list[Check]:
    """The workflow runs that show more than their jobs do: jobs to come, or a failed start."""
    jobs: dict[int | None, list[Check]] = defaultdict(list)
    for check in latest:
        if check.kind == "run":
            jobs[check.suite_id].append(check)

    def unexplained(flow: Check) -> bool:
        own = jobs[flow.suite_id]
        if flow.finished:
            return flow.state == "failure" and not any(job.state == "failure" for job in own)
        own = [job for job in own if job not in left_out]
        running = [job for job in own if not job.finished]
        return not running and (not own or not counted.isdisjoint(own))

    return [
        check
        for check in latest
        if check.kind == "workflow" and check not in left_out
        if not is_named(check, policy.ignored) and unexplained(check)
    ]
