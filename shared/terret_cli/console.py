"""The terminal, and the ways to write tables and figures that all commands share."""

import json
import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table

# No markup, so that users' text stays text. Style with `rich.text.Text`.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
"""For progress and warnings, which stay out of `--json`."""

CONTROL_CHARACTERS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def show(console: Console, *parts: RenderableType) -> None:
    """Print lines and tables. A line is never folded, so that a path or an id in it can be copied."""
    for part in parts:
        console.print(_without_control_characters(part), soft_wrap=isinstance(part, str))


def table(
    columns: Sequence[str],
    rows: Iterable[Sequence[RenderableType]],
    title: str | None = None,
    *,
    unfolded: str | None = None,
    right_aligned: Sequence[str] = (),
) -> Table:
    """A table whose cells are folded to fit. The `unfolded` column holds ids, which people copy."""
    grid = Table(box=box.SIMPLE_HEAD, title=title, title_justify="left", pad_edge=False)
    for column in columns:
        grid.add_column(
            column,
            overflow="fold",
            no_wrap=column == unfolded,
            justify="right" if column in right_aligned else "left",
        )
    for row in rows:
        grid.add_row(*map(_without_control_characters, row))
    return grid


def short(digest: str | None) -> str:
    """The start of a digest, which is enough to name a version."""
    return digest[:12] if digest else "none"


def points(gain: float | None) -> str:
    """A gain in score, as points out of 100."""
    return "–" if gain is None else f"{100 * gain:+z.1f}"


def as_text(value: object, *, indent: int | None = None) -> str:
    """A text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, indent=indent, ensure_ascii=False)


def _without_control_characters(part: RenderableType) -> RenderableType:
    """Replace the characters by which users' text could command the terminal."""
    return CONTROL_CHARACTERS.sub("�", part.replace("\r\n", "\n")) if isinstance(part, str) else part
