"""Release control."""

import time
from typing import Annotated

import typer

from terret.errors import Refused
from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.commands.gate.proposals import (
    GATE,
    FolderArgument,
    IdArgument,
    Json,
    RefOption,
    path_of,
    read_harness,
)
from terret_cli.render.changes import describe_cautions, describe_release, describe_totals, standing
from terret_cli.render.console import short
from terret_cli.session import Session, connect
from terret_cli.staleness import check_code

app = typer.Typer()
PANEL = "Releasing"

ReasonOption = Annotated[str, typer.Option("--reason", help="Why, for the record.")]
RevisionOption = Annotated[
    str | None,
    typer.Option(
        metavar="REVISION", help="Refuse unless it is as `terret review` showed it, by its revision."
    ),
]


@command(app, panel=PANEL)
def approve(
    id: IdArgument, reason: ReasonOption = "", expect: RevisionOption = None, agent: AgentOption = None
) -> Answer:
    """Approve a change. The last approval releases it, with the changes that it is built on."""
    with connect(agent) as session:
        before = session.get("reviewer", path_of(id))
        # New controls are the cure for stale code, and an emergency rests on no verdict.
        if before["kind"] == "proposal":
            check_code(session)
        if before["rejudged"] and before["state"] == "waiting" and not expect:
            raise Refused(
                f"{id} was judged again after it first awaited review, so it may not be what you read. "
                f"Run `terret review {id}`, and approve it with the `--expect` that that gives."
            )
        diff = session.get("reviewer", f"{path_of(id)}/diff")
        body = {"reason": reason, "expected": expect or before["revision"]}
        change = _decide(session, f"{path_of(id)}/approve", body)
        status = session.get("reviewer", GATE)
    said = standing(change)
    if change["state"] == "waiting":
        missing = status["approvals"] - len(change["approvals"])
        said = (
            f"It needs {missing} more."
            if missing > 0
            else "It is released once the running canary has ended."
        )
    approved = {"release": before["release"], "cautions": before["cautions"]}
    answer = _answer(change | approved, status, f"{id} has your approval. {said}")
    shown = [*describe_cautions(before), *describe_release(diff), *describe_totals(before)]
    return Answer(answer.data, [*shown, *answer.shown])


@command(app, panel=PANEL)
def decline(
    id: IdArgument, reason: ReasonOption = "", expect: RevisionOption = None, agent: AgentOption = None
) -> Answer:
    """Decline a change, and void what was built on it. This also stops its judgement or its canary."""
    with connect(agent) as session:
        change = _decide(session, f"{path_of(id)}/decline", {"reason": reason, "expected": expect})
        return _answer(change, session.get("reviewer", GATE), f"{id} is declined.")


@command(app, panel=PANEL)
def rollback(
    version: Annotated[
        str | None,
        typer.Argument(help="A version that was live, by the start of its digest.", show_default=False),
    ] = None,
    reason: ReasonOption = "",
    expect: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Refuse unless this is the version taken back.")
    ] = None,
    agent: AgentOption = None,
) -> Answer:
    """Take back the running canary or the last release, or return to any earlier live version."""
    started = time.monotonic()
    with connect(agent) as session:
        body: Json = {"reason": reason, "to": version, "expected": expect}
        if not expect:
            body["expected"] = session.get("reviewer", GATE)["serving"]
            body["age_s"] = time.monotonic() - started  # another rollback may have come before that read
        status = _decide(session, f"{GATE}/rollback", body)
    return _answer(status, status, "Rolled back.")


@command(app, panel=PANEL)
def freeze(reason: ReasonOption = "", agent: AgentOption = None) -> Answer:
    """Stop all promotion. Judging and rolling back go on."""
    return _control(agent, "freeze", {"reason": reason}, "Releases are frozen.")


@command(app, panel=PANEL)
def unfreeze(
    reason: ReasonOption = "",
    expect: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Refuse unless this is the last approved version.")
    ] = None,
    agent: AgentOption = None,
) -> Answer:
    """Let releases go on."""
    return _control(agent, "unfreeze", {"reason": reason, "expected": expect}, "Releases can go on.")


@command(app, panel=PANEL)
def renew(reason: ReasonOption = "", agent: AgentOption = None) -> Answer:
    """Start the gate's attempts and budget again."""
    return _control(agent, "renew", {"reason": reason}, "The gate has all its attempts and its whole budget.")


@command(app, panel=PANEL)
def emergency(
    folder: FolderArgument,
    reason: ReasonOption,
    ref: RefOption = None,
    expect: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Refuse unless this is the live version.")
    ] = None,
    agent: AgentOption = None,
) -> Answer:
    """Ask for a harness to go live with no verdict. It takes two people, and is marked as ungated."""
    body = {"files": read_harness(folder), "reason": reason, "ref": ref, "expected": expect}
    with connect(agent) as session:
        change = _decide(session, f"{GATE}/emergencies", body, role="operator")
    said = f"It goes live, ungated, once a second person runs `terret approve {change['id']}`."
    return Answer(change, [*describe_cautions(change), said])


def _control(agent: str | None, action: str, body: Json, said: str) -> Answer:
    with connect(agent) as session:
        status = _decide(session, f"{GATE}/{action}", body)
    return _answer(status, status, said)


def _decide(session: Session, path: str, body: Json, role: str = "reviewer") -> Json:
    answer: Json = session.post(role, path, body)
    session.settle(role, "gate", "ledger")
    return answer


def _answer(data: Json, status: Json, said: str) -> Answer:
    pointers = {name: status[name] for name in ("best", "live")}
    return Answer(data | pointers, [said, f"Live: {short(status['live'])}. Best: {short(status['best'])}."])
