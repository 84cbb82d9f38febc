"""Check suites, check runs and the events that their changes cause."""

from bot.sandbox import events
from bot.sandbox.model import Account, App, CheckRun, Repo, Suite
from bot.sandbox.world import World


def new_suite(world: World, repo: Repo, app: App, sha: str, branch: str | None) -> Suite:
    suite = Suite(world.next_id(), repo, app, sha, branch, world.now(), world.now())
    repo.suites.setdefault(sha, []).append(suite)
    return world.keep(suite)


def suite_of(repo: Repo, app: App, sha: str) -> Suite | None:
    return next((suite for suite in repo.suites.get(sha, ()) if suite.app is app), None)


def open_suites(world: World, user: Account, repo: Repo, sha: str, branch: str) -> None:
    """A push gives each App that may write checks a suite, which may stay empty for ever."""
    for app in world.apps.values():
        installation = world.installation(app, repo)
        writes = installation and installation.permissions.get("checks") == "write"
        if writes and not suite_of(repo, app, sha):
            suite = new_suite(world, repo, app, sha, branch)
            if app is world.app:
                events.suite(world, user, suite, "requested")


def add(world: World, suite: Suite, name: str) -> CheckRun:
    check = CheckRun(world.next_id(), suite, name, world.now())
    check.attempt = suite.run.attempt if suite.run else 1
    suite.checks.append(check)
    suite.repo.checks[check.id] = check
    return check


def advance(
    world: World, check: CheckRun, status: str, conclusion: str | None = None, created: bool = False
) -> None:
    suite = check.suite
    finished = conclusion is not None and conclusion != check.conclusion
    check.status, check.conclusion = "completed" if conclusion else status, conclusion
    if finished or not conclusion:
        check.completed_at = world.now() if conclusion else None
    suite.updated_at = world.now()
    if created:
        events.check(world, check, "created")
    if finished:
        events.check(world, check, "completed")
        if not suite.run and suite.status == "completed":
            events.suite(world, suite.app.bot, suite, "completed")
