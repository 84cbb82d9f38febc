"""`trunkline doctor`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.arguments import AnyRepository, Branch, Json

if TYPE_CHECKING:
    from rich.console import RenderableType

    from bot.install.findings import Finding

STYLES = {"ok": "green", "warning": "yellow", "fault": "bold red", "unknown": "yellow"}


def doctor(
    repository: AnyRepository = None,
    branch: Branch = None,
    rehearse: Annotated[
        bool,
        typer.Option(
            "--rehearse", help="Also run CI on one candidate of the unchanged trunk, and remove it."
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Check the set-up, and say how to mend each fault.

    Exits with 1 if there is a fault, and with 3 if a check could not be made.
    """
    import asyncio
    import logging
    import signal

    from bot.cli.terminal import report
    from bot.install.doctor import examine
    from bot.install.findings import exit_code
    from bot.logs import configure_logs

    if rehearse and not repository:
        raise typer.BadParameter("Name the repository to rehearse on.", param_hint="--rehearse")
    if rehearse:
        configure_logs(logging.ERROR)
        for ending in signal.SIGTERM, signal.SIGHUP:  # clean up, as on Ctrl-C
            signal.signal(ending, lambda *_: signal.raise_signal(signal.SIGINT))
        typer.echo("Rehearsing takes as long as a CI run. Ctrl-C ends it, and cleans up.", err=True)
    findings = asyncio.run(examine(repository, branch, rehearsing=rehearse))
    report(findings, _laid_out(findings), as_json=as_json)
    raise typer.Exit(exit_code(findings))


def _laid_out(findings: Sequence[Finding]) -> Iterator[RenderableType]:
    from bot.cli.terminal import Columns, line
    from bot.install.findings import verdict

    for repository, group in groupby(findings, lambda finding: finding.repository):
        rows: list[Sequence[object]] = []
        for finding in group:
            level = line(finding.level.ljust(7), STYLES[finding.level])
            rows.append((level, finding.check.ljust(12), finding.text))
            if finding.fix:
                rows.append(("", "", f"Fix: {finding.fix}"))
        if repository:
            yield line(repository, "bold")
        yield Columns(["", "", "*"], rows)
        yield ""
    yield verdict(findings)
