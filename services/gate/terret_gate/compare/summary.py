"""A report as Markdown, for a pull request."""

import re

from terret.markdown import code_span
from terret_gate.compare.comparison import Measure, Report

OUTCOMES = {True: "cleared", False: "harmed", None: "no harm proven"}


def markdown(report: Report) -> str:
    """The whole report as Markdown."""
    # The only users' text in the sentence is a slice's name, in quotes.
    why = re.sub(r"""(['"])(.*)\1""", lambda match: code_span(match[2]), report.why)
    parts = [f"### Terret: {report.decision}", f"{why} {headline(report)}", _table(*sides(report))]
    if report.slices:
        columns, rows = slices(report)
        parts.append(_table(columns, [[code_span(name), *rest] for name, *rest in rows]))
    if report.notes:
        parts.append("\n".join(f"- {note}" for note in report.notes))
    moved = report.worsened + report.improved
    if moved:
        rows = [[code_span(move.case), f"{move.baseline:.2f}", f"{move.candidate:.2f}"] for move in moved]
        table = _table(["Case", "Baseline", "Candidate"], rows)
        parts.append(f"<details><summary>Cases that moved most</summary>\n\n{table}\n\n</details>")
    return "\n\n".join(parts) + "\n"


def headline(report: Report) -> str:
    """The sentence that gives the gain and its interval."""
    if not report.cases:
        return "No change in score is measured."
    sure = (
        "exactly" if report.confidence == 1 else f"{100 * report.confidence:.4g}% interval {_range(report)}"
    )
    scope = "1 case" if report.cases == 1 else f"{report.cases:,} cases"
    return (
        f"On {scope} the score changes by {report.gain:+.3f} ({sure}). The verdict is for {report.holds_for}."
    )


def sides(report: Report) -> tuple[list[str], list[list[str]]]:
    """The columns and rows of the table of both versions."""
    return ["", "Score", "Runs", "Failed", "Cost of a run"], [
        [
            name,
            f"{side.score:.3f}",
            f"{side.runs:,}",
            f"{side.failed:,}",
            "–" if side.usd_per_run is None else f"${side.usd_per_run:.4f}",
        ]
        for name, side in (("Baseline", report.baseline), ("Candidate", report.candidate))
    ]


def slices(report: Report) -> tuple[list[str], list[list[str]]]:
    """The columns and rows of the table of slices."""
    return ["Slice", "Cases", "Gain", "Interval", "Outcome"], [
        [name, f"{found.cases:,}", f"{found.gain:+.3f}", _range(found), OUTCOMES[found.passed]]
        if found.cases
        else [name, "0", "–", "–", "not measured: every case is in error"]
        for name, found in report.slices.items()
    ]


def _range(found: Measure) -> str:
    return f"{found.low:+.3f} to {found.high:+.3f}"


def _table(columns: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [columns, ["---"] * len(columns), *rows])
