"""The operator's commands: repairs, tokens and hosting."""

import typer

from terret_cli.commands.operations import hosting, login, parked, repair, tokens

app = typer.Typer()
for module in (login, repair, hosting):
    app.add_typer(module.app)
app.add_typer(parked.app, name="parked", rich_help_panel="Operating")
app.add_typer(tokens.app, name="token", rich_help_panel="Operating")
