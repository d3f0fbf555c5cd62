"""The options that several of the ledger's commands take."""

from typing import Annotated

import typer

Since = Annotated[
    str | None, typer.Option(help="From this date or time on: 2027-01-31, 2027-01-31T09:00+01:00.")
]
Until = Annotated[str | None, typer.Option(help="Up to, but without, this date or time. UTC unless it says.")]
