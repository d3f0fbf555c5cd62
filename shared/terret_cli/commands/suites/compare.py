"""Judging results that were recorded elsewhere."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from pydantic import ValidationError
from rich.console import RenderableType

from terret.errors import Invalid, explain
from terret_cli.commands.base import Answer, command
from terret_cli.console import table

app = typer.Typer()


Claim = Literal["better", "no-worse"]


@command(app, panel="Suites and results")
def compare(
    a: Annotated[Path, typer.Argument(help="The baseline's results: a file or a folder.")],
    b: Annotated[Path, typer.Argument(help="The candidate's results.")],
    claim: Annotated[Claim, typer.Option(help="What the candidate must show.")] = "better",
    fail_on: Annotated[
        Literal["harm"] | None, typer.Option(help="In place of a claim: fail only where harm is proven.")
    ] = None,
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
    scale: Annotated[str | None, typer.Option(metavar="1-5", help="The worst and the best score.")] = None,
    slice_by: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="A column, or a key of the metadata, with slices.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(help="The system to read, where A holds several.")] = None,
    candidate: Annotated[str | None, typer.Option(help="The system to read, where B holds several.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a summary for a pull request.")] = False,
) -> Answer:
    """Judge two sets of results: tables, JUnit, Inspect, promptfoo, or a benchmark's such as SWE-bench."""
    from terret.policy import Policy
    from terret_gate import compare as results
    from terret_gate.compare import summary

    try:
        policy = Policy(min_gain=min_gain, margin=margin, alpha=alpha, protected=_protected(protect or []))
    except ValidationError as error:
        raise Invalid(f"{explain(error)}.") from None
    baseline_results = results.read_results(a, baseline, metric, scale, slice_by or [])
    candidate_results = results.read_results(b, candidate, metric, scale, slice_by or [])
    if fail_on:
        report = results.check_for_harm(baseline_results, candidate_results, policy, deterministic)
    else:
        report = results.compare(baseline_results, candidate_results, policy, claim, deterministic)
    text = results.markdown(report)
    tables = [table(*summary.sides(report))]
    if report.slices:
        tables.append(table(*summary.slices(report)))
    shown: list[RenderableType] = [
        f"{report.decision.capitalize()}. {report.why}",
        summary.headline(report),
        *tables,
        *report.notes,
    ]
    return Answer(
        report.model_dump() | {"markdown": text},
        [text] if markdown else shown,
        yes=report.decision in ("accepted", "no harm proven"),
    )


def _protected(options: list[str]) -> dict[str, Any]:
    """The loss to rule out for each slice, as it was typed. The policy checks the numbers."""
    losses = {}
    for option in options:
        name, equals, loss = option.rpartition("=")
        if not equals:
            raise Invalid(f"--protect takes a slice and a loss, as in {option}=0.2.")
        losses[name] = loss
    return losses
