"""Starting, stopping and registering."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from terret.errors import Unavailable
from terret_cli.commands.base import Answer, command
from terret_cli.project.state import StateFolder
from terret_cli.render.console import err, short, show
from terret_cli.session import connect

app = typer.Typer()
PANEL = "Projects"


@command(app, panel=PANEL)
def apply(
    again: Annotated[bool, typer.Option("--again", help="Ask for declined controls once more.")] = False,
) -> Answer:
    """Register the agent, its suites and its policy. A later change of the controls waits for approval."""
    with connect(apply=True, again=again) as session:
        applied = session.applied
    said = {"registered": "is registered", "unchanged": "is unchanged", "pending": "has a change to review"}
    return Answer(applied, [f"{session.agent} {said[applied['state']]}. Live: {short(applied['live'])}."])


@command(app, panel=PANEL)
def up(
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Return once it is ready.")] = False,
) -> Answer:
    """Start the embedded stack on free loopback ports, and apply the project."""
    from terret_cli.embedded.secrets import read_credentials

    state = StateFolder.near(Path.cwd())
    with connect(apply=True, embedded=True) as session:
        local = session.local
        summary = {key: local[key] for key in ("agent", "urls", "pids", "protection")} | {
            "file": str(state.local),
            "sign_in": read_credentials(state).sign_in_link(local["urls"]["gate"]),
        }
        if detach:
            state.detached.touch()
            return Answer(summary, [*_describe(summary), "Stop it with `terret down`."])
        show(err, *_describe(summary), "Stop it with Ctrl-C.")
        _wait_for_stop(state)
    return Answer(summary, ["Stopped."])


@command(app, panel=PANEL)
def down() -> Answer:
    """Stop the embedded stack."""
    from terret_cli.embedded.lease import stop

    stopped = stop(StateFolder.near(Path.cwd()))
    return Answer({"stopped": stopped}, ["Stopped." if stopped else "Nothing was running."])


def _describe(summary: dict[str, Any]) -> list[str]:
    from terret_trials.sandbox.landlock import describe

    return [
        f"Terret is up for {summary['agent']}.",
        *(f"  {name:<12}{url}/{name}/" for name, url in summary["urls"].items()),
        f"Sign in to the pages: {summary['sign_in']}",
        describe(),
        f"Tokens and the agent's NATS URL are in {summary['file']}.",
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
