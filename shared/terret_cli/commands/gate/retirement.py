"""Retiring an agent, and bringing it back."""

from typing import Annotated

import typer

from terret_cli.commands.base import Answer, command
from terret_cli.console import short
from terret_cli.session import connect

app = typer.Typer()
PANEL = "Operating"

AgentArgument = Annotated[str, typer.Argument(help="The agent's name.")]
ReasonOption = Annotated[str, typer.Option("--reason", help="Why, for the record.")]


@command(app, panel=PANEL)
def retire(agent: AgentArgument, reason: ReasonOption) -> Answer:
    """Stop serving an agent's harness and taking its proposals and feedback. Its history stays."""
    from terret.api.gate.releases import Reason

    with connect(agent) as session:
        status = session.api.gate.retire(Reason(reason=reason))
        session.wait_until_recorded("operator")
    return Answer(status, [f"{agent} is retired. `terret reinstate {agent}` brings it back."])


@command(app, panel=PANEL)
def reinstate(agent: AgentArgument, reason: ReasonOption) -> Answer:
    """Bring a retired agent back, with the version and the controls that it had."""
    from terret.api.gate.releases import Reason

    with connect(agent) as session:
        status = session.api.gate.reinstate(Reason(reason=reason))
        session.wait_until_recorded("operator")
    return Answer(status, [f"{agent} is back, and {short(status.live)} is live."])
