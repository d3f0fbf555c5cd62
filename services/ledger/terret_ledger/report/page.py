"""A report as one HTML page, which needs no other file."""

import asyncio

from jinja2 import Environment, PackageLoader, StrictUndefined

from terret.api.ledger import Measurement
from terret_ledger.chain.view import Chain
from terret_ledger.queries.changes import diff_of
from terret_ledger.report.contents import Report

MAX_DIFF_CHARS = 20_000
"""On the page. The entry has all of it."""

_templates = Environment(
    loader=PackageLoader("terret_ledger.report"), autoescape=True, undefined=StrictUndefined
)


async def render_page(chain: Chain, report: Report) -> bytes:
    """The page, with the diff of each change that took effect."""
    diffs = {}
    for change in report.changes:
        diff = await diff_of(chain, change) if change.released_at else None
        if diff:
            notice = "\n… the rest is in the entry.\n" if len(diff) > MAX_DIFF_CHARS else ""
            diffs[change.key] = diff[:MAX_DIFF_CHARS] + notice
    template = _templates.get_template("report.html")
    text = await asyncio.to_thread(template.render, vars(report), diffs=diffs, describe=describe_measurement)
    return text.replace("\0", "�").encode()


def describe_measurement(measured: Measurement) -> list[tuple[str, str]]:
    """Each version's own results and the cases that changed, as labelled sentences."""
    facts = []
    for name, totals in (("Baseline", measured.baseline), ("Candidate", measured.candidate)):
        if isinstance(totals, dict):
            score = totals.get("score")
            shown = f"{100 * score:.1f}" if isinstance(score, int | float) else "No score"
            runs = f"{totals.get('runs')} runs, of which {totals.get('failed')} failed"
            facts.append((name, f"{shown} in {runs}"))
    if measured.fixed is not None:
        facts.append(("Cases", f"{measured.fixed} fixed, {measured.broken} broken"))
    if isinstance(measured.uncovered, list) and measured.uncovered:
        facts.append(("Not covered", ", ".join(map(str, measured.uncovered))))
    return facts
