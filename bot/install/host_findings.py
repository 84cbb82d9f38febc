"""Judges the machine that the bot runs on."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable, Iterator

from bot.install.findings import Finding

OLDEST_GIT = (2, 39)
SHORTEST_TOKEN = 16
NOTICEABLE_SKEW = 5  # seconds; the margin between a push and a command
BREAKING_SKEW = 60  # how far back the App's tokens are dated


def judge_names(given: Iterable[str], known: Collection[str]) -> Iterator[Finding]:
    for name in sorted({name.upper() for name in given} - set(known)):
        if name.startswith("TRUNKLINE_"):
            near = difflib.get_close_matches(name, known, 1, 0.85)
            fix = f"Did you mean {near[0]}?" if near else "Remove it."
            yield Finding("warning", "settings", f"{name} is not a setting, and is ignored.", fix)


def judge_secrecy(path: str, mode: int) -> Iterator[Finding]:
    if mode & 0o007:
        text = f"{path} holds a secret, and is open to every user."
        yield Finding("warning", "secrets", text, f"Run `chmod 600 {path}`.")


def judge_token(token: str) -> Iterator[Finding]:
    if 0 < len(token) < SHORTEST_TOKEN:
        text = "TRUNKLINE_DASHBOARD_TOKEN is short enough to be guessed."
        yield Finding("warning", "secrets", text, "Set it to the output of `openssl rand -hex 24`.")


def judge_git(version: str) -> Finding:
    """Judge the output of `git --version`."""
    found = re.search(r"(\d+)\.(\d+)", version)
    if found and (int(found[1]), int(found[2])) >= OLDEST_GIT:
        return Finding("ok", "git", f"{version}.")
    text = f"{version} is too old." if found else "git cannot be run."
    return Finding("fault", "git", text, "Put git {}.{} or later on the PATH.".format(*OLDEST_GIT))


def judge_clock(ahead: float) -> Finding:
    if abs(ahead) <= NOTICEABLE_SKEW:
        return Finding("ok", "clock", "It agrees with GitHub's.")
    return Finding(
        "fault" if abs(ahead) > BREAKING_SKEW else "warning",
        "clock",
        f"It is {abs(ahead):.0f} seconds {'ahead of' if ahead > 0 else 'behind'} GitHub's. "
        "The App's tokens, and telling whether a push came before a command, depend on it.",
        "Turn on time synchronisation, such as with `timedatectl set-ntp true`.",
    )


def judge_revision(name: str, stored: str | None, newest: str) -> Finding:
    if stored == newest:
        return Finding("ok", "database", f"{name} is up to date.")
    if stored is None or stored < newest:
        step = "upgrade" if stored else "create"
        return Finding("ok", "database", f"{name}: `trunkline serve` will {step} its tables.")
    text = f"{name} is from a newer release of Trunkline."
    return Finding("fault", "database", text, "Upgrade Trunkline, or restore a backup.")
