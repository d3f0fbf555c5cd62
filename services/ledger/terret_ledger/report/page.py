"""A report as one HTML page, which needs no other file."""

import asyncio
import re
from functools import partial
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from terret_ledger.chain.view import Chain
from terret_ledger.descriptions import phrases
from terret_ledger.descriptions.changes import describe_change, outcome_text
from terret_ledger.queries.changes import diff_of
from terret_ledger.report.contents import Report
from terret_runtime.web.pages.diffs import HIDDEN, revealed
from terret_runtime.web.pages.formats import FILTERS

MAX_DIFF_CHARS = 20_000
"""Of each file, on the page. The entries have all of it."""


class FileDiff(NamedTuple):
    """The start of one file's diff, and what is left out after it."""

    lines: list[str]
    chars_left_out: int
    hidden_left_out: int
    """How many of those are characters that a person cannot see."""


async def render_page(chain: Chain, report: Report) -> bytes:
    """The page, with a section and a diff for each change that reached users."""
    diffs = {}
    for change in report.changes:
        if change.released_at or any(step.state == "canary" for step in change.steps):
            diffs[change.key] = _split_by_file(await diff_of(chain, change) or "")
    template = _templates.get_template("report.html")
    describe = partial(describe_change, state=report.state)
    text = await asyncio.to_thread(template.render, vars(report), diffs=diffs, describe=describe)
    return text.encode()


def _split_by_file(patch: str) -> list[FileDiff]:
    files = []
    for text in filter(None, re.split(r"^(?=diff --git a/)", patch, flags=re.MULTILINE)):
        lines = text[:MAX_DIFF_CHARS].removesuffix("\n").split("\n")
        rest = text[MAX_DIFF_CHARS:]
        files.append(FileDiff(lines, len(rest), len(HIDDEN.findall(rest))))
    return files


def _reveal_text(value: object) -> object:
    """Spell out the invisible characters of every text that the template prints."""
    return revealed(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader("terret_ledger.report"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_reveal_text,
)
_templates.filters.update(FILTERS, time=phrases.time_text)
_templates.globals.update(phrases=phrases, outcome_text=outcome_text)
