"""Ways for an agent to join without importing the client."""

import json
from typing import Annotated

import typer

from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.session import connect

app = typer.Typer()
PANEL = "Agents"


@command(app, panel=PANEL)
def mcp(
    user: Annotated[str | None, typer.Option(help="Serve this one user, whoever the model names.")] = None,
    agent: AgentOption = None,
) -> Answer:
    """Serve context, skill choice and feedback as MCP tools, on standard input and output."""
    from terret import Client
    from terret_cli.login.store import token_source
    from terret_cli.mcp_server import build

    with connect(agent) as session, Client(session.agent, token=token_source()) as client:
        build(client, user).run()
    raise typer.Exit  # standard output belongs to the protocol


@command(app, panel=PANEL)
def asyncapi() -> Answer:
    """Print the AsyncAPI document of every subject and event."""
    from terret_runtime.messaging.asyncapi import document

    described = document()
    return Answer(described, [json.dumps(described, indent=2)])
