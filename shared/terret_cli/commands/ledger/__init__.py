"""`terret ledger`: verification and history."""

import typer

from terret_cli.commands.ledger import history, verification

group = typer.Typer(help="What happened, and the proof of it.", no_args_is_help=True)
for module in (verification, history):
    group.add_typer(module.app)

app = typer.Typer()
app.add_typer(group, name="ledger", rich_help_panel="Auditing")
