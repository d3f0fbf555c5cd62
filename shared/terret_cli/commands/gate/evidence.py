"""Looking behind a verdict: at its arithmetic, and at its held-out runs."""

from typing import Annotated, Literal

import typer

from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.commands.gate.options import IdArgument
from terret_cli.session import connect

app = typer.Typer()
PANEL = "Auditing"


@command(app, panel=PANEL)
def recompute(id: IdArgument, agent: AgentOption = None) -> Answer:
    """Work a verdict out again from the gate's stored runs. Nothing is run."""
    with connect(agent) as session:
        result = session.api.gate.recompute(id)
    verdict = result.recomputed
    comparison = "the recorded verdict" if result.same else "a verdict that DIFFERS from the recorded one"
    line = f"{verdict.runs:,} stored runs give {comparison}: {verdict.decision}."
    return Answer(result, [line, verdict.why], yes=result.same)


@command(app, panel=PANEL)
def inspect(
    id: IdArgument,
    reason: Annotated[str, typer.Option(help="Why, for the ledger. Quote no case in it.")],
    only: Annotated[
        Literal["fixed", "broken"] | None, typer.Option(help="Read just the fixed or the broken cases.")
    ] = None,
    offset: Annotated[int, typer.Option(min=0, help="Skip this many cases.")] = 0,
    limit: Annotated[int, typer.Option(min=1, max=100, help="Read at most this many cases.")] = 10,
    agent: AgentOption = None,
) -> Answer:
    """Read the held-out cases that a change broke or fixed. The ledger records each reading."""
    from terret.api.gate.inspections import InspectionRequest
    from terret_cli.render.inspections import describe

    request = InspectionRequest(reason=reason, only=only, offset=offset, limit=limit)
    with connect(agent) as session:
        inspection = session.api.gate.inspect(id, request)
        session.wait_until_recorded("inspector")
    return Answer(inspection, [*describe(inspection)])
