"""Commands that read suites and results, with no stack."""

import typer

from terret_cli.commands.suites import adding, compare, files

app = typer.Typer()
app.add_typer(compare.app)
files.app.add_typer(adding.app)
app.add_typer(files.app, name="suite", rich_help_panel="Suites and results")
