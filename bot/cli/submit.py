"""Checks an operator's request against what is stored, records it, and says what will follow."""

from __future__ import annotations

import asyncio
import getpass
import os
import time
from collections.abc import Awaitable, Callable

import typer

from bot.cli import layout, terminal
from bot.cli.arguments import read_end
from bot.cli.connection import Store, consult
from bot.cli.read_commands import STILL_WAITING
from bot.commands.model import Cancel, Merge
from bot.errors import UserError
from bot.messages.text import moment
from bot.store import reports, timeline
from bot.store.operator import Operator
from bot.store.queue_tables import Queue
from bot.store.views import RepositoryView

POLL_SECONDS = 0.1


def give(repository: str, order: Callable[[Store], Awaitable[list[str]]], as_json: bool) -> None:
    """Submit a request and print the answer; with `--json`, as `queue --json` would."""

    async def run(store: Store) -> None:
        said = await order(store)
        repo = await _standing(store)
        terminal.report(repo, [*said, *layout.faults(repo, store.now)], as_json=as_json)

    consult(repository, run)


async def merge(store: Store, number: int, command: Merge, login: str, wait: int) -> list[str]:
    from bot.cli.remote import find_user

    repo, operator = await store.repo(), _operator(store)
    user = await find_user(store.settings, repo, login)
    name = f"{repo.full_name}#{number}"
    request_id = await operator.command(number, command, user)
    asked = f"Asked to merge {name} as {user.login}. To follow it: trunkline show {name}"
    if not wait:
        return [asked]
    outcome = await _outcome(operator, request_id, wait)
    if outcome is None:
        silence = "No verdict yet; the command stays stored. Is `trunkline serve` running?"
        typer.echo(terminal.printable(f"{asked}\n{silence}"), err=True)
        raise typer.Exit(STILL_WAITING)
    view = await timeline.pull(store.db, store.scope, number, store.now)
    if outcome != "accepted":
        why = [event.detail for event in view.events if event.action == f"merge {outcome}"]
        causes = terminal.plain("".join(why[-1:]), urls=True)
        raise UserError(f"The merge of {name} was {outcome}.\n{causes}".strip())
    return [f"Accepted {name} as {user.login}.", f"{view.state}: {terminal.plain(view.reason)}"]


async def _outcome(operator: Operator, request_id: int, wait: int) -> str | None:
    deadline = time.monotonic() + wait
    while not (outcome := await operator.outcome(request_id)) and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
    return outcome


async def cancel(store: Store, number: int) -> list[str]:
    view = await timeline.pull(store.db, store.scope, number, store.now)
    name = f"{view.repository.name}#{number}"
    if view.state == "landed":
        raise UserError(f"{name} has landed already.")
    await _operator(store).command(number, Cancel())
    if view.waiting:
        return [f"Cancelling {name}."]
    return [f"{name} is not queued. The cancel is stored, in case a merge command is on its way."]


async def prioritise(store: Store, number: int, level: int) -> list[str]:
    view = await timeline.pull(store.db, store.scope, number, store.now)
    name = f"{view.repository.name}#{number}"
    if view.entry is None or view.entry.ended_at or view.state == "cancelling":
        raise UserError(f"Only a queued PR has a priority, and {name} is {view.state}.")
    await _operator(store).command(number, Merge(priority=level, sha=view.entry.head))
    return [f"Giving {name} priority {level}."]


async def pause(store: Store, branch: str | None, reason: str, until: str | None) -> list[str]:
    end = None if until is None else read_end(until, store.now)
    repo = await store.repo()
    await _operator(store).pause(branch, reason, end)
    said = [f"Paused {_where(repo.full_name, branch)}{f' until {moment(end)}' if end else ''}."]
    if (
        branch
        and branch != repo.default_branch
        and not await store.db.get(Queue, (repo.id, branch))
    ):
        said.append(f"Nothing was ever queued for {branch}, so check its spelling.")
    return said


async def resume(store: Store, branch: str | None) -> list[str]:
    lifted = await _operator(store).resume(branch)
    repo = await _standing(store)
    where = _where(repo.name, branch)
    others = [
        f"{layout.pause(other)} (to lift it: trunkline resume {repo.name}"
        f"{f' --branch {other.branch}' if other.branch else ''})"
        for other in repo.pauses
    ]
    if others and not lifted:
        raise UserError("\n".join([f"There is no pause of just {where}.", *others]))
    return [f"Lifted the pause of {where}." if lifted else f"{where} is not paused.", *others]


async def _standing(store: Store) -> RepositoryView:
    (repo,) = await reports.repositories(store.db, store.scope, store.now)
    return repo


def _where(repository: str, branch: str | None) -> str:
    return f"{branch} in {repository}" if branch else repository


def _operator(store: Store) -> Operator:
    assert store.scope.repo_id is not None
    return Operator(store.db, store.scope.repo_id, _system_user(), store.now)


def _system_user() -> str:
    """The operator's login: under `sudo -u trunkline`, the person and not the service."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
