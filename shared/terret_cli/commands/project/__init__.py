"""Commands that create, apply and run a project."""

import typer

from terret_cli.commands.project import examples, stack

app = typer.Typer()
for module in (examples, stack):
    app.add_typer(module.app)
