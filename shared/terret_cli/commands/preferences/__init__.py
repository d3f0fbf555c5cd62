"""`terret preferences`: what is known of a user, and the miner."""

import typer

from terret_cli.commands.preferences import miner, users

group = typer.Typer(help="See, correct, export and erase what is known of a user.", no_args_is_help=True)
for module in (users, miner):
    group.add_typer(module.app)

app = typer.Typer()
app.add_typer(group, name="preferences", rich_help_panel="Agents")
