"""An edit: one small change to a harness, with the reasons for it and, later, what became of it."""

import difflib
import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from terret.errors import Invalid, Refused
from terret.model import Model
from terret_trials.surface import documents
from terret_trials.surface.documents import Key, dotted, same
from terret_trials.surface.rules import Scalar


class SetValue(Model):
    """Gives a value in JSON, YAML, TOML or front matter another, provided that it is still `old`."""

    kind: Literal["set"] = "set"
    file: str
    key: Key
    old: Scalar | None
    new: Scalar

    def made_in(self, current: Any) -> Scalar:
        if not same(current, self.old):
            raise Refused(f"{place(self)} is no longer {json.dumps(self.old)[:60]}.")
        return self.new


class Replace(Model):
    """Replaces the one occurrence of `old` in a file, or in a text in it. An empty `old` adds to the end."""

    kind: Literal["replace"] = "replace"
    file: str
    key: Key | None = None
    old: str
    new: str

    def made_in(self, current: Any) -> str:
        if not isinstance(current, str):
            raise Refused(f"{place(self)} is not a text in the harness.")
        old, new = self.old, self.new
        if "\r\n" in current:
            old, new = (text.replace("\r\n", "\n").replace("\n", "\r\n") for text in (old, new))
        if old in new and new.strip() in current:
            return current
        if not old:
            return current + new if self.key else _with_lines(current, new)
        if (count := current.count(old)) != 1:
            raise Refused(f"{place(self)} holds {old[:60]!r} {count} times; an edit must name one place.")
        return current.replace(old, new)


Change = SetValue | Replace
"""`kind` tells them apart in storage. A change with a key that was stored without one reads as a SetValue."""


class Edit(Model):
    changes: tuple[Change, ...] = Field(min_length=1)
    summary: str = Field(min_length=1)
    mechanism: str = ""
    """The one reason why it should work."""
    weakness: str = ""
    evidence: tuple[str, ...] = ()
    """The dev cases that show the weakness."""
    prediction: str = ""
    claim: Literal["better", "no-worse"] = "better"
    """An edit that is wanted for its own sake claims only to do no harm, and is not raced."""
    strategy: str = ""

    @cached_property
    def id(self) -> str:
        """The same changes have the same id, whoever suggests them and why."""
        # Without `kind`, so that edits stored without one are still recognised.
        changes = "".join(change.model_dump_json(exclude={"kind"}) for change in self.changes)
        return hashlib.sha256(changes.encode()).hexdigest()[:12]

    def collides(self, other: "Edit") -> bool:
        return any(
            (one.file, one.key) == (two.file, two.key) and _overlap(one, two)
            for one in self.changes
            for two in other.changes
        )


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
        if change.key is None:
            text = change.made_in(text)
    keyed = [(change.key, change) for change in changes if change.key is not None]
    current = documents.values(path, text) if keyed and documents.format_of(path) else {}
    for key, change in keyed:
        if key not in current:
            raise Refused(f"{path} has no key {dotted(key)!r}.")
        values[key] = change.made_in(values.get(key, current[key]))
    return documents.replace(path, text, values) if values else text


def _with_lines(text: str, lines: str) -> str:
    end = "\r\n" if "\r\n" in text else "\n"
    return "".join(part if part.endswith("\n") else part + end for part in (text, lines) if part)


def _overlap(one: Change, two: Change) -> bool:
    if isinstance(one, SetValue) or isinstance(two, SetValue):
        return True
    return bool(one.old and two.old) and (one.old in two.old or two.old in one.old)
