"""Finding and mending what is wrong with a running Terret."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from terret.errors import Invalid, Unavailable
from terret.projects import enclosing
from terret.services import SERVICES
from terret_cli.commands.base import Answer, command
from terret_cli.commands.operations.hosting import ServiceName
from terret_cli.render.console import table
from terret_cli.session import Session, connect
from terret_cli.staleness import diagnose_code

app = typer.Typer()
PANEL = "Operating"
DOCTOR_TIMEOUT_S = 4
app.add_typer(
    parked := typer.Typer(no_args_is_help=True),
    name="parked",
    help="Messages that a service could not handle.",
    rich_help_panel=PANEL,
)
AnyService = Annotated[ServiceName | None, typer.Argument(help="By default, all four.")]


class Finding(NamedTuple):
    service: str
    problem: str
    remedy: str


@command(app, panel=PANEL)
def doctor() -> Answer:
    """Say what is wrong, and how to mend it."""
    try:
        with connect() as session:
            session.patience_s = 2
            session.timeout_s = DOCTOR_TIMEOUT_S
            findings = list(_examine(session))
    except Invalid as fault:
        if enclosing(Path.cwd()) is None:
            raise
        findings = [Finding("project", str(fault), "No service was examined. Mend this, and ask again.")]
    lines = [line for one in findings for line in (f"{one.service}: {one.problem}", f"  {one.remedy}")]
    return Answer(
        {"ok": not findings, "findings": [one._asdict() for one in findings]},
        lines or ["All four services are ready, every feed is taken in, and nothing is parked."],
        yes=not findings,
    )


@command(parked, "list")
def list_parked(service: AnyService = None) -> Answer:
    """List them, with those that wait behind them."""
    return _parked("GET", "parked", service)


@command(parked)
def retry(service: AnyService = None) -> Answer:
    """Try them again in order, and list those that remain."""
    remaining = _parked("POST", "parked/retry", service)
    return Answer(remaining.data, remaining.shown, yes=not remaining.data["parked"])


@command(app, panel=PANEL)
def rebuild(service: ServiceName) -> Answer:
    """Make a service's projections again from its log."""
    with connect() as session:
        rebuilt = session.post("operator", f"/{service}/v1/projections/rebuild")
    return Answer(rebuilt, [f"Rebuilt the {service} projections."])


def _parked(method: str, path: str, service: str | None) -> Answer:
    with connect() as session:
        found = [
            {"service": name, **one}
            for name in ([service] if service else SERVICES)
            for one in session.call("operator", method, f"/{name}/v1/{path}")
        ]
    columns = ("service", "id", "source", "agent", "reason")
    rows = [[str(one[column] or "") for column in columns] for one in found]
    return Answer({"parked": found}, [table(columns, rows) if found else "Nothing is parked."])


def _examine(session: Session) -> Iterator[Finding]:
    feeds: dict[str, Any] = {}
    for name in SERVICES:
        try:
            problems = session.get("operator", f"/{name}/v1/problems")
            feeds[name] = session.get("operator", f"/{name}/v1/feeds")
        except Unavailable as error:
            yield Finding(name, str(error), "See that it runs and reaches its database; its log says more.")
        else:
            yield from (Finding(name, **problem) for problem in problems)
    for owner, state in feeds.items():
        for reader in state["logged"].keys() & feeds.keys():
            try:
                session.settle("operator", owner, reader)
            except Unavailable:
                behind = state["logged"][reader] - feeds[reader]["received"].get(owner, 0)
                yield Finding(
                    reader,
                    f"It is {behind:,} event(s) behind the {owner}.",
                    f"Read its log. If streams were lost, run `terret provision {owner}`.",
                )
    if session.project_fault:
        yield Finding("project", str(session.project_fault), "Mend it, and run `terret apply`.")
    elif "gate" in feeds and (stale := diagnose_code(session)):
        yield Finding("project", stale.problem, stale.remedy)
