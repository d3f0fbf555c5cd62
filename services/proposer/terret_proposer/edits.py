"""An edit: one small change to a harness, with the reasons for it and, later, what became of it."""

import difflib
import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from terret.api.proposer import Change, Edit, Replace, SetValue
from terret.errors import Invalid, Refused
from terret.model import Model
from terret_trials.surface import documents
from terret_trials.surface.documents import Key, dotted, same
from terret_trials.surface.rules import Scalar

Fate = Literal["open", "lost", "dropped", "suspect", "refused", "accepted"]
"""`open` may yet help; `lost` did not on dev; the critic `dropped` it; `suspect` led a refused bundle."""


NO_EVIDENCE = "Every version scored 0 in its dev runs, so they say nothing of it."
"""The reason of an attempt that later campaigns do not remember."""


class Estimate(Model):
    """What dev runs say of a gain in score."""

    gain: float
    error: float


class Attempt(Model):
    edit: Edit
    fate: Fate
    campaign: str
    parent: str
    reason: str = ""
    estimate: Estimate | None = None


def apply(edits: Iterable[Edit], files: Mapping[str, str]) -> dict[str, str]:
    """Raise Refused where an edit does not fit."""
    edited, changes = dict(files), [change for edit in edits for change in edit.changes]
    try:
        for path in dict.fromkeys(change.file for change in changes):
            if path not in edited:
                raise Refused(f"The harness has no file {path!r}.")
            edited[path] = _edited(path, edited[path], [change for change in changes if change.file == path])
    except Invalid as error:
        raise Refused(str(error)) from None
    return edited


def fits(edit: Edit, files: Mapping[str, str]) -> bool:
    try:
        return apply([edit], files) != files
    except Refused:
        return False


def place(change: Change) -> str:
    return change.file if change.key is None else f"{change.file}: {dotted(change.key)}"


def additions(change: Change) -> list[str]:
    """The stretches of words that a change brings in."""
    if not isinstance(change.new, str):
        return []
    old, new = str(change.old).split(), change.new.split()
    steps = difflib.SequenceMatcher(None, old, new).get_opcodes()
    return [" ".join(new[start:end]) for action, _, _, start, end in steps if action in ("insert", "replace")]


def _edited(path: str, text: str, changes: list[Change]) -> str:
    values: dict[Key, Any] = {}
    for change in changes:
        if isinstance(change, Replace) and change.key is None:
            text = _replaced(change, text)
    keyed = [(change.key, change) for change in changes if change.key is not None]
    current = documents.values(path, text) if keyed and documents.format_of(path) else {}
    for key, change in keyed:
        if key not in current:
            raise Refused(f"{path} has no key {dotted(key)!r}.")
        value = values.get(key, current[key])
        values[key] = _replaced(change, value) if isinstance(change, Replace) else _set(change, value)
    return documents.replace(path, text, values) if values else text


def collide(edit: Edit, other: Edit) -> bool:
    return any(
        (a.file, a.key) == (b.file, b.key) and _overlap(a, b) for a in edit.changes for b in other.changes
    )


def _set(change: SetValue, current: Any) -> Scalar:
    if not same(current, change.old):
        raise Refused(f"{place(change)} is no longer {json.dumps(change.old)[:60]}.")
    return change.new


def _replaced(change: Replace, current: Any) -> str:
    if not isinstance(current, str):
        raise Refused(f"{place(change)} is not a text in the harness.")
    old, new = change.old, change.new
    if "\r\n" in current:
        old, new = (text.replace("\r\n", "\n").replace("\n", "\r\n") for text in (old, new))
    if old in new and new.strip() in current:
        return current
    if not old:
        return current + new if change.key else _with_lines(current, new)
    if (count := current.count(old)) != 1:
        raise Refused(f"{place(change)} holds {old[:60]!r} {count} times; an edit must name one place.")
    return current.replace(old, new)


def _with_lines(text: str, lines: str) -> str:
    end = "\r\n" if "\r\n" in text else "\n"
    return "".join(part if part.endswith("\n") else part + end for part in (text, lines) if part)


def _overlap(one: Change, two: Change) -> bool:
    if isinstance(one, SetValue) or isinstance(two, SetValue):
        return True
    return bool(one.old and two.old) and (one.old in two.old or two.old in one.old)
