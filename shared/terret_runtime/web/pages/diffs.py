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
    path: str
    note: str = ""
    lines: list[Line] = field(default_factory=list)

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


@dataclass
class Diff:
    files: list[File]
    left_out: int


def revealed(text: str) -> Markup:
    return Markup(
        HIDDEN.sub(lambda one: f'<span class="unseen">U+{ord(one[0]):04X}</span>', str(escape(text)))
    )


def parse(patch: str) -> Diff:
    """Reads what `terret.harness.diff` writes."""
    lines, files, old, new = patch.removesuffix("\n").split("\n"), list[File](), 0, 0
    for text in lines[:MAX_LINES] if patch else ():
        if text.startswith("diff --git a/"):
            both = text.removeprefix("diff --git a/")
            files.append(File(both[: (len(both) - len(" b/")) // 2]))
            continue
        if not files:
            files.append(File(""))
        file, kind = files[-1], KINDS.get(text[:1], "note")
        if hunk := re.match(r"@@ -(\d{1,9})\S* \+(\d{1,9})", text):
            old, new = int(hunk[1]), int(hunk[2])
            file.lines.append(Line("hunk", text))
        elif text.endswith("file mode 100644") and not file.lines:
            file.note = text.partition(" ")[0]
        elif file.lines or not text.startswith(("--- ", "+++ ")):
            in_old, in_new = kind in ("same", "removed"), kind in ("same", "added")
            shown = text[1:] if in_old or in_new else text
            file.lines.append(Line(kind, shown, old if in_old else None, new if in_new else None))
            old, new = old + in_old, new + in_new
    for file in files:
        _mark_changes(file.lines)
    return Diff(files, max(0, len(lines) - MAX_LINES))


def _mark_changes(lines: list[Line]) -> None:
    """A prompt's lines are long, so show where in them the edit is."""
    runs = [list(run) for _, run in groupby(lines, lambda line: line.kind)]
    for before, after in pairwise(runs):
        if (before[0].kind, after[0].kind) == ("removed", "added") and len(before) == len(after):
            for pair in zip(before, after, strict=True):
                start = Prefix.similarity(pair[0].text, pair[1].text)
                end = Postfix.similarity(pair[0].text[start:], pair[1].text[start:])
                for line in pair if start or end else ():
                    line.changed = (start, len(line.text) - end)
