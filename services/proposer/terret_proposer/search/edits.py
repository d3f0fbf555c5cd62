"""Applies edits to a harness's files."""

import json
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from terret.api.proposer import AddFile, Change, Edit, Replace, SetValue
from terret.errors import Invalid, Refused
from terret_trials.surface import documents
from terret_trials.surface.documents import Key, dotted, same
from terret_trials.surface.rules import Scalar
from terret_trials.surface.spelling import line_end_of


def apply(edits: Iterable[Edit], files: Mapping[str, str]) -> dict[str, str]:
    """The files with these edits made. Raises Refused where one does not fit."""
    edited = dict(files)
    changes_by_file: dict[str, list[Replace | SetValue]] = {}
    for edit in edits:
        for change in edit.changes:
            if not isinstance(change, AddFile):
                changes_by_file.setdefault(change.file, []).append(change)
            elif edited.setdefault(change.file, change.new) != change.new:
                raise Refused(f"The harness already has a file {change.file!r}.")
    for path, changes in changes_by_file.items():
        if path not in edited:
            raise Refused(f"The harness has no file {path!r}.")
        try:
            edited[path] = _edit_file(path, edited[path], changes)
        except Invalid as error:
            raise Refused(str(error)) from None
    return edited


def fits(edit: Edit, files: Mapping[str, str]) -> bool:
    """Whether an edit can be made in these files, and changes them."""
    try:
        return apply([edit], files) != files
    except Refused:
        return False


def collide(edit: Edit, other: Edit) -> bool:
    """Whether two edits change the same value or passage."""
    return any(_overlap(first, second) for first, second in product(edit.changes, other.changes))


def place(change: Change) -> str:
    """Where a change is made, for people to read."""
    return change.file if change.key is None else f"{change.file}: {dotted(change.key)}"


def _edit_file(path: str, text: str, changes: list[Replace | SetValue]) -> str:
    """Changes to the whole text come first, and then those to values in it."""
    keyed: list[tuple[Key, Replace | SetValue]] = []
    for change in changes:
        if change.key is not None:
            keyed.append((change.key, change))
        elif isinstance(change, Replace):
            text = _replace_text(change, text)
    if not keyed:
        return text
    old_values = documents.values(path, text) if documents.format_of(path) else {}
    new_values: dict[Key, Any] = {}
    for key, change in keyed:
        if key not in old_values:
            raise Refused(f"{path} has no key {dotted(key)!r}.")
        value = new_values.get(key, old_values[key])
        new_values[key] = (
            _replace_text(change, value) if isinstance(change, Replace) else _set_value(change, value)
        )
    return documents.replace(path, text, new_values)


def _set_value(change: SetValue, current: object) -> Scalar:
    if not same(current, change.old):
        raise Refused(f"{place(change)} is no longer {json.dumps(change.old)[:60]}.")
    return change.new


def _replace_text(change: Replace, current: object) -> str:
    if not isinstance(current, str):
        raise Refused(f"{place(change)} is not a text in the harness.")
    old = _with_line_ends_of(current, change.old)
    new = _with_line_ends_of(current, change.new)
    is_already_made = old in new and new.strip() in current
    if is_already_made:
        return current
    if not old:
        if change.key is None:
            return _append_lines(current, new)
        return _append_lines(current, new.removeprefix(" ")) if current.endswith("\n") else current + new
    count = current.count(old)
    if count != 1:
        raise Refused(f"{place(change)} holds {old[:60]!r} {count} times; an edit must name one place.")
    return current.replace(old, new)


def _with_line_ends_of(model: str, text: str) -> str:
    if "\r\n" not in model:
        return text
    return text.replace("\r\n", "\n").replace("\n", "\r\n")


def _append_lines(text: str, lines: str) -> str:
    end = line_end_of(text)
    return "".join(part if part.endswith("\n") else part + end for part in (text, lines) if part)


def _overlap(first: Change, second: Change) -> bool:
    if (first.file, first.key) != (second.file, second.key):
        return False
    if not (isinstance(first, Replace) and isinstance(second, Replace)):
        return True
    if not (first.old and second.old):
        return False
    return first.old in second.old or second.old in first.old
