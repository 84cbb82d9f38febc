"""Lays reports out for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from bot.cli.terminal import Columns, line, plain
from bot.messages.text import duration, listed, moment
from bot.store import views
from bot.store.stats import Spread, Stats

Parts = Iterator[RenderableType]
COLOURS = {
    **dict.fromkeys(["landed", "passed"], "green"),
    **dict.fromkeys(["failed", "refused", "set aside"], "red"),
    **dict.fromkeys(["testing", "running"], "cyan"),
    **dict.fromkeys(["checking", "pending", "cancelling"], "yellow"),
}
MAX_NOTICES = 10  # of one kind


def queues(repositories: Sequence[views.RepositoryView], now: float) -> Parts:
    busy = [repo for repo in repositories if not repo.idle or len(repositories) == 1]
    for repo in busy:
        yield line(repo.name, "bold")
        yield from _notices(repo, now)
        for queue in repo.queues:
            yield from _queue(queue, now)
        if not repo.queues:
            yield "Nothing is queued."
        if len(repositories) > 1:
            yield ""
    if idle := len(repositories) - len(busy):
        count = f"{idle} {'other ' if busy else ''}{'repository' if idle == 1 else 'repositories'}"
        yield f"Nothing is queued in {count}."
    if not repositories:
        yield "The bot knows no repository yet. Install the App on one, and run `trunkline serve`."


def _queue(queue: views.QueueView, now: float) -> Parts:
    yield line(f"Queue for {queue.branch}", "underline")
    if queue.hold:
        yield line(f"Held: {plain(queue.hold)}", "yellow")
    rows = [
        (
            f"{entry.place or '-'}{f' (p{entry.priority})' if entry.priority else ''}",
            f"#{entry.number}",
            _state(entry.state),
            entry.commander,
            _span(now - entry.commanded_at),
            _span(entry.eta - now) if entry.eta and entry.eta > now else "-",
            entry.title,
            plain(entry.reason) if entry.state == "checking" else "",
        )
        for entry in queue.entries
    ]
    if rows:
        waits = "WAITS FOR*" if any(row[-1] for row in rows) else ""
        yield Columns(["PLACE", "PR", "STATE", "BY", "AGE", "ETA", "TITLE*", waits], rows)
    if queue.runs:
        yield ""
        yield _runs(queue.runs, now)


def pull(view: views.PullView, now: float) -> Parts:
    entry = view.entry
    yield line(f"{view.repository.name}#{view.number} {entry.title if entry else ''}", "bold")
    yield Text.assemble(_state(view.state), ": ", plain(view.reason, urls=True))
    if view.hold and view.hold != view.reason:
        yield line(f"Held: {plain(view.hold)}", "yellow")
    if view.state != "landed":
        yield from _notices(view.repository, now)
    if entry and entry.state == view.state:
        facts = [f"{entry.commander} asked to merge {entry.head[:7]} into {entry.branch}"]
        facts += [f"place {entry.place}"] if entry.place else []
        facts += [f"priority {entry.priority}"] if entry.priority else []
        facts += [f"ETA {duration(entry.eta - now)}"] if entry.eta and entry.eta > now else []
        yield "; ".join(facts) + "."
    if view.runs:
        yield ""
        yield _runs(view.runs, now)
    if view.events:
        yield ""
        yield Columns(["WHEN", "WHO*", "WHAT*", "COMMIT", "DETAIL*"], map(_event, view.events))


def pause(view: views.PauseView) -> str:
    end = f" until {moment(view.until)}" if view.until else ""
    return f"Paused by {view.by} ({view.branch or 'every branch'}){end}: {view.reason}"


def faults(repo: views.RepositoryView, now: float) -> Parts:
    if repo.trouble:
        yield line(f"Trouble: {repo.trouble}", "red")
    if repo.unattended_since:
        waited = duration(now - repo.unattended_since)
        yield line(f"Work has been due for {waited}. Is `trunkline serve` running?", "red")


def _notices(repo: views.RepositoryView, now: float) -> Parts:
    yield from faults(repo, now)
    yield from (line(pause(each), "yellow") for each in repo.pauses)
    pending = [f"{request.verb} of #{request.number} by {request.by}" for request in repo.pending]
    if pending:
        yield line(f"Not acted on yet: {listed(pending, MAX_NOTICES)}", "yellow")
    set_aside = [
        f"{item.what} on #{item.number}" if item.number else f"{item.what} ({item.why})"
        for item in repo.set_aside
    ]
    if set_aside:
        yield line(f"Set aside in the last day: {listed(set_aside, MAX_NOTICES)}", "red")


def _runs(runs: Sequence[views.RunView], now: float) -> RenderableType:
    rows = (
        (
            run.commit[:7],
            _state(run.state),
            _span((run.ended_at or now) - run.started_at),
            listed(f"#{number}" for number in run.numbers) or "the trunk alone",
            f"{listed(run.failed)} failed" if run.failed else f"{run.passed} passed",
        )
        for run in runs
    )
    return Columns(["RUN", "STATE", "TIME", "HOLDS*", "JOBS*"], rows)


def history(entries: Sequence[views.EntryView]) -> Parts:
    rows = (
        (
            _when(entry.ended_at or 0),
            f"{entry.repository}#{entry.number}",
            _state(entry.state),
            _span((entry.ended_at or 0) - entry.commanded_at),
            entry.title,
            f"{entry.landed_as[:7]} on {entry.branch}" if entry.landed_as else plain(entry.reason),
        )
        for entry in entries
    )
    headings = ["WHEN", "PR*", "OUTCOME", "TOOK", "TITLE*", "DETAIL*"]
    yield Columns(headings, rows) if entries else "No merge has ended yet."


def audit(events: Sequence[views.AuditView]) -> Parts:
    rows = (
        (f"{event.repository}{f'#{event.number}' if event.number else ''}", *_event(event))
        for event in events
    )
    headings = ["WHERE*", "WHEN", "WHO*", "WHAT*", "COMMIT", "DETAIL*"]
    yield Columns(headings, rows) if events else "Nothing has been audited yet."


def stats(found: Stats) -> Parts:
    yield line(f"Since {moment(found.since)}", "bold")
    rows = [
        ("Outcomes", f"{found.landed} landed, {found.failed} failed, {found.cancelled} cancelled"),
        ("Throughput", f"{found.landed_per_day:.1f} a day"),
        ("Command to landing", _spread(found.wait)),
        ("Green to landing", _spread(found.queue_wait)),
    ]
    if found.ci_seconds_per_landed is not None:
        spent = f"{found.runs_per_landed:.2f} runs, {duration(found.ci_seconds_per_landed)}"
        rows.append(("CI per landed PR", spent))
    yield Columns(["", ""], rows)
    if found.flaky:
        yield ""
        flaky = ((job.job, job.repository, job.flakes, job.runs) for job in found.flaky)
        yield Columns(["FLAKY JOB*", "REPOSITORY", "FLAKES", "RUNS"], flaky)


def _event(event: views.AuditView) -> tuple[str, ...]:
    return _when(event.at), event.actor, event.action, (event.commit or "")[:7], plain(event.detail)


def _spread(waits: Spread | None) -> str:
    if waits is None:
        return "-"
    return (
        f"median {duration(waits.median)}, 90% within {duration(waits.p90)}, "
        f"longest {duration(waits.longest)}"
    )


def _state(state: str) -> Text:
    return line(state, COLOURS.get(state, ""))


def _when(at: float) -> str:
    return moment(at).replace(" UTC", "Z")


def _span(seconds: float) -> str:
    count, unit = duration(seconds).split()
    return count + unit[0]
