"""The contract holds on the sandbox, and notices when the sandbox answers otherwise."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from bot.errors import UserError
from bot.sandbox import ApiError, guards, merging, model, pushes
from bot.sandbox.routes import rulesets
from bot.settings import Settings
from tests.contract.runner import TESTS, run

long = pytest.mark.long


async def succeed(job):
    return "success", ""


@pytest.fixture
def contract(github, clock, internal_errors):
    env = {key.removeprefix("TRUNKLINE_").lower(): it for key, it in github.bot_env(0).items()}
    github.webhooks.url = None
    github.ci.enable(succeed)

    async def pause(seconds):
        clock.now += seconds
        await github.drained()

    async def outcomes(name="demo/app", by="admin", **options):
        timing = {"clock": clock, "pause": pause}
        results = await run(Settings(**env), name, github.tokens[by], **timing, **options)
        assert (results[-1].name, results.pop().outcome) == ("clean_up", "agreed")
        return {it.name: it.outcome if it.outcome != "broke" else it.note for it in results}

    return outcomes


async def test_all_of_it_agrees_and_nothing_is_left(github, repo, contract):
    repo.api("admin", "PATCH", "", {"private": True})
    forker = github.add_user("forker", "read")
    fork = repo.open_pr({"a.py": "1"}, by="forker")
    fork.source.repo.grants[github.account("admin")] = "read"
    refs, forks_refs = repo.branches(), dict(fork.source.repo.refs)
    assert await contract(fork_pr=fork.number) == {test.__name__: "agreed" for test in TESTS}
    assert (repo.branches(), fork.source.repo.refs) == (refs, forks_refs)
    assert [pull.user for pull in repo.repo.open_pulls] == [forker]
    assert (repo.repo.rulesets, repo.repo.protections) == ({}, {})


@pytest.mark.parametrize(
    ("test", "owner", "name", "changed"),
    [
        ("bypass_mode", guards, "bypass", lambda *_: "never"),
        ("merged_by_push", pushes, "_notice_merges", lambda *_: None),
        pytest.param("conflict", merging, "merge_state", lambda *_: "clean", marks=long),
        pytest.param("whole_merge", model.Repo, "latest_statuses", lambda *_: [], marks=long),
    ],
)
async def test_a_changed_answer_is_noticed(repo, contract, monkeypatch, test, owner, name, changed):
    monkeypatch.setattr(owner, name, changed)
    assert await contract(only=[test]) == {test: "differed"}
    assert list(repo.branches()) == ["main"]


@long
async def test_the_merge_needs_neither_the_apps_webhook_nor_rulesets(github, contract, monkeypatch):
    def refuse(*_):
        raise ApiError(403, "Upgrade to GitHub Pro or make this repository public.")

    github.bot_env(1)
    github.webhooks.drop()
    monkeypatch.setattr(rulesets, "_save", refuse)
    outcomes = await contract(only=["bypass_mode", "whole_merge"])
    assert outcomes == {"bypass_mode": "skipped", "whole_merge": "agreed"}


@long
async def test_an_interrupted_run_cleans_up(github, repo, contract):
    held = github.faults.hold("PUT .*/merge$")
    running = asyncio.create_task(contract(only=["bypass_in_merges"]))
    await held.reached()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (list(repo.branches()), repo.repo.rulesets, repo.repo.open_pulls) == (["main"], {}, [])


async def test_it_writes_nothing_unless_it_is_safe(github, repo, contract):
    with pytest.raises(UserError, match="not the token of an admin"):
        await contract(by="maintainer")
    github.add_repo("demo/elsewhere", install=False)
    with pytest.raises(UserError, match="not installed on demo/elsewhere"):
        await contract("demo/elsewhere")
    github.add_repo("demo/precious")
    with pytest.raises(UserError, match="also installed on demo/precious"):
        await contract()
    assert repo.repo.activity == []


@long
async def test_it_keeps_off_a_repository_that_is_in_use(github, repo, contract):
    pr = repo.open_pr({"a.py": "1"})
    with pytest.raises(UserError, match="has the open PR #1"):
        await contract(only=["permission"])
    pr.edit(state="closed")
    repo.push(candidate := f"trunkline/queue/{github.installation().app.id}-live", pr.head)
    with pytest.raises(UserError, match=f"has the candidate {candidate}"):
        await contract(only=["permission"])
    assert candidate in repo.branches()


@long
async def test_the_command_needs_a_scratch_repository_and_prints_a_table(github, clock, tmp_path):
    async def command(*arguments):
        own = {
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "CONTRACT_TOKEN": github.tokens["admin"],
        }
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "tests.contract", *arguments),
            cwd=tmp_path,
            env={"PATH": os.environ["PATH"]} | own | github.bot_env(0),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        return (await process.communicate())[0].decode(), process.returncode

    said, status = await command()
    assert ("--scratch" in said, status, github.requests) == (True, 2, [])
    said, status = await command("--scratch", "demo/app", "--only=permission", "--only=no_webhook")
    assert ("2 agreed, 0 differed, 1 skipped" in said, status) == (True, 0), said
