"""The sandbox as a process of its own."""

import asyncio
import json
import shlex
import signal
from collections.abc import Callable, Mapping
from pathlib import Path

from bot.sandbox.ci.jobs import Job
from bot.sandbox.site import LOOPBACK, Sandbox, free_port

CI_FILES = {
    ".github/trunkline.yml": "checks:\n  required: [test]\n",
    ".github/workflows/ci.yml": (
        "name: CI\non: [push, pull_request]\njobs:\n  test:\n    runs-on: ubuntu-latest\n"
        "    steps:\n      - uses: actions/checkout@v4\n"
    ),
}
GUIDE = """\
The sandbox is at {url}. Its tokens and settings are in {facts}.

Start the bot in a second terminal, and wait until it logs "listening":

    . {bot} && trunkline serve

In a third, use git and gh as the maintainer. They reach only the sandbox from there on.

    . {maintainer}
    gh repo clone {repo} && cd app
    git switch -c hello && echo hello > hello.txt && git add . && git commit -m "Say hello"
    git push -u origin hello && gh pr create --fill
    (. {reviewer} && gh pr review --approve)
    gh pr comment --body "@{handle} merge"
    gh pr view --comments
"""
NO_CI = (
    "\nNo CI runs here, so a merge waits for checks. With --ci, each commit gets a passing one.\n"
)


async def serve(folder: Path, announce: Callable[[str], None], *, ci: bool = False) -> None:
    stop = asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Sandbox(folder) as github:
        if ci:
            github.ci.enable(_succeed)
            github.people.commit("main", CI_FILES, by="admin", message="Add CI")
        port = free_port()
        repo, handle, bot_env = (
            github.people.repo.full_name,
            github.world.app.slug,
            github.bot_env(port),
        )
        envs = {"bot": bot_env, **await github.client_envs()}
        scripts = {
            name: _write(github.folder / f"{name}.env", _exports(envs[name])) for name in envs
        }
        facts = {
            "api_url": github.api_url,
            "web_url": github.web_url,
            "repo": repo,
            "handle": handle,
            "tokens": github.tokens,
            "bot_url": f"http://{LOOPBACK}:{port}",
            "bot_env": bot_env,
        }
        final = _write(folder / "sandbox.json", json.dumps(facts, indent=2) + "\n")
        paths = {name: shlex.quote(str(path)) for name, path in scripts.items()}
        guide = GUIDE.format(url=github.web_url, facts=final, repo=repo, handle=handle, **paths)
        announce(guide if ci else guide + NO_CI)
        await stop.wait()
        for path in final, *scripts.values():
            path.unlink(missing_ok=True)


async def _succeed(_: Job) -> tuple[str, str]:
    return "success", ""


def _exports(env: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())


def _write(path: Path, text: str) -> Path:
    """For its owner alone, and all at once."""
    draft = path.with_name(path.name + ".new")
    draft.touch(0o600)
    draft.write_text(text)
    return draft.replace(path)
