"""`trunkline config`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.arguments import Json, RepositoryArgument
from bot.errors import UserError

config = typer.Typer(help="Check a config file, or show the one in force.", no_args_is_help=True)


@config.command()
def check(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE...",
            exists=True,
            dir_okay=False,
            help="Each is known by its name. By default, .github/trunkline.yml.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check trunkline.yml, merge_rules.yaml or a chore's file. Needs no server and no settings."""
    from bot.cli import terminal
    from bot.cli.config_files import examine
    from bot.config.model import CONFIG_PATH

    found = [examine(file) for file in files or [Path(CONFIG_PATH)]]
    terminal.report(found, (line for each in found for line in each.lines()), as_json=as_json)
    raise typer.Exit(1 if any(each.problems for each in found) else 0)


@config.command()
def show(repository: RepositoryArgument, as_json: Json = False) -> None:
    """Read a repository's config from GitHub, and print it with every default filled in."""
    import yaml

    from bot.cli import terminal
    from bot.cli.connection import Store, consult
    from bot.cli.remote import config_file
    from bot.config.model import CONFIG_PATH, parse_config
    from bot.config.yaml_tree import ConfigError

    async def fetch(store: Store) -> bytes | None:
        return await config_file(store.settings, await store.repo())

    data = consult(repository, fetch)
    try:
        values = parse_config(data).model_dump(mode="json")
    except ConfigError as error:
        raise UserError(f"{CONFIG_PATH} is invalid, which holds every merge:\n{error}") from error
    source = f"{CONFIG_PATH} and the defaults" if data else "the defaults, as it has no config"
    text = f"# {repository}: {source}\n{yaml.safe_dump(values, sort_keys=False)}"
    terminal.report(values, text.splitlines(), as_json=as_json)
