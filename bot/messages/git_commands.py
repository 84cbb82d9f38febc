"""The git commands with which a person finishes what the bot could not."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from bot.facts import PullRequest
from bot.gate.rebase_revert import Landed
from bot.gate.stacks import ghstack_mode, is_long_lived


def rebase(pr: PullRequest, onto: str) -> str:
    """The commands to rebase a PR. They push a branch, so half a rebase cannot be pushed."""
    if ghstack_mode(pr):
        return restack(pr.url, onto)
    base = head = "origin"
    if pr.from_fork:  # `origin` may be either repository
        repository = pr.url.rpartition("/pull/")[0]
        site = repository.rsplit("/", 2)[0]
        base, head = f"{repository}.git", f"{site}/{pr.head_repository or 'YOUR/FORK'}.git"
    default = pr.default_branch.name
    shared = not pr.from_fork and is_long_lived(pr.head_branch, default, protected=False)
    verb = "merge" if shared else "rebase"
    local, ref = f"{verb}-{pr.number}-{pr.head[:7]}", f"refs/heads/{pr.head_branch}"
    lease = [] if shared else [f"--force-with-lease={ref}:{pr.head}"]
    return _block(
        shlex.join(["git", "fetch", base, f"refs/pull/{pr.number}/head"]),
        f"git switch -c {local} {pr.head}",
        _fetch(onto, base),
        f"git {verb} FETCH_HEAD",
        _resolve(verb),
        shlex.join(["git", "push", *lease, head, f"{local}:{ref}"]),
    )


def restack(url: str, trunk: str) -> str:
    return _block(
        shlex.join(["ghstack", "checkout", url]),
        _fetch(trunk),
        "git rebase FETCH_HEAD",
        _resolve("rebase"),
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
            "# resolve any conflicts, stage the files, then: git commit",
        ]
    what = {
        "commit": landed.after,
        "line": f"{landed.before}..{landed.after}",
        "merge": f"-m 1 {landed.after}",
    }[landed.shape]
    return [f"git {verb} {'-x ' * (verb == 'cherry-pick')}{what}", _resolve(verb)]


def _fetch(branch: str, remote: str = "origin") -> str:
    """A fetch by the full name, so that a branch cannot pass for an option or a tag."""
    return shlex.join(["git", "fetch", remote, f"refs/heads/{branch}"])


def _resolve(verb: str) -> str:
    return f"# resolve any conflicts, stage the files, then: git {verb} --continue"


def _block(*lines: str) -> str:
    text = "\n".join(lines)
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}sh\n{text}\n{fence}"
