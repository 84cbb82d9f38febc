"""Judges the GitHub App: its permissions, its webhook and its installations."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from urllib.parse import urlsplit

from bot.github.inspection import Hook, Installed
from bot.github.registration import EVENTS, PERMISSIONS, RENAMES, Permission, Registration
from bot.install.findings import Finding, Level
from bot.messages.text import listed


def judge_permissions(app: Registration, *, for_organizations: bool) -> Iterator[Finding]:
    lacking = _lacking(app.permissions, for_organizations)
    for each in lacking:
        yield Finding(
            "fault" if each.essential else "warning",
            "permissions",
            f"The App lacks {_name(each)}, which it needs to {each.purpose}.",
            f"Grant it at {app.settings_url}/permissions, then accept it on each installation.",
        )
    if not lacking:
        yield Finding("ok", "permissions", "The App has all that it needs.")


def judge_webhook(app: Registration, hook: Hook | None) -> Iterator[Finding]:
    if hook is None:
        yield Finding("ok", "webhook", "The App has none, so the bot polls GitHub.")
        return
    page = app.settings_url
    where = urlsplit(hook.url)
    # The query and the user name may be secrets.
    address = f"{where.scheme}://{where.netloc.rpartition('@')[2]}{where.path}"
    if hook.has_secret:
        yield Finding("ok", "webhook", f"Deliveries go to {address}.")
    else:
        text = "It has no secret, so the bot refuses every delivery."
        yield Finding("fault", "webhook", text, f"Enter TRUNKLINE_WEBHOOK_SECRET at {page}.")
    if not hook.verifies_tls:
        text = "GitHub does not verify its certificate."
        yield Finding("warning", "webhook", text, f"Enable SSL verification at {page}.")
    if missing := _unheard(app.events):
        text = f"The App is not subscribed to {listed(missing)}."
        level: Level = "warning" if missing == [RENAMES] else "fault"
        yield Finding(level, "events", text, f"Subscribe at {page}/permissions.")
    else:
        yield Finding("ok", "events", "The App is subscribed to all that it needs.")
    yield _judge_deliveries(hook.statuses, page)


def judge_installation(app: Registration, it: Installed) -> Finding:
    if it.suspended:
        text = f"The App is suspended on {it.account}."
        return Finding("fault", "installation", text, f"Unsuspend it at {it.url}.")
    not_asked = _lacking(app.permissions, it.on_organization)
    pending = [
        each for each in _lacking(it.permissions, it.on_organization) if each not in not_asked
    ]
    events = [event for event in _unheard(it.events) if event in app.events]
    if pending or events:
        return Finding(
            "fault" if events or any(each.essential for each in pending) else "warning",
            "installation",
            f"{it.account} has not yet accepted {listed([*map(_name, pending), *events])}.",
            f"An owner can review the request at {it.url}.",
        )
    return Finding("ok", "installation", f"The App is installed on {it.account}.")


def not_installed(app: Registration, repository: str | None) -> Finding:
    where = f"{repository}, or there is no such repository" if repository else "any repository"
    text = f"The App is not installed on {where}."
    return Finding("fault", "installation", text, f"Install it at {app.install_url}.")


def _judge_deliveries(statuses: tuple[int, ...], page: str) -> Finding:
    if not statuses:
        return Finding("ok", "deliveries", "There have been none lately.")
    latest, failed = statuses[0], sum(not 200 <= status < 300 for status in statuses)
    if 200 <= latest < 300:
        text = f"The latest arrived, and {failed} of the last {len(statuses)} failed."
        return Finding("ok", "deliveries", text)
    if latest == 401:
        text = "The latest was refused with 401: the webhook secrets differ."
        return Finding("fault", "deliveries", text, f"Enter TRUNKLINE_WEBHOOK_SECRET at {page}.")
    if 300 <= latest < 500:
        fix = f"Make the URL at {page} lead to the bot's /webhook, with no redirect or login."
        return Finding("fault", "deliveries", f"The latest was answered with {latest}.", fix)
    # No fault, since this is also how things stand before the first start.
    outcome = f"was answered with {latest}" if latest else "reached no server"
    fix = "Start `trunkline serve`, and see that the webhook's URL leads to its port."
    return Finding("warning", "deliveries", f"The latest {outcome}.", fix)


def _lacking(granted: Mapping[str, str], for_organizations: bool) -> list[Permission]:
    return [
        each
        for each in PERMISSIONS
        if granted.get(each.key) not in (each.level, "write")
        and (for_organizations or each.key != "members")
    ]


def _unheard(subscribed: Collection[str]) -> list[str]:
    return [event for event in EVENTS if event not in subscribed]


def _name(permission: Permission) -> str:
    return f"{permission.title}: {permission.level}"
