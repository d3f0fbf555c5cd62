"""Whether a harness goes without the edits that lead from one version to another."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from rapidfuzz.distance import Indel

from terret import harness

Files = Mapping[str, str]


class Hunk(NamedTuple):
    """Lines that stand together in one text, and those that take their place in another."""

    old: list[str]
    new: list[str]


class EditsFound(NamedTuple):
    """Which of some edits a harness has."""

    lacking: list[str]
    """The files in which the harness lacks an edit."""
    has_any: bool
    """It has at least one of the edits, so its author has seen the later version."""


def compare(before: Files, after: Files, best: Files, submitted: Files, *, by_words: bool) -> EditsFound:
    """Look in `submitted` for the edits from `before` to `after`, as far as `best` still has them.

    An edit is lacking where its old lines are back, or its new ones are gone with nothing in their place.
    Where other text stands there, `by_words` has it count as lacking if that is nearer to the old lines.
    """
    lacking = []
    has_any = False
    for path in harness.changed(before, after):
        old_lines = _lines(before, path)
        submitted_lines = _lines(submitted, path)
        edits = _hunks(old_lines, _lines(after, path))
        own = _OwnEdits(_lines(best, path), submitted_lines)
        if any(own.undo(edit, by_words) for edit in edits):
            lacking.append(path)
        added = {line for edit in edits for line in edit.new}.difference(old_lines)
        has_any = has_any or not added.isdisjoint(submitted_lines)
    return EditsFound(lacking, has_any)


def distance(old: Files, new: Files) -> int:
    """How many lines must be removed or added to make one version into the other."""
    return sum(Indel.distance(_lines(old, path), _lines(new, path)) for path in harness.changed(old, new))


class _OwnEdits:
    """How a submitted file differs from the best version's."""

    def __init__(self, best: list[str], submitted: list[str]) -> None:
        self._gained = Counter(submitted) - Counter(best)
        self._lost = Counter(best) - Counter(submitted)
        self._hunk_of = {line: hunk for hunk in _hunks(best, submitted) for line in hunk.old}

    def undo(self, edit: Hunk, by_words: bool) -> bool:
        """Whether these differences take the edit back."""
        if not edit.new:
            return all(line in self._gained for line in edit.old)
        lost = [line for line in edit.new if line in self._lost]
        if not lost:
            return False
        if any(line in self._gained for line in edit.old):
            return True
        if len(lost) < len(edit.new):
            return False
        own = self._hunk_of[lost[0]]
        # The hunk also spans any neighbouring lines that the author has edited.
        neighbours = set(own.old).difference(edit.new)
        if not edit.old and len(own.new) <= len(neighbours):
            return True
        return by_words and _is_nearer_to_old(own.new, edit)


def _is_nearer_to_old(lines: list[str], edit: Hunk) -> bool:
    words = _words(lines)
    removed = _words(edit.old) - _words(edit.new)
    added = _words(edit.new) - _words(edit.old)
    if not added:
        return 2 * len(removed & words) > len(removed)
    if not removed:
        return 2 * len(added & words) < len(added)
    return len(removed & words) / len(removed) > len(added & words) / len(added)


def _hunks(old: list[str], new: list[str]) -> list[Hunk]:
    hunks = []
    old_start = 0
    new_start = 0
    for same in Indel.editops(old, new).as_matching_blocks():  # the last block is empty, at the end
        if same.a > old_start or same.b > new_start:
            hunks.append(Hunk(old[old_start : same.a], new[new_start : same.b]))
        old_start = same.a + same.size
        new_start = same.b + same.size
    return hunks


def _lines(files: Files, path: str) -> list[str]:
    return [line.strip() for line in files.get(path, "").splitlines() if line.strip()]


def _words(lines: Iterable[str]) -> set[str]:
    return {word.strip(".,;:!?").casefold() for line in lines for word in line.split()}
