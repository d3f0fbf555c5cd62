"""Judging results that were recorded elsewhere."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError
from rich.console import RenderableType

from terret.errors import Invalid, explain
from terret_cli.commands.base import Answer, command
from terret_cli.render.console import table

app = typer.Typer()


class Claim(StrEnum):
    BETTER = "better"
    NO_WORSE = "no-worse"


@command(app, panel="Suites and results")
def compare(
    a: Annotated[Path, typer.Argument(help="The baseline's results: a file or a folder.")],
    b: Annotated[Path, typer.Argument(help="The candidate's results.")],
    claim: Annotated[Claim, typer.Option(help="What the candidate must show.")] = Claim.BETTER,
    min_gain: Annotated[float, typer.Option(help="The smallest gain worth finding.")] = 0.05,
    margin: Annotated[float, typer.Option(help="The loss that `no-worse` must rule out.")] = 0.05,
    alpha: Annotated[float, typer.Option(help="The chance of a false accept.")] = 0.05,
    protect: Annotated[
        list[str] | None, typer.Option(metavar="SLICE=LOSS", help="A loss to rule out.")
    ] = None,
    deterministic: Annotated[
        bool, typer.Option("--deterministic", help="A rerun would change nothing.")
    ] = False,
    metric: Annotated[str | None, typer.Option(help="The column, scorer or reward that counts.")] = None,
    baseline: Annotated[str | None, typer.Option(help="The system to read, where A holds several.")] = None,
    candidate: Annotated[str | None, typer.Option(help="The system to read, where B holds several.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a summary for a pull request.")] = False,
) -> Answer:
    """Judge two result files: CSV, JSON Lines, JUnit, Inspect, promptfoo, SWE-bench, Harbor or tau-bench."""
    from terret_gate import Policy
    from terret_gate import compare as results
    from terret_gate.compare import summary

    if malformed := [one for one in protect or [] if "=" not in one]:
        raise Invalid(f"--protect takes a slice and a loss, as in {malformed[0]}=0.2.")
    protected: dict[str, Any] = dict(one.rsplit("=", 1) for one in protect or [])
    try:
        policy = Policy(min_gain=min_gain, margin=margin, alpha=alpha, protected=protected)
    except ValidationError as error:
        raise Invalid(f"{explain(error)}.") from None
    old, new = results.read_results(a, baseline, metric), results.read_results(b, candidate, metric)
    report = results.compare(
        old, new, policy, "better" if claim is Claim.BETTER else "no-worse", deterministic
    )
    text = results.markdown(report)
    tables = [table(*summary.sides(report)), *([table(*summary.slices(report))] if report.slices else [])]
    shown: list[RenderableType] = [
        f"{report.decision.capitalize()}. {report.why}",
        summary.headline(report),
        *tables,
        *report.notes,
    ]
    return Answer(
        report.model_dump() | {"markdown": text},
        [text] if markdown else shown,
        yes=report.decision == "accepted",
    )
