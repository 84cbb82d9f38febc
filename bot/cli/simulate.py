"""`trunkline simulate`: what more slots or larger batches would buy."""

import re
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.arguments import Branch, Json, read_repository

DAYS, SETTINGS = "The days to simulate", "The settings to compare"
MAX_SLOTS = 64


def _read_counts(text: str | None, option: str, maximum: int) -> list[int]:
    words = re.findall(r"[^\s,]+", text or "")
    valid = all(re.fullmatch(r"[0-9]{1,6}", word) and 1 <= int(word) <= maximum for word in words)
    if text is not None and not (words and valid):
        message = f"{text!r} is not a list of numbers from 1 to {maximum}, such as 2,4,8."
        raise typer.BadParameter(message, param_hint=option)
    return sorted({int(word) for word in words})


def _read_share(text: str) -> float:
    if found := re.fullmatch(r"\s*([0-9]*\.?[0-9]+)\s*(%?)\s*", text):
        share = float(found[1]) / (100 if found[2] else 1)
        if share <= 0.5:
            return share
    raise typer.BadParameter(f"{text!r} is not a share up to a half, such as 5% or 0.05.")


def _day_option(help: str, default: str, **more: object) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        help=help,
        show_default=default,
        rich_help_panel=DAYS,
        **more,  # type: ignore[call-overload]
    )
    return option


def simulate(
    trace: Annotated[
        Path | None,
        typer.Argument(metavar="[TRACE.json]", help="Play these days instead of made-up ones."),
    ] = None,
    repository: Annotated[
        str | None,
        typer.Option(
            "--from",
            parser=read_repository,
            metavar="OWNER/REPO",
            help="Take the defaults below from what this repository's queue has measured.",
            rich_help_panel=DAYS,
        ),
    ] = None,
    branch: Branch = None,
    prs_per_day: Annotated[
        int | None, _day_option("Merge commands a day.", "100", min=1, max=5000)
    ] = None,
    ci_minutes: Annotated[
        float | None, _day_option("The length of a green run.", "30", min=0.01, max=1440)
    ] = None,
    flaky: Annotated[
        float | None,
        _day_option("Runs that fail for no PR's fault.", "5%", parser=_read_share, metavar="SHARE"),
    ] = None,
    broken: Annotated[
        float | None,
        _day_option("PRs that fail on the trunk.", "5%", parser=_read_share, metavar="SHARE"),
    ] = None,
    jobs: Annotated[int | None, _day_option("Jobs in a run.", "12", min=1, max=1000)] = None,
    days: Annotated[
        int | None, _day_option("How many days.", "enough for 400 PRs", min=1, max=1000)
    ] = None,
    seed: Annotated[int | None, _day_option("Another number gives other days.", "1")] = None,
    slots: Annotated[
        str | None,
        typer.Option(
            metavar="N,N,...",
            help="Values of queue.slots.",
            show_default="2,4,8, or the trace's",
            rich_help_panel=SETTINGS,
        ),
    ] = None,
    batch: Annotated[
        str | None,
        typer.Option(
            metavar="N,N,...",
            help="Values of queue.batch.",
            show_default="no limit",
            rich_help_panel=SETTINGS,
        ),
    ] = None,
    log: Annotated[
        Path | None,
        typer.Option(metavar="LOG.jsonl", help="Write each decision here. For one setting only."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Play working days against the planner, to see what more slots or larger batches buy."""
    from bot.cli import simulate_days, simulate_report

    slot_counts = _read_counts(slots, "--slots", MAX_SLOTS)
    batches = _read_counts(batch, "--batch", 1000)
    facts = {
        "prs_per_day": prs_per_day,
        "ci_minutes": ci_minutes,
        "flaky": flaky,
        "broken": broken,
        "jobs": jobs,
    }
    given = {name: value for name, value in facts.items() if value is not None}
    if branch and not repository:
        raise typer.BadParameter("It needs --from.", param_hint="--branch")
    if trace is None:
        workload = simulate_days.workload(repository, branch, given)
        played = simulate_days.generate(workload, days, 1 if seed is None else seed)
        slot_counts = slot_counts or [2, 4, 8]
    elif given or repository or days or seed is not None:
        raise typer.BadParameter("A trace fixes the days, so leave out the options about them.")
    else:
        workload, played = None, simulate_days.read(trace)
        if log and log.exists() and log.samefile(trace):
            raise typer.BadParameter("It would overwrite the trace.", param_hint="--log")
        slot_counts = slot_counts or [played.slots]
    simulate_report.compare(played, workload, slot_counts, batches, log, as_json=as_json)
