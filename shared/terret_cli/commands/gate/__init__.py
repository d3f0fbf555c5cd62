"""The gate's commands: proposals, releases, retirement, status and inspections."""

import typer

from terret_cli.commands.gate import evidence, proposals, releases, retirement, status

app = typer.Typer()
for module in (proposals, status, releases, retirement, evidence):
    app.add_typer(module.app)
