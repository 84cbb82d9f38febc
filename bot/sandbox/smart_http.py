"""Git over HTTP. `git upload-pack` serves fetches. Pushes are unpacked by git and judged here."""

import asyncio
import re
from collections.abc import Iterator

from bot.sandbox import pushes
from bot.sandbox.errors import ApiError
from bot.sandbox.git.objects import ZERO, git_env
from bot.sandbox.model import HEADS, Actor, Move, Repo
from bot.sandbox.world import World

FLUSH = b"0000"
COMMAND = re.compile(r"([0-9a-f]{40}) ([0-9a-f]{40}) ([^\0\n]+)")
PUSH_CAPABILITIES = (
    "report-status delete-refs side-band-64k quiet atomic ofs-delta object-format=sha1"
)
# Old tools left these flaws in histories that GitHub hosts.
OLD_FLAWS = "zeroPaddedFilemode badFilemode badTimezone missingSpaceBeforeDate missingTaggerEntry"
STRICT = "--strict=" + ",".join(f"{flaw}=ignore" for flaw in OLD_FLAWS.split())
VERSION_2 = "version 2", "ls-refs=unborn", "fetch=shallow filter", "object-format=sha1"


def _packets(*lines: str) -> bytes:
    return b"".join(_packet(f"{line}\n".encode()) for line in lines) + FLUSH


def _packet(data: bytes) -> bytes:
    return b"%04x%s" % (len(data) + 4, data)


def _band(number: int, data: bytes) -> bytes:
    chunks = (data[at : at + 60_000] for at in range(0, len(data), 60_000))
    return b"".join(_packet(bytes([number]) + chunk) for chunk in chunks)


def _ref_lines(repo: Repo) -> Iterator[str]:
    return (f"{sha} {ref}" for ref, sha in sorted(repo.refs.items()))


async def upload_pack(repo: Repo, protocol: str, request: bytes, *options: str) -> bytes:
    # Refs live in memory, and are written out only for git to read.
    texts = {
        "packed-refs": "".join(line + "\n" for line in _ref_lines(repo)),
        "HEAD": f"ref: {HEADS}{repo.default_branch}\n",
    }
    for name, text in texts.items():
        path = repo.folder / name
        if not path.exists() or path.read_bytes() != text.encode():
            (repo.folder / "next").write_bytes(text.encode())
            (repo.folder / "next").replace(path)
    env = git_env(GIT_PROTOCOL=protocol, GIT_OBJECT_DIRECTORY=str(repo.git.folder / "objects"))
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        "git",
        "upload-pack",
        "--stateless-rpc",
        *options,
        str(repo.folder),
        stdin=pipe,
        stdout=pipe,
        stderr=asyncio.subprocess.DEVNULL,
        env=env,
    )
    return (await process.communicate(request))[0]


async def advertise(repo: Repo, service: str, protocol: str) -> bytes:
    banner = _packets(f"# service={service}")
    if service == "git-receive-pack":
        first, *rest = list(_ref_lines(repo)) or [f"{ZERO} capabilities^{{}}"]
        return banner + _packets(f"{first}\0{PUSH_CAPABILITIES}", *rest)
    if "version=2" in protocol:
        return banner + _packets(*VERSION_2)
    return banner + await upload_pack(repo, protocol, b"", "--advertise-refs")


class Push:
    def __init__(self, repo: Repo, request: bytes) -> None:
        lines, at = [], 0
        while (size := request[at : at + 4]) != FLUSH:
            if not re.fullmatch(rb"[0-9a-f]{4}", size):
                raise ApiError(400, "Malformed push")
            lines.append(request[at + 4 : at + int(size, 16)].decode(errors="replace"))
            at += int(size, 16)
        commands = filter(None, map(COMMAND.match, lines))
        self.repo = repo
        self.moves = [Move(repo, each[3], each[1], each[2]) for each in commands]
        self.wants = {word for line in lines for word in line.partition("\0")[2].split()}
        self.pack = request[at + 4 :]

    def receive(self, world: World, actor: Actor) -> bytes:
        if not self.moves:  # git probes with an empty request before it sends a large one
            return b""
        has_objects = int.from_bytes(self.pack[8:12]) > 0
        unpack = "unpack-objects", "-q", STRICT
        if has_objects and self.repo.git.git(*unpack, stdin=self.pack).returncode:
            refused = {move.ref: pushes.PushRefused("unpacker error") for move in self.moves}
            return self._report("unpack-objects abnormal exit", refused)
        refused = {}
        atomic = "atomic" in self.wants
        for move in self.moves:
            try:
                pushes.check(world, actor, move)
            except pushes.PushRefused as refusal:
                refused[move.ref] = refusal
            else:
                if not atomic:
                    pushes.apply(world, actor.account, move)
        for move in self.moves if atomic else ():
            if refused:
                refused.setdefault(move.ref, pushes.PushRefused("atomic transaction failed"))
            else:
                pushes.apply(world, actor.account, move)
        return self._report("ok", refused)

    def _report(self, unpacked: str, refused: dict[str, pushes.PushRefused]) -> bytes:
        refs = (move.ref for move in self.moves)
        verdicts = (
            f"ng {ref} {refused[ref].reason}" if ref in refused else f"ok {ref}" for ref in refs
        )
        report = _packets(f"unpack {unpacked}", *verdicts)
        if "side-band-64k" not in self.wants:
            return report
        details = "".join(f"error: {each.detail}\n" for each in refused.values() if each.detail)
        return _band(2, details.encode()) + _band(1, report) + FLUSH
