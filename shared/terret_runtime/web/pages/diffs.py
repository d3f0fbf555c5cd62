"""A patch as rows to show, with nothing in it hidden from the reader."""

import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from markupsafe import Markup, escape
from rapidfuzz.distance import Postfix, Prefix

MAX_LINES = 5_000
# What a model reads and a person cannot see: controls, zero widths, changes of direction, selectors and tags.
HIDDEN = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u2028-\u202e\u2060-\u206f"
    "\u3164\ufe00-\ufe0e\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e0fff]"
)
KINDS = {"+": "added", "-": "removed", " ": "same", "@": "hunk", "\\": "note"}


@dataclass
class Line:
    """A row of a diff, with its numbers in the old and the new file."""

    kind: str
    text: str
    old: int | None = None
    new: int | None = None
    changed: tuple[int, int] = (0, 0)
    """The part that differs from the line which it replaces, or which replaces it."""

    @property
    def html(self) -> Markup:
        start, end = self.changed
        parts = map(revealed, (self.text[:start], self.text[start:end], self.text[end:]))
        return Markup("{}<mark>{}</mark>{}").format(*parts) if start < end else revealed(self.text)


@dataclass
class File:
    """One file's rows."""

    path: str
    note: str = ""
    lines: list[Line] = field(default_factory=list)

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


@dataclass
class Diff:
    """A whole patch, and how many of its lines were too many to show."""

    files: list[File]
    left_out: int


def revealed(text: str) -> Markup:
    """The text as HTML, with each invisible character spelt out."""
    escaped = str(escape(text))
    return Markup(HIDDEN.sub(lambda hidden: f'<span class="unseen">U+{ord(hidden[0]):04X}</span>', escaped))


def parse(patch: str) -> Diff:
    """The rows of a patch that `terret.harness.diff` wrote."""
    lines = patch.removesuffix("\n").split("\n") if patch else []
    sections: list[tuple[str, list[str]]] = []
    for text in lines[:MAX_LINES]:
        if text.startswith("diff --git a/"):
            both_paths = text.removeprefix("diff --git a/")
            path_length = (len(both_paths) - len(" b/")) // 2
            sections.append((both_paths[:path_length], []))
        elif sections:
            sections[-1][1].append(text)
        else:
            sections.append(("", [text]))
    files = [_parse_file(path, texts) for path, texts in sections]
    return Diff(files, max(0, len(lines) - MAX_LINES))


def _parse_file(path: str, texts: list[str]) -> File:
    file = File(path)
    old = new = 0
    for text in texts:
        kind = KINDS.get(text[:1], "note")
        if hunk := re.match(r"@@ -(\d{1,9})\S* \+(\d{1,9})", text):
            old = int(hunk[1])
            new = int(hunk[2])
            file.lines.append(Line("hunk", text))
        elif text.endswith("file mode 100644") and not file.lines:
            file.note = text.partition(" ")[0]
        elif file.lines or not text.startswith(("--- ", "+++ ")):
            in_old = kind in ("same", "removed")
            in_new = kind in ("same", "added")
            shown = text[1:] if in_old or in_new else text
            file.lines.append(Line(kind, shown, old if in_old else None, new if in_new else None))
            old += in_old
            new += in_new
    _mark_changes(file.lines)
    return file


def _mark_changes(lines: list[Line]) -> None:
    """Mark where in each replaced line the edit is, since a prompt's lines are long."""
    runs = [list(run) for _, run in groupby(lines, lambda line: line.kind)]
    for before, after in pairwise(runs):
        if (before[0].kind, after[0].kind) == ("removed", "added") and len(before) == len(after):
            for pair in zip(before, after, strict=True):
                start = Prefix.similarity(pair[0].text, pair[1].text)
                end = Postfix.similarity(pair[0].text[start:], pair[1].text[start:])
                for line in pair if start or end else ():
                    line.changed = (start, len(line.text) - end)
