"""The gate's commands: proposals, releases, status and inspections."""

import typer

from terret_cli.commands.gate import evidence, proposals, releases, status

app = typer.Typer()
for module in (proposals, status, releases, evidence):
    app.add_typer(module.app)
