"""Stacks made by the real `ghstack` client, which can reach nothing but the sandbox."""

import asyncio
import os
import socket
import ssl
import sys
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from bot.sandbox.server import Server
from tests.harness import PUSHED, failure, progress, required_checks, reviews

long = pytest.mark.long


def write_certificate(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=sandbox")
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    day = timedelta(days=1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = draft.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    secret = key.private_bytes(pem, form, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + secret)


class Author:
    """The maintainer's clone, under a home folder of its own."""

    def __init__(self, repo, home):
        self.repo, self.folder = repo, home / "app"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "SSL_CERT_FILE": str(home / "sandbox.pem"),
            "GIT_SSL_CAINFO": str(home / "sandbox.pem"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
        }

    async def run(self, *command):
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=self.folder,
            env=self.env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        said = (await process.communicate())[0].decode()
        assert process.returncode == 0, said

    async def commit(self, name, text, *options):
        (self.folder / name).write_text(text)
        await self.run("git", "add", name)
        await self.run("git", "commit", *(options or ("-m", f"Write {text} to {name}")))

    async def submit(self, mode):
        """The open PRs, bottom first, with their checks passed."""
        await self.run(sys.executable, "-m", "ghstack", mode)
        pulls = [pull for pull in self.repo.repo.open_pulls if pull.branch.startswith("gh/")]
        for pull in pulls:
            self.repo.check(pull.head)
        return [self.repo.pr(pull.number) for pull in pulls]

    async def stack(self, mode, *changes):
        for name, text in changes:
            await self.commit(name, text)
        return await self.submit(mode)


@pytest.fixture
async def author(team, github, tmp_path):
    """ghstack speaks only HTTPS, so the sandbox gets a second port for it."""
    (home := tmp_path / "home").mkdir()
    write_certificate(home / "sandbox.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(home / "sandbox.pem")
    runner = web.ServerRunner(web.Server(Server(github.world).handle, access_log=None))
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener, ssl_context=tls).start()

    host, token = f"127.0.0.1:{listener.getsockname()[1]}", github.tokens["maintainer"]
    (home / ".ghstackrc").write_text(
        f"[ghstack]\ngithub_url = {host}\ngithub_oauth = {token}\ngithub_username = maintainer\n"
    )
    (home / ".gitconfig").write_text("[user]\nname = Maintainer\nemail = maintainer@example.com\n")
    author = Author(team.repo, home)
    author.folder.mkdir()
    remote = f"https://maintainer:{token}@{host}/demo/app.git"
    try:
        await author.run("git", "clone", "--template=", remote, ".")
        yield author
    finally:
        await runner.cleanup()


async def test_a_classic_stack_lands(team, repo, author):
    low, high = await author.stack("--no-direct", ("a.py", "1"), ("a.py", "2"))
    await team.merge(high)
    await team.run_ci()

    assert repo.files()["a.py"] == "2"
    assert [commit.subject for commit in repo.log()[:2]] == [
        f"Write 2 to a.py (#{high.number})",
        f"Write 1 to a.py (#{low.number})",
    ]
    assert (low.state, high.state) == ("closed", "closed")
    assert team.trunk_was_tested()


@long
@pytest.mark.parametrize(
    ("mode", "protected"), [("--no-direct", False), ("--direct", False), ("--direct", True)]
)
async def test_a_stack_lands_in_parts(team, repo, author, mode, protected):
    prs = await author.stack(mode, ("a.py", "1"), ("b.py", "1"), ("c.py", "1"))
    team.move_trunk()
    if protected:
        repo.ruleset(reviews(), required_checks("test"))
    for pr in prs:
        pr.review()
    top = prs[2].head, prs[2].pull.base
    await team.merge(prs[1])
    await team.run_ci()
    assert repo.files().keys() & {"a.py", "b.py", "c.py"} == {"a.py", "b.py"}
    assert (prs[2].head, prs[2].pull.base) == top

    await team.merge(prs[2])
    await team.run_ci()
    assert "c.py" in repo.files()
    assert {pr.state for pr in prs} == {"merged" if protected else "closed"}
    assert not any("poisoned" in commit.message for commit in repo.log())
    assert team.trunk_was_tested()


@long
@pytest.mark.parametrize("mode", ["--no-direct", "--direct"])
async def test_an_update_stops_the_merge_and_the_new_version_lands(team, repo, author, mode):
    _, high = await author.stack(mode, ("a.py", "1"), ("b.py", "1"))
    team.move_trunk()
    await team.merge(high)
    await author.commit("b.py", "2", "--amend", "--no-edit")
    await author.run("git", "pull", "--rebase")
    team.clock.now += 6
    await author.submit(mode)
    await team.run_ci()
    assert PUSHED in failure(high)
    assert "a.py" not in repo.files()

    await team.merge(high)
    await team.run_ci()
    assert repo.files()["b.py"] == "2"
    assert team.trunk_was_tested()


@long
async def test_a_direct_rework_lands_with_no_bypass_in_the_way_advised(team, repo, author):
    repo.ruleset(required_checks("test"))
    low, high = await author.stack("--direct", ("a.py", "1"), ("a.py", "2"))
    await team.merge(high)
    assert "Land the PRs below it first" in failure(high)

    await team.merge(low)
    await team.run_ci()
    await author.run("git", "pull", "--rebase")
    await author.submit("--direct")
    await team.merge(high)
    await team.run_ci()
    assert "Landed" in progress(high)
    assert repo.files()["a.py"] == "2"
