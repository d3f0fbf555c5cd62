"""Commands that read suites and results, with no stack."""

import typer

from terret_cli.commands.suites import compare, files

app = typer.Typer()
app.add_typer(compare.app)
app.add_typer(files.app, name="suite", rich_help_panel="Suites and results")
