"""Applying a project, and starting and stopping its embedded stack."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from terret.errors import Unavailable
from terret_cli.commands.base import Answer, command
from terret_cli.console import err, short, show
from terret_cli.project.state import StateFolder
from terret_cli.session import connect_to_apply

if TYPE_CHECKING:
    from terret_cli.embedded.local import LocalStack

app = typer.Typer()
PANEL = "Projects"
OUTCOMES = {"registered": "is registered", "unchanged": "is unchanged", "pending": "has a change to review"}


@command(app, panel=PANEL)
def apply(
    again: Annotated[bool, typer.Option("--again", help="Ask for declined controls once more.")] = False,
) -> Answer:
    """Register the agent, its suites and its policy. A later change of the controls waits for approval."""
    from terret_cli.applying import apply_project

    with connect_to_apply() as (session, project):
        applied = apply_project(session.api, project, deployed=session.stack is None, again=again)
    return Answer(applied, [f"{project.agent} {OUTCOMES[applied.state]}. Live: {short(applied.live)}."])


@command(app, panel=PANEL)
def up(
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Return once it is ready.")] = False,
) -> Answer:
    """Start the embedded stack on free loopback ports, and apply the project."""
    from terret_cli.applying import apply_project
    from terret_cli.embedded.local import LocalStack
    from terret_cli.embedded.secrets import read_credentials

    with connect_to_apply(embedded=True) as (session, project):
        apply_project(session.api, project, deployed=False)
        state = project.state
        stack = LocalStack.read(state)
        sign_in = read_credentials(state).sign_in_link(stack.urls["gate"])
        data = stack.model_dump(exclude={"nats", "tokens"}) | {"file": str(state.local), "sign_in": sign_in}
        lines = _describe(stack, state, sign_in)
        if detach:
            state.detached.touch()
            return Answer(data, [*lines, "Stop it with `terret down`."])
        show(err, *lines, "Stop it with Ctrl-C.")
        _wait_for_stop(state)
    return Answer(data, ["Stopped."])


@command(app, panel=PANEL)
def down() -> Answer:
    """Stop the embedded stack."""
    from terret_cli.embedded.lease import stop

    stopped = stop(StateFolder.near(Path.cwd()))
    return Answer({"stopped": stopped}, ["Stopped." if stopped else "Nothing was running."])


def _describe(stack: "LocalStack", state: StateFolder, sign_in: str) -> list[str]:
    from terret_trials.sandbox import landlock

    return [
        f"Terret is up for {stack.agent}.",
        *(f"  {name:<12}{url}/{name}/" for name, url in stack.urls.items()),
        f"Sign in to the pages: {sign_in}",
        landlock.describe(),
        f"Tokens and the agent's NATS URL are in {state.local}.",
    ]


def _wait_for_stop(state: StateFolder) -> None:
    from terret_cli.embedded.lease import stop

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while state.running.is_held():
            time.sleep(0.5)
        if state.local.exists():
            raise Unavailable(f"The embedded stack was killed. See {state.log}.")
    stop(state)
