"""Commands through which an agent uses Terret."""

import typer

from terret_cli.commands.agents import interfaces, pull

app = typer.Typer()
for module in (pull, interfaces):
    app.add_typer(module.app)
