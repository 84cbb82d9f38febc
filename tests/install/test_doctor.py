"""Doctor passes a sound set-up, and names what is wrong with each broken one."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from bot.config.merge_rules import MERGE_RULES_PATH
from bot.install.doctor import examine
from bot.install.findings import exit_code
from bot.sandbox import auth
from bot.sandbox import events as sandbox_events
from tests.harness import CONFIG, REQUIRE_TEST, required_checks, reviews

CI = ".github/workflows/ci.yml"


def workflow(on, more=""):
    return f"on: {on}\n{more}\njobs:\n  test: {{}}\n"


@pytest.fixture
def site(folder, github, repo, clock, monkeypatch):
    """A sound set-up, with ways to spoil it."""
    env = github.bot_env(1)

    def commit(files):
        repo.commit("main", files, by="admin")

    def change(**values):
        env.update({f"TRUNKLINE_{name.upper()}": text for name, text in values.items()})

    async def doctor(*arguments):
        file = folder / "trunkline.env"
        file.touch(0o600)
        file.write_text("".join(f"{name}={text}\n" for name, text in env.items()))
        for delivery in github.webhooks.log:
            delivery.status = site.status
        return await examine(*arguments, clock=lambda: clock() + site.skew)

    commit({CONFIG: REQUIRE_TEST, CI: workflow("[push, pull_request]")})
    site = SimpleNamespace(
        github=github, repo=repo, commit=commit, change=change, doctor=doctor, skew=0, status=202
    )
    site.folder, site.monkeypatch, site.data = folder, monkeypatch, github.folder / "bot"
    return site


def another_key(site):
    (site.github.folder / "app-key.pem").write_text(auth.app_key_pem(1))


def old_git(site):
    (git := site.folder / "git").write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo git version 2.34.1 && exit\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o700)
    site.monkeypatch.setenv("PATH", f"{site.folder}:{os.environ['PATH']}")


def damaged_database(site):
    site.data.mkdir()
    (site.data / "trunkline.sqlite").write_text("not a database, " * 20)


def newer_database(site):
    site.data.mkdir()
    with closing(sqlite3.connect(site.data / "trunkline.sqlite")) as db:
        db.execute("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")


def unsubscribed(site):
    world = site.github.world
    world.subscriptions = set(sandbox_events.PERMISSIONS) - {"issue_comment"}


def unaccepted(site):
    site.github.installation().permissions["checks"] = "read"


def push_is_ruled_out(site):
    site.commit({CONFIG: REQUIRE_TEST + "merge: {land: push}"})
    site.repo.ruleset(reviews())


FAULTS = {
    "no key": (lambda s: s.change(private_key_file="lost.pem"), "key", "cannot be read"),
    "another App's key": (another_key, "key", "refuses the key"),
    "no secret": (lambda s: s.change(webhook_secret=""), "settings", "WEBHOOK_SECRET is not set"),
    "bad value": (lambda s: s.change(port="eighty"), "settings", "TRUNKLINE_PORT"),
    "slow clock": (lambda s: setattr(s, "skew", -200), "clock", "200 seconds behind"),
    "old git": (old_git, "git", "2.34.1 is too old"),
    "data in a file": (lambda s: s.data.touch(), "data", "not a folder"),
    "damaged database": (damaged_database, "database", "not a database"),
    "newer database": (newer_database, "database", "newer release"),
    "permission": (lambda s: s.github.set_permissions(actions="read"), "permissions", "Actions"),
    "unaccepted": (unaccepted, "installation", "not yet accepted Checks: write"),
    "event": (unsubscribed, "events", "not subscribed to issue_comment."),
    "other secret": (lambda s: setattr(s, "status", 401), "deliveries", "secrets differ"),
    "other path": (lambda s: setattr(s, "status", 404), "deliveries", "404"),
    "not installed": (lambda s: s.github.uninstall(s.repo), "installation", "not installed"),
    "suspended": (lambda s: s.github.suspend(), "installation", "suspended"),
    "git refused": (lambda s: s.github.faults.fail("git fetch", 502), "fetch", "git cannot read"),
    "config": (lambda s: s.commit({CONFIG: "queue: {slot: 2}"}), "config", "slot"),
    "merge rules": (lambda s: s.commit({MERGE_RULES_PATH: "- nme: a"}), "config", "merge_rules"),
    "signatures": (
        lambda s: s.repo.ruleset(
            {"type": "required_signatures"}, {"type": "required_linear_history"}
        ),
        "landing",
        "signed",
    ),
    "no push": (push_is_ruled_out, "landing", "do not let me push"),
    "no new branches": (
        lambda s: s.repo.ruleset({"type": "creation"}, branch="~ALL"),
        "candidates",
        "creation",
    ),
}
WARNINGS = {
    "typo": (lambda s: s.change(dashbord_token="x"), "settings", "TRUNKLINE_DASHBOARD_TOKEN?"),
    "open key": (lambda s: (s.github.folder / "app-key.pem").chmod(0o644), "secrets", "chmod"),
    "weak token": (lambda s: s.change(dashboard_token="letmein"), "secrets", "guessed"),
    "forced push": (
        lambda s: s.commit(
            {CONFIG: REQUIRE_TEST + "queue: {trigger: push}", CI: workflow("pull_request")}
        ),
        "trigger",
        "need a PR to start",
    ),
    "signed everywhere": (
        lambda s: s.repo.ruleset({"type": "required_signatures"}, branch="~ALL"),
        "trigger",
        "tested in place",
    ),
    "server down": (lambda s: setattr(s, "status", 0), "deliveries", "reached no server"),
    "no check": (lambda s: s.commit({CONFIG: None}), "checks", "quiet minute"),
    "strict": (lambda s: s.repo.ruleset(required_checks("test", strict=True)), "trigger", "one at"),
    "shared group": (
        lambda s: s.commit({CI: workflow("push", "concurrency: ${{ github.head_ref }}")}),
        "concurrency",
        "cancel each other",
    ),
}
COMMONEST = {
    "no key", "another App's key", "bad value", "slow clock", "newer database", "permission",
    "event", "other secret", "not installed", "config", "no push",
}  # fmt: skip


def text_of(findings, check):
    (text,) = (finding.text for finding in findings if finding.check == check)
    return text


async def test_a_sound_set_up_passes_and_is_left_as_it_was(site, trunkline):
    findings = await site.doctor()

    assert [finding for finding in findings if finding.level != "ok"] == []
    assert "by one push, with the method merge" in text_of(findings, "landing")
    assert "CI starts by a push" in text_of(findings, "trigger")
    assert not site.data.exists()
    writes = {
        each["path"].split("/")[-1] for each in site.github.requests if each["method"] != "GET"
    }
    assert writes == {"access_tokens", "graphql"}

    result = await trunkline("doctor", f"{site.github.web_url}/demo/app.git")
    assert result.exit_code == 0 and result.output.endswith("0 faults, 0 warnings.\n")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(it, marks=() if it in COMMONEST else pytest.mark.long)
        for it in FAULTS | WARNINGS
    ],
)
async def test_it_names_what_is_wrong_and_nothing_else(site, name):
    spoil, check, words = (FAULTS | WARNINGS)[name]
    spoil(site)

    findings = await site.doctor()

    (finding,) = (finding for finding in findings if finding.level != "ok")
    assert (finding.level, finding.check) == ("fault" if name in FAULTS else "warning", check)
    assert words in finding.text + finding.fix
    assert exit_code(findings) == (name in FAULTS)


@pytest.mark.long
async def test_a_key_works_as_people_save_or_paste_it(site):
    pem = auth.app_key_pem(0)
    (site.github.folder / "app-key.pem").write_text(pem, "utf-8-sig", newline="\r\n")
    assert exit_code(await site.doctor()) == 0

    site.change(private_key=pem.replace("\n", "\\n"), private_key_file="")
    assert exit_code(await site.doctor()) == 0


async def test_the_modes_follow_the_rules_and_the_workflows(site):
    site.commit({CI: workflow("pull_request")})
    site.repo.commit("release", {CI: workflow("push")})
    site.repo.ruleset(reviews(allowed_merge_methods=["squash"]))

    main, release = await site.doctor("demo/app"), await site.doctor("demo/app", "release")

    assert "through the merge API, with the method squash" in text_of(main, "landing")
    assert "draft PR" in text_of(main, "trigger")
    assert "on release by one push" in text_of(release, "landing")
    assert "by a push" in text_of(release, "trigger")


async def test_a_script_can_tell_a_fault_from_an_outage(site, trunkline):
    await site.doctor()
    result = await trunkline("doctor", "demo/absent", "--json")
    last = json.loads(result.stdout)[-1]
    assert (result.exit_code, last["level"], last["check"]) == (1, "fault", "installation")
    assert last["fix"].endswith("/installations/new.")

    site.github.faults.fail("GET /app$", 503)
    result = await trunkline("doctor")
    assert result.exit_code == 3 and "503" in result.output


def about(findings, check):
    return [(finding.level, finding.text) for finding in findings if finding.check == check]


async def test_the_real_queries_are_tried_on_an_open_pr(site):
    site.repo.check(site.repo.open_pr({"a.py": "1"}).head)
    site.repo.open_pr({"b.py": "1"}).edit(state="closed")
    assert about(await site.doctor(), "queries") == [("ok", "The bot's queries work on #1.")]

    site.github.faults.spoil("absent", "PullRequest.isMergeQueueEnabled")
    _, (level, text) = about(await site.doctor(), "queries")
    assert (level, "`isMergeQueueEnabled`" in text) == ("warning", True)

    site.github.faults.spoil("forbidden", "PullRequest.reviews")
    ((level, text),) = about(await site.doctor(), "queries")
    assert (level, "repository.pullRequest.reviews" in text) == ("fault", True)


async def test_githubs_own_queue_is_found_under_classic_protection(site):
    site.repo.protect()
    site.repo.require_merge_queue()
    ((level, text),) = about(await site.doctor(), "landing")
    assert (level, "GitHub's own merge queue" in text) == ("fault", True)


async def test_an_app_that_does_not_hear_of_renamed_accounts_is_warned(site):
    site.github.world.subscriptions = sandbox_events.PERMISSIONS.keys() - {"installation_target"}
    warning = "warning", "The App is not subscribed to installation_target."
    assert about(await site.doctor(), "events") == [warning]
