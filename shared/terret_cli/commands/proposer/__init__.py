"""The proposer's commands: campaigns and dev runs."""

import typer

from terret_cli.commands.proposer import branches, campaigns, runs

app = typer.Typer()
for module in (campaigns, branches, runs):
    app.add_typer(module.app)
