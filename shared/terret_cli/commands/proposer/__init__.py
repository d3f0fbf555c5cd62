"""The proposer's commands: campaigns and dev runs."""

import typer

from terret_cli.commands.proposer import campaigns, runs

app = typer.Typer()
for module in (campaigns, runs):
    app.add_typer(module.app)
