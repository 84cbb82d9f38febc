"""Runs doctor's checks: the machine, the App, then repositories. Only a rehearsal writes."""

from __future__ import annotations

import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace
from sqlalchemy.exc import DBAPIError

from bot.config.model import parse_config
from bot.facts import App, Clock, Repository, Rules
from bot.gate.check_apps import unproven_sources
from bot.gate.triggers import Target
from bot.git.errors import GitError
from bot.git.mirror import Mirror
from bot.github import inspection
from bot.github.app import GitHubApp
from bot.github.check_apps import with_apps
from bot.github.client import RepositoryClient
from bot.github.errors import Denied, Refused, Unavailable
from bot.github.inspection import read_everything, sample_pull
from bot.install import app_findings
from bot.install.doctor_host import examine_host
from bot.install.findings import Finding
from bot.install.host_findings import judge_clock
from bot.install.rehearsal import rehearse
from bot.install.repository_findings import candidate_policy, judge_repository
from bot.messages.reasons import explain, names
from bot.messages.text import listed
from bot.settings import Settings, SettingsError, load_settings
from bot.store.database import StoreError, open_database
from bot.store.tables import Repo
from bot.workflows.parse import parse_workflows

MAX_REPOSITORIES = 10
ALWAYS_MADE_UP_FOR = {"app"}  # REST names a private App when a rule needs it


async def examine(
    repository: str | None = None,
    branch: str | None = None,
    clock: Clock = time.time,
    *,
    rehearsing: bool = False,
) -> list[Finding]:
    try:
        settings = load_settings()
    except SettingsError as error:
        return [Finding("fault", "settings", line) for line in str(error).splitlines()]
    findings = await examine_host(settings)
    try:
        github = GitHubApp(settings, clock)
    except SettingsError as error:
        fix = (
            "Run `trunkline setup`, or give the App's id and the .pem file from its settings page."
        )
        return [*findings, Finding("fault", "key", str(error), fix)]
    with closing(github.transport):
        try:
            async for finding in _app(github, settings, clock, repository, branch, rehearsing):
                findings.append(finding)
        except (Unavailable, Refused) as error:
            fix = "Check TRUNKLINE_WEB_URL, the network, any proxy and REQUESTS_CA_BUNDLE."
            findings.append(Finding("unknown", "github", f"{settings.api_url}: {error}.", fix))
    return findings


async def _app(
    github: GitHubApp,
    settings: Settings,
    clock: Clock,
    repository: str | None,
    branch: str | None,
    rehearsing: bool,
) -> AsyncIterator[Finding]:
    auth = await inspection.authenticate(github, settings.web_url)
    if auth.time is not None:
        yield judge_clock(clock() - auth.time)
    if (app := auth.app) is None:
        text = f"{settings.api_url} refuses the key for App {settings.app_id} ({auth.refusal})."
        fix = "If the clock is right, check the id, and generate a key on the App's settings page."
        yield Finding("fault", "key", text, fix)
        return
    handles = listed(f"@{handle}" for handle in dict.fromkeys((app.slug, *settings.aliases)))
    yield Finding("ok", "key", f"It is that of App {app.id}, which answers to {handles}.")

    if repository:
        found = await inspection.installation_on(github, repository)
        installations = [found] if found else []
    else:
        installations = await inspection.read_installations(github)
    on_organizations = any(each.on_organization for each in installations)
    for finding in (
        *app_findings.judge_permissions(app, for_organizations=on_organizations),
        *app_findings.judge_webhook(app, await inspection.read_hook(github)),
        *(app_findings.judge_installation(app, each) for each in installations),
    ):
        yield finding

    served = []
    for each in installations:
        if repository and not each.suspended:
            served.append((repository, each.id))
        elif not each.suspended:
            served += [(it.full_name, each.id) for it in await github.repositories(each.id)]
    if not served and not any(each.suspended for each in installations):
        yield app_findings.not_installed(app, repository)
    if len(served) > MAX_REPOSITORIES:
        text = f"Only the first {MAX_REPOSITORIES} of {len(served)} repositories are examined."
        yield Finding("warning", "installation", text, "Run `trunkline doctor OWNER/REPO`.")
    for name, installation_id in sorted(served)[:MAX_REPOSITORIES]:
        identity = App(app.id, app.slug)
        examined = _repository(
            github, settings, identity, name, installation_id, branch, clock(), rehearsing
        )
        async for finding in examined:
            yield replace(finding, repository=name)


async def _repository(
    github: GitHubApp,
    settings: Settings,
    app: App,
    name: str,
    installation_id: int,
    branch: str | None,
    now: float,
    rehearsing: bool,
) -> AsyncIterator[Finding]:
    api = github.installation(installation_id)
    try:
        setup = await inspection.read_branch_setup(api, app.id, name, branch)
        known = await _remembered(settings, setup.repository, installation_id, now)
        target = Target.of(app, setup.repository.full_name, setup.branch)
        findings = [
            await _fetch(api.token, f"{settings.web_url}/{name}.git"),
            *judge_repository(setup, target, known, now),
        ]
        client = RepositoryClient(api, app, known.id, known.full_name)
        findings += [each async for each in try_reading(client, setup.branch, setup.rules)]
        for finding in findings:
            yield finding
        if rehearsing and any(finding.level == "fault" for finding in findings):
            yield Finding("unknown", "rehearsal", "It was not run.", "Mend the faults above first.")
        elif rehearsing:
            policy = candidate_policy(
                parse_config(setup.config), setup.rules, parse_workflows(setup.workflows)
            )
            for finding in await rehearse(settings, known, setup.branch, policy):
                yield finding
    except (Unavailable, Refused, GitError) as error:
        fix = "Mend any fault above, and run doctor again."
        yield Finding("unknown", "repository", f"It cannot be read: {error}.", fix)


async def _remembered(
    settings: Settings, repository: Repository, installation_id: int, now: float
) -> Repo:
    """The repository, with what the server has learnt about its CI, if the database says."""
    repo = Repo(
        id=repository.id,
        node_id=repository.node_id,
        full_name=repository.full_name,
        private=repository.private,
        installation_id=installation_id,
        since=now,
        swept_through=now,
    )
    if isinstance(settings.database, Path) and not settings.database.is_file():
        return repo
    with suppress(StoreError, DBAPIError, OSError):  # the host's findings name the cause
        async with (
            open_database(settings.database, upgrade=False) as database,
            database.session() as db,
        ):
            if stored := await db.get(Repo, repo.id):
                repo.learned_trigger, repo.proofs = stored.learned_trigger, stored.proofs
                repo.ready_needed_at = stored.ready_needed_at
    return repo


async def _fetch(token: Callable[[], Awaitable[str]], url: str) -> Finding:
    """Try a fetch that downloads nothing, as git has its own address, proxy and certificates."""
    with TemporaryDirectory() as folder:
        try:
            await Mirror(Path(folder) / "probe.git", url, token).fetch_branch(secrets.token_hex())
        except GitError as error:
            fix = "Check TRUNKLINE_WEB_URL, HTTPS_PROXY and GIT_SSL_CAINFO."
            return Finding("fault", "fetch", f"git cannot read {url}: {error}", fix)
    return Finding("ok", "fetch", f"git can read {url}.")


async def try_reading(
    github: RepositoryClient, branch: str, rules: Rules
) -> AsyncIterator[Finding]:
    github.withheld_fields.clear()
    try:
        if (number := await sample_pull(github, branch)) is None:
            await github.read.sweep(float("inf"), [])
            text = (
                "It has no PR yet. Run doctor again once it has, to try all of the bot's queries."
            )
            yield Finding("ok", "queries", text)
            return
        pr = await read_everything(github, number)
        checks = await with_apps(github, pr.head, pr.checks, rules.checks, rules, (), github.app_id)
    except Denied as denial:
        fix = "No merge can start until an admin has changed that."
        yield Finding("fault", "queries", f"PRs cannot be read: {denial}.", fix)
        return
    except (Unavailable, Refused) as error:
        yield Finding("unknown", "queries", f"PRs cannot be read: {error}.", "Run doctor again.")
        return
    yield Finding("ok", "queries", f"The bot's queries work on #{number}.")
    if withheld := sorted(github.withheld_fields - ALWAYS_MADE_UP_FOR):
        text = f"GitHub does not give the App these fields: {names(withheld)}."
        yield Finding("warning", "queries", text, "Nothing, as merges can do without them.")
    for reason in unproven_sources(checks, rules):
        yield Finding("fault", "checks", explain(reason, "merge"))
