"""The arguments and options that several of the gate's commands take."""

from typing import Annotated

import typer

IdArgument = Annotated[str, typer.Argument(metavar="ID", help="A change, as `terret status` lists it.")]
RefOption = Annotated[str | None, typer.Option(help="The ticket or pull request.")]
