"""Carrying a change over to another version of the harness: a three-way merge."""

import difflib
from collections.abc import Iterator
from contextlib import suppress

from terret import harness
from terret.errors import Invalid, Refused
from terret_trials.surface import documents
from terret_trials.surface.documents import changed_keys, same, values_if_valid
from terret_trials.surface.rules import Texts


def reapply(parent: Texts, child: Texts, onto: Texts) -> dict[str, str]:
    """Make the change from `parent` to `child` in another version. Raise Refused where the two collide."""
    files = dict(onto)
    for path in harness.changed(parent, child):
        base = parent.get(path)
        ours = child.get(path)
        theirs = onto.get(path)
        if theirs in (base, ours):
            files.pop(path, None)
            if ours is not None:
                files[path] = ours
        elif base is None or ours is None or theirs is None:
            raise Refused(f"{path} was added or removed by one change, and edited by another.")
        else:
            files[path] = _merge_values(path, base, ours, theirs) or _merge_lines(path, base, ours, theirs)
    return dict(sorted(files.items()))


def _merge_values(path: str, base: str, ours: str, theirs: str) -> str | None:
    """Where only values changed, two changes may share a line and still not collide."""
    before, after, other = (values_if_valid(path, text) or {} for text in (base, ours, theirs))
    changes = changed_keys(before, after)
    if not changes or not (before.keys() == after.keys() == other.keys()):
        return None
    if documents.format_of(path) == "front matter" and documents.body(base) != documents.body(ours):
        return None
    with suppress(Invalid, Refused, TypeError):
        merged = {key: _merge_value(path, before[key], after[key], other[key]) for key in changes}
        return documents.replace(path, theirs, merged)
    return None


def _merge_value(path: str, base: object, ours: object, theirs: object) -> object:
    if same(theirs, base) or same(theirs, ours):
        return ours
    if isinstance(base, str) and isinstance(ours, str) and isinstance(theirs, str):
        return _merge_lines(path, base, ours, theirs)
    raise Refused(f"{path}: another change has set the same value.")


def _merge_lines(path: str, base: str, ours: str, theirs: str) -> str:
    lines = base.splitlines(keepends=True)
    merged: list[str] = []
    position = 0
    for start, end, new in sorted({*_hunks(lines, ours), *_hunks(lines, theirs)}):
        if start < position:
            raise Refused(f"{path}, line {start + 1}: another change has edited the same text.")
        merged += [*lines[position:start], *new]
        position = end
    return "".join([*merged, *lines[position:]])


def _hunks(lines: list[str], text: str) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    new = text.splitlines(keepends=True)
    for action, start, end, first, last in difflib.SequenceMatcher(None, lines, new).get_opcodes():
        if action != "equal":
            yield start, end, tuple(new[first:last])
