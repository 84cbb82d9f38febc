"""The git commands with which a person finishes what the bot could not."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from bot.gate.fixups import Landed


def rebase(number: int, remote: str, onto: str) -> str:
    return _block(
        f"gh pr checkout {number}",
        shlex.join(["git", "fetch", remote, f"refs/heads/{onto}"]),
        "git rebase FETCH_HEAD",
        _resolve("rebase"),
        "git push --force-with-lease",
    )


def restack(url: str, trunk: str) -> str:
    return _block(
        shlex.join(["ghstack", "checkout", url]),
        _fetch(trunk),
        "git rebase FETCH_HEAD",
        "ghstack submit",
    )


def revert(landings: Sequence[Landed]) -> str:
    branch = f"revert-{landings[-1].number}"
    return _block(
        _fetch(landings[0].branch),
        f"git switch -c {branch} FETCH_HEAD",
        *(line for landed in landings for line in _replay(landed, "revert")),
        f"git push origin {branch}",
    )


def pick(landed: Landed, onto: str) -> str:
    branch = f"pick-{landed.number}-onto-{onto}"
    return _block(
        *dict.fromkeys([_fetch(landed.branch), _fetch(onto)]),
        shlex.join(["git", "switch", "-c", branch, "FETCH_HEAD"]),
        *_replay(landed, "cherry-pick"),
        shlex.join(["git", "push", "origin", branch]),
    )


def _replay(landed: Landed, verb: str) -> list[str]:
    if landed.shape == "tangle":
        ends = f"{landed.before} {landed.after}"
        return [
            f"git diff --binary {'-R ' * (verb == 'revert')}{ends} | git apply --3way",
            "# resolve the conflicts, `git add` the files, then: git commit",
        ]
    what = {
        "commit": landed.after,
        "line": f"{landed.before}..{landed.after}",
        "merge": f"-m 1 {landed.after}",
    }[landed.shape]
    return [f"git {verb} {'-x ' * (verb == 'cherry-pick')}{what}", _resolve(verb)]


def _fetch(branch: str) -> str:
    """The full name, so that a branch cannot pass for an option or a tag."""
    return shlex.join(["git", "fetch", "origin", f"refs/heads/{branch}"])


def _resolve(verb: str) -> str:
    return f"# resolve the conflicts, `git add` the files, then: git {verb} --continue"


def _block(*lines: str) -> str:
    text = "\n".join(lines)
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}sh\n{text}\n{fence}"
