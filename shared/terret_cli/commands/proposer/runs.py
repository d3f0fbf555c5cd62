"""The dev runs, and the weaknesses that they show."""

import json
from typing import Annotated, Any
from urllib.parse import quote

import typer

from terret.errors import Invalid, Unavailable
from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.commands.proposer.campaigns import CAMPAIGNS, PANEL, PROPOSER, follow
from terret_cli.render.console import short, table
from terret_cli.session import Session, connect

app = typer.Typer()


@command(app, panel=PANEL)
def weaknesses(agent: AgentOption = None) -> Answer:
    """Group the best version's failed dev runs by cause. Where it has no runs yet, make some."""
    with connect(agent) as session:
        if not (found := session.get("author", f"{PROPOSER}/weaknesses"))["runs"]:
            _survey(session)
            found = session.get("author", f"{PROPOSER}/weaknesses")
    rows = [
        (
            one["title"] + (" *" if one["outside"] else ""),
            f"{one['runs']:,}",
            f"{one['cases']:,}",
            f"${one['cost_usd']:,.2f}",
            "".join(one["examples"][:1]),
        )
        for one in found["weaknesses"]
    ]
    score = f"{found['score'] or 0:.1%} on {found['cases']:,} dev cases, in {found['runs']:,} runs"
    shown: list[Any] = [f"{short(found['version'])} scores {score}."]
    if rows:
        shown.append(table(["Weakness", "Runs", "Cases", "Cost", "terret trace …"], rows))
    if any(one["outside"] for one in found["weaknesses"]):
        shown.append("* The cause lies outside the harness. A person must mend it; no wording is proposed.")
    shown += [
        f"{one['users']:,} users share a preference: {one['instruction']}" for one in found["preferences"]
    ]
    return Answer(found, shown)


@command(app, panel=PANEL)
def runs(
    version: Annotated[str | None, typer.Option(help="The start of its digest. By default, best.")] = None,
    case: Annotated[str | None, typer.Option(help="Only this case's.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only those that scored below 1.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1_000)] = 50,
    offset: Annotated[int, typer.Option(min=0)] = 0,
    agent: AgentOption = None,
) -> Answer:
    """List a version's dev runs."""
    with connect(agent) as session:
        found = session.get(
            "author",
            f"{PROPOSER}/runs",
            version=version,
            case=case,
            failed=failed,
            limit=limit,
            offset=offset,
        )
    rows = (
        (run["id"], f"{run['score']:.2g}", f"${run['cost_usd']:,.3f}", f"{run['seconds']:.2f}", run["output"])
        for run in found["runs"]
    )
    grid = table(["Run", "Score", "Cost", "Seconds", "Output"], rows)
    grid.columns[0].no_wrap = True
    return Answer(
        found, [grid, f"{len(found['runs']):,} of {found['total']:,} runs of {short(found['version'])}."]
    )


@command(app, panel=PANEL)
def trace(
    id: Annotated[str, typer.Argument(help="From `terret runs`.")], agent: AgentOption = None
) -> Answer:
    """Show one dev run in full."""
    with connect(agent) as session:
        run = session.get("author", f"{PROPOSER}/runs/{quote(id, safe='')}")
    parts = [
        f"{name.capitalize()}: {run[name] if isinstance(run[name], str) else _indented(run[name])}"
        for name in ("input", "expected", "output", "error", "trace")
        if run[name] is not None
    ]
    heading = f"Scored {run['score']:.2g} in {run['seconds']:.2f} s, for ${run['cost_usd']:,.3f}."
    return Answer(run, [heading, *parts])


def _survey(session: Session) -> None:
    latest = session.get("author", CAMPAIGNS, limit=1)
    if latest and not latest[0]["stopped"]:
        return
    ended = follow(session, session.post("author", CAMPAIGNS, {"survey_only": True}))
    if failure := {"broken": Invalid, "unavailable": Unavailable}.get(ended["stopped"]):
        raise failure(ended["reason"])


def _indented(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
