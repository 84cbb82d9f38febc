"""Repositories and installations coming, moving and going."""

from bot.sandbox import events, issues, pulls
from bot.sandbox.errors import invalid
from bot.sandbox.model import Account, App, Installation, Repo
from bot.sandbox.render import accounts, repos
from bot.sandbox.world import World


def claim_name(world: World, owner: Account, name: str, repo: Repo | None = None) -> str:
    key = f"{owner.login}/{name}".lower()
    holder = world.repo_names.get(key)
    if holder and holder is not repo and holder.full_name.lower() == key:
        raise invalid("Repository", "name already exists on this account")
    return key


def create(world: World, owner: Account, name: str, private: bool, readme: bool) -> Repo:
    claim_name(world, owner, name)
    repo = world.add_repo(owner, name)
    repo.private = private
    if readme:
        git, who = repo.git, world.signature()
        tree = git.edit_tree(
            None, {"README.md": ("100644", git.write("blob", f"# {name}\n".encode()))}
        )
        repo.refs["refs/heads/main"] = git.write_commit(tree, [], who, who, "Initial commit")
    return repo


def installation_on(world: World, app: App, account: Account) -> Installation | None:
    installed = world.installations.values()
    return next((each for each in installed if each.app is app and each.account is account), None)


def install(world: World, app: App, repo: Repo) -> Installation:
    if installation := installation_on(world, app, repo.owner):
        if repo not in installation.repos:
            installation.repos.append(repo)
            _selection_changed(world, installation, "added", repo)
        return installation
    permissions = dict(app.permissions)
    installation = Installation(world.next_id(), app, repo.owner, permissions, world.now(), [repo])
    world.installations[installation.id] = installation
    listed = [repos.brief(repo)]
    events.installation(world, installation, "installation", "created", repositories=listed)
    return installation


def uninstall(world: World, app: App, repo: Repo) -> None:
    if installation := world.installation(app, repo):
        installation.repos.remove(repo)
        _selection_changed(world, installation, "removed", repo)


def _selection_changed(world: World, installation: Installation, action: str, repo: Repo) -> None:
    lists = {
        "repositories_added": [],
        "repositories_removed": [],
        f"repositories_{action}": [repos.brief(repo)],
    }
    events.installation(
        world,
        installation,
        "installation_repositories",
        action,
        repository_selection="selected",
        requester=None,
        **lists,
    )


def rename(world: World, user: Account, repo: Repo, name: str) -> None:
    world.repo_names[claim_name(world, repo.owner, name, repo)] = repo
    changes = {"repository": {"name": {"from": repo.name}}}
    repo.name = name
    events.repository(world, user, repo, "renamed", changes=changes)


def transfer(world: World, user: Account, repo: Repo, owner: Account) -> None:
    """Apps keep the repository only if they are installed on the new owner too."""
    world.repo_names[claim_name(world, owner, repo.name, repo)] = repo
    old = repo.owner
    for app in world.apps.values():
        uninstall(world, app, repo)
    repo.owner = owner
    for app in world.apps.values():
        if installation_on(world, app, owner):
            install(world, app, repo)
    origin = {"user": accounts.user(world, old)}
    if old.type == "Organization":
        origin = {"organization": accounts.organization(world, old)}
    events.repository(world, user, repo, "transferred", changes={"owner": {"from": origin}})


def delete(world: World, user: Account, repo: Repo) -> None:
    events.repository(world, user, repo, "deleted")
    for app in world.apps.values():
        uninstall(world, app, repo)
    repo.deleted = True
    del world.repos[repo.id]
    world.repo_names = {name: each for name, each in world.repo_names.items() if each is not repo}
    for pull in pulls.open_from(world, repo):
        issues.close(world, user, pull)
