"""The live harness, as files."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from terret.errors import Invalid
from terret_cli.commands.base import AgentOption, Answer, HarnessArgument, command
from terret_cli.console import err, short, show
from terret_cli.session import Session, connect

if TYPE_CHECKING:
    from terret_trials.harness_source import HarnessSource

app = typer.Typer()
WATCH_EVERY_S = 0.25


@command(app, panel="Agents")
def pull(
    folder: HarnessArgument = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail where the files differ.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep following the live version, and swap each one in whole.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite edits that were never proposed.")] = False,
    agent: AgentOption = None,
) -> Answer:
    """Write the live harness's files, and remove those that earlier versions left. Other files stay."""
    if check and watch:
        raise Invalid("Give --check or --watch, but not both.")
    if watch and folder is None:
        raise Invalid(
            "--watch turns DIR into a link. Name a folder for it, apart from the project's harness."
        )
    with connect(agent) as session:
        if watch and folder:
            return _watch(session.agent, folder)
        target = session.harness_source(folder)
        if check:
            return _check(session, target)
        return _write(session, target, force=force)


def _check(session: Session, target: "HarnessSource") -> Answer:
    from terret_cli.pulling import compare_with_live

    folder = target.root
    found = compare_with_live(session.api, target)
    faults = [
        f"  {path} {'differs' if (folder / path).exists() else 'is missing'}" for path in found.differing
    ]
    faults += [f"  {path} is left from an earlier version" for path in found.leftovers]
    headline = f"{folder} {'does not hold' if faults else 'holds'} the live version, {short(found.digest)}."
    return Answer(found._asdict(), [headline, *faults], yes=not faults)


def _write(session: Session, target: "HarnessSource", *, force: bool) -> Answer:
    from terret_cli.pulling import pull_live

    copies_in = session.project.state.folder if session.project and session.stack else None
    found = pull_live(session.api, target, force=force, copies_in=copies_in)
    lines = [f"{target.root} holds the live version, {short(found.digest)}."]
    lines += [f"  wrote {path}" for path in found.differing]
    lines += [f"  removed {path}" for path in found.leftovers]
    return Answer(found._asdict(), lines)


def _watch(agent: str, folder: Path) -> Answer:
    from terret import Client
    from terret_cli.login.store import token_source
    from terret_cli.project.mirror import Mirror

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    mirror = Mirror(folder)
    digest = None
    with suppress(KeyboardInterrupt), Client(agent, token=token_source()) as client:
        while True:
            live = client.harness()
            if live.digest != digest:
                edited = mirror.update(live.files)
                digest = live.digest
                if edited:
                    show(err, f"{folder} had edits, which are kept in {edited}.")
                show(err, f"{folder} holds the live version, {short(digest)}.")
            time.sleep(WATCH_EVERY_S)
    return Answer({"digest": digest}, ["Stopped."])
