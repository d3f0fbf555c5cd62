"""Proposing a change, and reading the gate's answer."""

import subprocess
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from terret.errors import Forbidden, Invalid, NotFound, Unavailable
from terret.projects import enclosing
from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.render.changes import describe, describe_release
from terret_cli.render.console import err, show
from terret_cli.session import Session, connect
from terret_cli.staleness import check_code

app = typer.Typer()
GATE = "/gate/v1/agents/{agent}"
Json = dict[str, Any]

IdArgument = Annotated[str, typer.Argument(metavar="ID", help="A change, as `terret status` lists it.")]
FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that holds a whole harness.")]
OptionalFolderArgument = Annotated[
    Path | None,
    typer.Argument(metavar="[DIR]", help="By default, the project's harness.", show_default=False),
]
RefOption = Annotated[str | None, typer.Option(help="The ticket or pull request.")]


class Claim(StrEnum):
    better = "better"
    no_worse = "no-worse"
    cheaper = "cheaper"


@command(app, panel="Improving")
def propose(
    folder: OptionalFolderArgument = None,
    claim: Annotated[Claim, typer.Option(help="What the gate must find to accept it.")] = Claim.better,
    summary: Annotated[str, typer.Option("--summary", "-m", help="What it changes, and why.")] = "",
    ref: RefOption = None,
    gain: Annotated[
        float | None, typer.Option(min=-1, max=1, help="The gain that you expect, for the record.")
    ] = None,
    parent: Annotated[
        str | None,
        typer.Option(
            help="The version that you edited, or `live`: your edits alone are then applied to best. "
            "With `best`, the folder is judged as it is."
        ),
    ] = None,
    wait: Annotated[bool, typer.Option(help="Wait for the verdict.")] = True,
    agent: AgentOption = None,
) -> Answer:
    """Submit a harness to be judged against the best version, and wait for the verdict."""
    with connect(agent) as session:
        folder = folder or project_harness(session)
        body: Json = {"files": read_harness(folder), "claim": claim, "summary": summary, "parent": parent}
        body |= {"ref": ref, "commit": _commit(folder), "claimed_gain": gain}
        check_code(session)
        change = session.post("author", f"{GATE}/proposals", body)
        if not wait:
            session.settle("author", "gate", "ledger")
            return Answer(
                change, [f"{change['id']} is submitted. Follow it with `terret review {change['id']}`."]
            )
        return _verdict(session, change["id"])


@command(app, panel="Releasing")
def recheck(
    against: Annotated[
        str | None, typer.Option(help="A version that was live. By default, the last.")
    ] = None,
    claim: Claim = Claim.better,
    agent: AgentOption = None,
) -> Answer:
    """Judge the live version against an earlier one again, for when the model or the tools have changed."""
    with connect(agent) as session:
        check_code(session)
        change = session.post("reviewer", f"{GATE}/rechecks", {"against": against, "claim": claim})
        return _verdict(session, change["id"])


@command(app, panel="Releasing")
def review(id: IdArgument, agent: AgentOption = None) -> Answer:
    """Show a change, its evidence, and the whole diff that approving it would release."""
    with connect(agent) as session:
        change = session.get("reviewer", path_of(id))
        diff: Json = {}
        with suppress(Forbidden):
            diff = session.get("reviewer", f"{path_of(id)}/diff")
    shown = [*describe(change), *describe_release(diff)]
    lines = diff.get("diff", "").replace("\r\n", "␍\n").rstrip("\n")
    return Answer(change | diff, [*shown, *(["", lines] if lines else [])])


@command(app, panel="Auditing")
def recompute(id: IdArgument, agent: AgentOption = None) -> Answer:
    """Work a verdict out again from the gate's stored runs. Nothing is run."""
    with connect(agent) as session:
        found = session.get("auditor", f"{path_of(id)}/recomputed")
    again = found["recomputed"]
    said = "the recorded verdict" if found["same"] else "a verdict that DIFFERS from the recorded one"
    line = f"{again['runs']:,} stored runs give {said}: {again['decision']}."
    return Answer(found, [line, again["why"]], yes=found["same"])


def project_harness(session: Session) -> Path:
    """The harness folder of the project that the command runs in."""
    project = session.project
    if project is None or project.agent != session.agent:
        raise Invalid(f"This is not the project of {session.agent}, so name the harness's folder.")
    return project.folder / project.harness


def read_harness(folder: Path) -> dict[str, str]:
    """Its files go to the ledger and the proposer, so the held-out suite must not be among them."""
    from terret import harness
    from terret_cli.project.config import load_or_last_applied

    if project_folder := enclosing(Path.cwd()):
        project, _ = load_or_last_applied(project_folder)
        heldout = (project.folder / project.suites.heldout).resolve()
        if heldout.is_relative_to(folder.resolve()):
            raise Invalid(f"{folder} holds the held-out suite. Name the harness's own folder.")
    return harness.read(folder)


def path_of(id: str) -> str:
    if not id.replace("-", "").replace("_", "").isalnum():
        raise Invalid(f"{id!r} is not the id of a change.")
    return f"{GATE}/changes/{id}"


def await_decision(session: Session, id: str) -> Json:
    """The change once it is decided and recorded. A fault is raised."""
    paused = None
    with err.status("Waiting for the gate…") as spinner:
        while (change := session.get("reviewer", path_of(id), wait=1))["state"] in ("queued", "judging"):
            with suppress(Forbidden, NotFound):
                course = session.get("reviewer", f"{path_of(id)}/course")
                spinner.update(f"Judging: {course['runs']:,} runs, ${course['cost_usd']:,.2f}")
                if paused != (paused := course["paused"]) and paused:
                    show(err, f"Paused: {paused}")
    session.settle("reviewer", "gate", "ledger")
    if change["fault"]:
        raise (Invalid if change["fault"] == "invalid" else Unavailable)(change["reason"])
    return dict(change)


def _verdict(session: Session, id: str) -> Answer:
    change = await_decision(session, id)
    return Answer(change, [*describe(change)], yes=change["decision"] == "accepted")


def _commit(folder: Path) -> str | None:
    """The git commit that the folder stands at, marked `-dirty` where the folder differs from it."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=folder, stderr=subprocess.DEVNULL).decode(
            errors="replace"
        )

    try:
        dirty = git("status", "--porcelain", "--", ".") or not git("ls-files")
        return git("rev-parse", "HEAD").strip() + "-dirty" * bool(dirty)
    except (OSError, subprocess.CalledProcessError):
        return None
