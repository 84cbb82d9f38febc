"""A local cache of one remote repository: fetches into it, and guarded pushes out of it."""

import asyncio
import base64
import hashlib
import re
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from pathlib import Path

from bot.git.errors import GitError, LeaseLost, NotFetched, PushRefused, Unauthorized
from bot.git.formats import decode, encode, is_ref, object_id
from bot.git.history import History
from bot.git.model import RefUpdate
from bot.git.process import TIMEOUT, Result, run_git
from bot.git.repository import remember

# Fetched commits are held by refs/fetched/DAY/NAME, so that old ones are easy to let go.
_FETCHED = "refs/fetched"
_DAYS_KEPT = 7
_PUSH_TIMEOUT = 300
BAD_TOKEN = re.compile(r"could not read Username|Authentication failed|returned error: 401")
FORBIDDEN = re.compile(r"returned error: 403")
NO_SUCH_REF = re.compile(r"couldn't find remote ref")
NO_SUCH_COMMIT = re.compile(r"couldn't find remote ref|not our ref|unadvertised object")
OTHER_HASH = re.compile(r"mismatched algorithms: client \w+; server (sha1|sha256)")
RATE_LIMITED = re.compile(r"rate limit", re.IGNORECASE)
# `a/b` cannot be made beside `a`. Servers word this as they do a lock that is held for a moment.
NAME_IN_THE_WAY = re.compile(r"exists; cannot create|directory file conflict|refname conflict")
# Rejections that say nothing about whether the push is allowed.
TRANSIENT_REFUSAL = re.compile(
    r"remote failure|cannot lock ref|failed to (?:lock|update ref|delete)|unpacker error"
    r"|atomic transaction failed|missing necessary objects|internal server error|\(failure\)"
    r"|unable to (?:migrate|create temporary)|timed out",
    re.IGNORECASE,
)


class Mirror(History):
    def __init__(self, path: Path, url: str, token: Callable[[], Awaitable[str]]) -> None:
        super().__init__(path)
        self.url = url
        self.token = token
        self._fetching = asyncio.Lock()

    async def fetch_branch(self, branch: str) -> str | None:
        """Fetch a branch and give its tip, or None if the remote has no such branch."""
        ref = f"refs/heads/{branch}"
        if not is_ref(ref):
            return None
        async with self._fetching:
            result = await self._fetch({ref: hashlib.sha256(encode(ref)).hexdigest()})
            if NO_SUCH_REF.search(result.errors):
                return None
            if result.status:
                raise self.failure("fetch", result)
            try:
                fetched = await asyncio.to_thread((self.path / "FETCH_HEAD").read_bytes)
            except OSError as error:
                raise GitError(f"the mirror was lost during a fetch: {error}") from error
        tip, _, source = decode(fetched).split("\t", 2)
        # For want of the branch, git settles for a tag that is named "refs/heads/BRANCH".
        if not source.startswith(f"branch '{branch}' of "):
            return None
        remember(self.complete, tip, None)
        return tip

    async def ensure(self, *commits: str) -> None:
        """Make sure that the commits are here, with all their history."""
        async with self.in_use():
            wanted = {object_id(sha): sha for sha in commits if sha not in self.complete}
            if not wanted:
                return
            walk = ["rev-list", "--quiet", "--objects", *wanted, "--not", "--all", "--"]
            lacking = (await run_git(self.path, walk)).status
        if lacking:
            async with self._fetching:
                result = await self._fetch(wanted)
            if NO_SUCH_COMMIT.search(result.errors):
                raise NotFetched(f"the remote does not show all of {', '.join(wanted)} yet")
            if result.status:
                raise self.failure("fetch", result)
        for sha in wanted:
            remember(self.complete, sha, None)

    async def push(
        self, branch: str, commit: str | None, *, expected: str | None, url: str | None = None
    ) -> None:
        """Compare and swap. `expected=None` creates the branch; `commit=None` deletes it."""
        await self.push_refs([RefUpdate(f"refs/heads/{branch}", commit, expected)], url=url)

    async def push_refs(self, updates: Iterable[RefUpdate], *, url: str | None = None) -> None:
        """Make all the updates or none. A ref that is already at its goal counts as made."""
        updates = list(updates)
        if not updates:
            return
        if invalid := [update.ref for update in updates if not is_ref(update.ref)]:
            raise PushRefused(f"{invalid[0]!r} is not a name that git allows")
        await self.load(*(update.commit for update in updates if update.commit))
        options = ["--atomic"] if len(updates) > 1 else []
        for update in updates:
            lease = object_id(update.expected) if update.expected else ""
            options.append(f"--force-with-lease={update.ref}:{lease}")
        refspecs = [f"{update.commit or ''}:{update.ref}" for update in updates]
        result = await self._push(options, refspecs, url)
        if not result.status:
            return

        # Servers word a lost race in many ways, so look at where the refs are.
        tips = await self._tips([update.ref for update in updates], url)
        rejected = rejections(result)
        left = [update for update in updates if tips.get(update.ref) != update.commit]
        for update in left:
            stale = "(stale info)" in rejected.get(update.ref, "")
            if stale or tips.get(update.ref) != update.expected:
                raise LeaseLost(f"{update.ref} was not where it was expected")
        if len(left) == len(updates):
            raise self._rejection(result)
        await self.push_refs(left, url=url)

    async def delete_branches(self, branches: Iterable[str]) -> None:
        """Delete branches wherever they point. Absent ones are fine."""
        refs = sorted(filter(is_ref, {f"refs/heads/{branch}" for branch in branches}))
        if refs:
            result = await self._push([], [f":{ref}" for ref in refs], None)
            if result.status and await self._tips(refs, None):
                raise self._rejection(result)

    async def tidy(self) -> None:
        """Let go of what was fetched a week before the latest fetch, and pack the rest."""
        listing = await self.run("for-each-ref", "--format=%(refname)", _FETCHED)
        days = {ref: int(ref.split("/")[2]) for ref in decode(listing.output).split()}
        cutoff = max(days.values(), default=0) - _DAYS_KEPT
        if expired := "".join(f"delete {ref}\n" for ref, day in days.items() if day < cutoff):
            await self.run("update-ref", "--stdin", feed=expired.encode())
        # No ref holds a candidate that has been built, so young objects must stay.
        await self.collect_garbage("--prune=2.days.ago", *([] if expired else ["--auto"]))

    async def _fetch(self, names: dict[str, str]) -> Result:
        """Fetch each source under its local name, taking up the remote's hash function."""
        day = int(time.time() // 86400)
        refspecs = [f"+{source}:{_FETCHED}/{day}/{name}" for source, name in names.items()]
        options = ["--quiet", "--no-tags", "--no-recurse-submodules"]
        arguments = ["fetch", *options, "--", self.url, *refspecs]
        result = await self._call(arguments, TIMEOUT)
        if mismatch := OTHER_HASH.search(result.errors):
            self.discard(mismatch[1])
            result = await self._call(arguments, TIMEOUT)
        elif NO_SUCH_REF.search(result.errors) and not any(map(is_ref, names)):
            # Git took a commit id for a name, so it is the id of another hash function.
            self.discard("sha256" if len(next(iter(names))) == 64 else "sha1")
            result = await self._call(arguments, TIMEOUT)
        if FORBIDDEN.search(result.errors):
            raise Unauthorized(refusal(result))
        return result

    async def _push(self, options: list[str], refspecs: list[str], url: str | None) -> Result:
        """Push. A result with a status means that the remote rejected some ref."""
        arguments = ["push", "--porcelain", *options, "--", url or self.url, *refspecs]
        result = await self._call(arguments, _PUSH_TIMEOUT)
        if result.status and not rejections(result):
            if FORBIDDEN.search(result.errors):
                raise self._rejection(result)
            raise self.failure("push", result)
        return result

    def _rejection(self, result: Result) -> Exception:
        reason = refusal(result)
        if NAME_IN_THE_WAY.search(reason):
            return PushRefused(reason)
        if TRANSIENT_REFUSAL.search(" ".join(rejections(result).values())):
            return self.failure("push", replace(result, errors=f"{result.errors}\n{reason}"))
        return GitError(reason) if RATE_LIMITED.search(reason) else PushRefused(reason)

    async def _tips(self, refs: list[str], url: str | None) -> dict[str, str]:
        result = await self._call(["ls-remote", "--", url or self.url, *refs], _PUSH_TIMEOUT)
        if result.status:
            raise self.failure("ls-remote", result)
        rows = (line.split("\t") for line in decode(result.output).split("\n") if line)
        tips = {ref: sha for sha, ref in rows}
        return {ref: tips[ref] for ref in refs if ref in tips}

    async def _call(self, arguments: list[str], timeout: float) -> Result:
        """Talk to a remote. The token goes by environment, and is struck from the reply."""
        token = await self.token()
        credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        config = {"http.extraHeader": f"Authorization: Basic {credentials}"}
        async with self.in_use():
            result = await run_git(self.path, arguments, config=config, timeout=timeout)
        output, errors = result.output, result.errors
        for secret in filter(None, (credentials, token)):
            errors = errors.replace(secret, "***")
            if result.status:
                output = output.replace(secret.encode(), b"***")
        if result.status and BAD_TOKEN.search(errors):
            raise Unauthorized(f"the remote refused the token for git {arguments[0]}")
        return Result(result.status, output, errors)


def rejections(push: Result) -> dict[str, str]:
    """Git's summary for each ref that `push --porcelain` did not update."""
    rows = (line.split("\t", 2) for line in decode(push.output).split("\n"))
    return {row[1].partition(":")[2]: row[2] for row in rows if row[0] == "!"}


def refusal(push: Result) -> str:
    """Why a push was refused, in the remote's own words."""
    lines = push.errors.split("\n")
    said = [line.removeprefix("remote:").strip() for line in lines if line.startswith("remote:")]
    said += dict.fromkeys(rejections(push).values())
    if FORBIDDEN.search(push.errors):
        said.append("(HTTP 403)")
    return "\n".join(filter(None, said))
