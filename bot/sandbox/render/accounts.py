"""Users, organisations, teams, Apps and installations."""

from collections.abc import Iterable
from urllib.parse import quote

from bot.sandbox.model import Account, App, Installation, Json, Node, Team
from bot.sandbox.world import World, iso

USER_LINKS = {
    f"{name}_url": f"/{name}"
    for name in (
        "followers",
        "following",
        "gists",
        "starred",
        "subscriptions",
        "repos",
        "events",
        "received_events",
    )
} | {"organizations_url": "/orgs", "url": ""}


def ids(node: Node) -> Json:
    return {"id": node.id, "node_id": node.node_id}


def times(created: int, updated: int | None = None) -> Json:
    return {"created_at": iso(created), "updated_at": iso(updated or created)}


def user(w: World, account: Account) -> Json:
    account = w.ghost if account.deleted else account
    login = quote(account.login)
    url = f"{w.api_url}/users/{login}"
    return {
        "login": account.login,
        **ids(account),
        "type": account.type,
        "site_admin": False,
        "gravatar_id": "",
        "avatar_url": f"{w.web_url}/avatars/{account.id}",
        "html_url": f"{w.web_url}/{login}",
        **{name: url + path for name, path in USER_LINKS.items()},
    }


def profile(w: World, account: Account) -> Json:
    return {
        **user(w, account),
        **dict.fromkeys(["name", "bio", "blog", "company", "email", "hireable", "location"]),
        **dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0),
        **times(w.started_at),
    }


def organization(w: World, org: Account) -> Json:
    url = f"{w.api_url}/orgs/{org.login}"
    links = "repos", "events", "hooks", "issues", "members", "public_members"
    return {
        "login": org.login,
        **ids(org),
        "url": url,
        "avatar_url": f"{w.web_url}/avatars/{org.id}",
        "description": None,
        **{f"{name}_url": f"{url}/{name}" for name in links},
    }


def team(w: World, it: Team) -> Json:
    url = f"{w.api_url}/orgs/{it.org.login}/teams/{it.slug}"
    return {
        **ids(it),
        "name": it.slug,
        "slug": it.slug,
        "type": "organization",
        "description": None,
        "privacy": "closed",
        "permission": "pull",
        "parent": team(w, it.parent) if it.parent else None,
        "url": url,
        "html_url": f"{w.web_url}/orgs/{it.org.login}/teams/{it.slug}",
        "members_url": url + "/members{/member}",
        "repositories_url": url + "/repos",
    }


def full_team(w: World, it: Team) -> Json:
    counts = dict.fromkeys(["public_repos", "public_gists", "followers", "following"], 0)
    org = organization(w, it.org) | counts | times(w.started_at)
    org |= {"type": "Organization", "html_url": f"{w.web_url}/{it.org.login}", "archived_at": None}
    org |= {"has_organization_projects": False, "has_repository_projects": False}
    return (
        team(w, it)
        | times(w.started_at)
        | {
            "members_count": len(it.members),
            "repos_count": sum(it in repo.grants for repo in w.repos.values()),
            "organization": org,
        }
    )


def app(w: World, it: App, events: Iterable[str] = ()) -> Json:
    url = f"{w.web_url}/apps/{it.slug}"
    return {
        **ids(it),
        "slug": it.slug,
        "name": it.slug,
        "client_id": f"Iv1.{it.id}",
        "owner": user(w, it.owner),
        "description": "",
        "external_url": url,
        "html_url": url,
        "permissions": dict(it.permissions),
        "events": list(events),
        **times(w.started_at),
    }


def installation(w: World, it: Installation, events: Iterable[str]) -> Json:
    return {
        "id": it.id,
        "app_id": it.app.id,
        "app_slug": it.app.slug,
        "account": user(w, it.account),
        "target_id": it.account.id,
        "target_type": it.account.type,
        "repository_selection": "selected",
        "access_tokens_url": f"{w.api_url}/app/installations/{it.id}/access_tokens",
        "repositories_url": f"{w.api_url}/installation/repositories",
        "html_url": f"{w.web_url}/settings/installations/{it.id}",
        "permissions": dict(it.permissions),
        "events": list(events),
        "single_file_name": None,
        "suspended_at": iso(it.suspended_at),
        "suspended_by": user(w, it.account) if it.suspended_at else None,
        **times(it.created_at),
    }
