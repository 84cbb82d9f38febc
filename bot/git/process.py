"""Runs one git process, cut off from the machine's own git settings."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.git.errors import GitError
from bot.git.formats import encode

TIMEOUT = 1800  # Seconds; enough for the first fetch of a large repository.
_GRACE = 2  # Seconds for a stopped git to remove its lock files.

_INHERITED = {"PATH", "TMPDIR", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}
# Git hears of certificates only under its own names. The first that is set wins.
_CERTIFICATES = {
    "GIT_SSL_CAINFO": ("GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"),
    "GIT_SSL_CAPATH": ("GIT_SSL_CAPATH", "SSL_CERT_DIR"),
    "GIT_PROXY_SSL_CAINFO": ("GIT_PROXY_SSL_CAINFO",),
}
_FIXED = {
    "HOME": os.devnull,
    "LC_ALL": "C",
    "GIT_ALLOW_PROTOCOL": "https:http:file",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
}
_CONFIG = {
    "core.hooksPath": os.devnull,
    "gc.autoDetach": "false",
    "gc.cruftPacks": "true",
    "maintenance.auto": "false",
    "http.followRedirects": "false",  # Git would send the token on to the new address.
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "60",
}


@dataclass(frozen=True)
class Result:
    status: int
    output: bytes
    errors: str


async def run_git(
    folder: Path,
    arguments: Sequence[str],
    *,
    feed: bytes = b"",
    config: Mapping[str, str] | None = None,
    max_bytes: int | None = None,
    timeout: float = TIMEOUT,
) -> Result:
    """Run git on a bare repository, and stop it after `max_bytes` of output."""
    try:
        process = await asyncio.create_subprocess_exec(
            "git",
            *map(encode, arguments),
            stdin=asyncio.subprocess.PIPE if feed else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env=_environment(folder, config or {}),
            start_new_session=True,
        )
    except OSError as error:
        raise GitError(f"git could not be started: {error}") from error
    try:
        async with asyncio.timeout(timeout):
            if max_bytes is not None:
                assert process.stdout
                try:
                    return Result(0, await process.stdout.readexactly(max_bytes), "")
                except asyncio.IncompleteReadError as short:
                    _, errors = await process.communicate()
                    output = short.partial
            else:
                output, errors = await process.communicate(feed or None)
            return Result(await process.wait(), output, errors.decode(errors="replace"))
    except TimeoutError:
        raise GitError(f"git {arguments[0]} took more than {timeout:g} seconds") from None
    finally:
        await _stop(process)


async def _stop(process: asyncio.subprocess.Process) -> None:
    """End the whole process group, since git leaves transfers to its children."""
    for how in (signal.SIGTERM, signal.SIGKILL):
        if process.returncode is not None:
            return
        with suppress(ProcessLookupError):
            os.killpg(process.pid, how)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.communicate(), _GRACE)


def _environment(folder: Path, config: Mapping[str, str]) -> dict[str, str]:
    variables = {name: os.environ[name] for name in os.environ if name.upper() in _INHERITED}
    for name, sources in _CERTIFICATES.items():
        if value := next(filter(None, map(os.environ.get, sources)), None):
            variables[name] = value
    settings = {**_CONFIG, **config}
    for index, (key, value) in enumerate(settings.items()):
        variables[f"GIT_CONFIG_KEY_{index}"] = key
        variables[f"GIT_CONFIG_VALUE_{index}"] = value
    return {**variables, **_FIXED, "GIT_DIR": str(folder), "GIT_CONFIG_COUNT": str(len(settings))}
