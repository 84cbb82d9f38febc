"""The `trunkline` command. Subcommands import what they need when run, to keep start-up quick."""

import typer

app = typer.Typer(help="A self-hosted merge queue for GitHub.", no_args_is_help=True)


@app.callback()
def main() -> None:
    pass


def run() -> None:
    app()
