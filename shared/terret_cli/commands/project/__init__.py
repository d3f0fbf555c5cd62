"""Commands that create, apply and run a project."""

import typer

from terret_cli.commands.project import demo, init, stack

app = typer.Typer()
for module in (init, demo, stack):
    app.add_typer(module.app)
