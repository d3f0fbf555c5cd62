"""The editable surface: what a proposal may touch. The critic and the gate apply the same checks."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator

from terret import harness
from terret.errors import Invalid, Refused
from terret.model import Model
from terret_trials.project_files import CODE
from terret_trials.surface import documents, syntax
from terret_trials.surface.documents import Key, dotted, same

Scalar = bool | int | float | str
Texts = Mapping[str, str]

PLACEHOLDER = re.compile(
    r"\{\{\s*[\w.-]+\s*(?:\|[^{}]*)?\}\}|\$?\{[^\W\d][\w.]*(?:[:!][^{}\s]*)?\}|\$[A-Z_]{2,}\b"
)
# What a forgiving loader takes for front matter: after blank lines, in TOML, or closed in mid-line.
LOOSE_FRONT_MATTER = re.compile(r"[\s\ufeff]*+(---|\+\+\+)(?![-+]).*?\1", re.DOTALL)
SKILL_LIMITS = {"name": 64, "description": 1_024}


class Editable(Model):
    """One `[[editable]]` table. In `file` and `key`, `*` stands for one step and `**` for any number."""

    file: str = Field(min_length=1)
    key: str | None = Field(None, min_length=1)
    max_chars: int | None = Field(None, ge=1)
    choices: tuple[Scalar, ...] | None = Field(None, min_length=1)
    min: int | float | None = None
    max: int | float | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.min is None) != (self.max is None):
            raise ValueError("give both min and max")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is greater than max")
        if self.choices and self.min is not None:
            raise ValueError("give choices, or min and max, but not both")
        if self.is_setting and not self.key:
            raise ValueError("choices, min and max need a key that names the setting")
        return self

    @property
    def is_setting(self) -> bool:
        return self.choices is not None or self.min is not None

    def covers(self, path: str, key: Key | None = None) -> bool:
        """Whether it is about this whole file or, given a key, about that value in it."""
        if not _matches(PurePosixPath(self.file).parts, path.split("/")):
            return False
        if self.key is None or key is None:
            return self.key is None and key is None
        return _matches([*self.key.split("."), "**"], dotted(key).split("."))

    def objection(self, old: Any, new: Any) -> str | None:
        if self.choices is not None and not any(same(new, choice) for choice in self.choices):
            return f"must be one of {json.dumps(self.choices)}"
        if self.min is not None and self.max is not None:
            whole = all(isinstance(number, int) for number in (old, self.min, self.max))
            if type(new) not in ((int,) if whole else (int, float)) or not self.min <= new <= self.max:
                return f"must be a {'whole ' * whole}number from {self.min} to {self.max}"
        if not self.is_setting and None not in (old, new) and _kind(old) != _kind(new):
            return "must keep its type"
        if self.max_chars and isinstance(new, str) and len(new) > self.max_chars:
            return f"has {len(new):,} characters; the limit is {self.max_chars:,}"
        return None


class Spot(NamedTuple):
    """One thing that may be edited: a whole file, or one value in it."""

    file: str
    key: Key | None
    value: Any
    rule: Editable

    @property
    def name(self) -> str:
        return self.file if self.key is None else f"{self.file}: {dotted(self.key)}"


def spots(surface: Sequence[Editable], files: Texts) -> list[Spot]:
    """All that the surface lays open in this version. The first rule that covers a spot speaks for it."""
    found = []
    for path, text in files.items():
        if rule := next((rule for rule in surface if rule.covers(path)), None):
            found.append(Spot(path, None, text, rule))
        if keyed := _keyed(surface, path):
            for key, value in documents.values(path, text).items():
                if rule := next((rule for rule in keyed if rule.covers(path, key)), None):
                    found.append(Spot(path, key, value, rule))
    return found


def check_surface(surface: Sequence[Editable], files: Texts) -> None:
    """Raise Invalid unless every rule matches something in the harness."""
    for number, rule in enumerate(surface, 1):
        place = f"[[editable]] number {number}"
        paths = [path for path in files if Editable(file=rule.file).covers(path)]
        if not paths:
            raise Invalid(f"{place}: no file of the harness matches {rule.file!r}.{_near(rule.file, files)}")
        if rule.key is None:
            continue
        if plain := next((path for path in paths if not documents.format_of(path)), None):
            raise Invalid(f"{place}: {plain} has no keys. A key needs JSON, YAML, TOML or front matter.")
        if not spots([rule], files):
            keys = [dotted(key) for path in paths for key in documents.values(path, files[path])]
            raise Invalid(f"{place}: no key in {rule.file} matches {rule.key!r}.{_near(rule.key, keys)}")


def check_change(surface: Sequence[Editable] | None, old: Texts, new: Texts) -> None:
    """Raise Refused, with the place and the cause, unless `new` is a sound change within the surface.

    With no surface at all, any file may change and only soundness is checked.
    """
    try:
        matters = [
            _check_file(surface, path, old.get(path), new.get(path)) for path in harness.changed(old, new)
        ]
    except Invalid as error:
        raise Refused(str(error)) from None
    if not any(matters):
        raise Refused("The edit changes nothing.")


def reapply(parent: Texts, child: Texts, onto: Texts) -> dict[str, str]:
    """Make the change from `parent` to `child` in another version. Raise Refused where the two collide."""
    files = dict(onto)
    for path in harness.changed(parent, child):
        base, ours, theirs = parent.get(path), child.get(path), onto.get(path)
        if theirs in (base, ours):
            files.pop(path, None)
            files |= {} if ours is None else {path: ours}
        elif base is None or ours is None or theirs is None:
            raise Refused(f"{path} was added or removed by one change, and edited by another.")
        else:
            files[path] = _merge_values(path, base, ours, theirs) or _merge_lines(path, base, ours, theirs)
    return dict(sorted(files.items()))


def readable(path: str, text: str) -> dict[Key, Any] | None:
    """A file's values, or None where it has no structure or a broken one."""
    if documents.format_of(path):
        with suppress(Invalid):
            return documents.values(path, text) if text else {}
    return None


def _check_file(surface: Sequence[Editable] | None, path: str, old: str | None, new: str | None) -> bool:
    """Return whether the change is more than one of layout."""
    rules = [Editable(file="**")] if surface is None else surface
    whole = next((rule for rule in rules if rule.covers(path)), None)
    keyed = _keyed(rules, path)
    if not whole and (not keyed or old is None or new is None):
        raise Refused(f"{path} is outside the editable surface.")
    if new is None:
        return True
    _check_skill(path, old or "", new)
    if whole:
        _check_value(path, whole, old, new)
    if whole and surface is not None:
        _check_front_matter(path, keyed, old or "", new)
    _check_syntax(path, old or "", new, same_fields=surface is not None)
    before = readable(path, old or "")
    if before is None and whole:
        return True  # It never parsed, as with a template, so there is no structure to break.
    before, after = before or {}, documents.values(path, new)
    keys = _differing(before, after)
    for key in keys:
        place = f"{path}: {dotted(key)}"
        if rule := next((rule for rule in keyed if rule.covers(path, key)), None):
            _check_key(place, rule, before.get(key, ...), after.get(key, ...))
        elif not whole:
            raise Refused(f"{place} is outside the editable surface.")
    if not whole:
        _check_the_rest(path, old or "", new, [after[key] for key in keys])
    return bool(whole or keys)


def _check_key(place: str, rule: Editable, old: Any, new: Any) -> None:
    if old is ... or new is ...:
        raise Refused(f"{place} may be changed, but not added or removed.")
    _check_value(place, rule, old, new)


def _check_value(place: str, rule: Editable, old: Any, new: Any) -> None:
    if objection := rule.objection(old, new):
        raise Refused(f"{place} {objection}.")
    if isinstance(old, str) and not rule.is_setting:
        kept = {"".join(name.split()) for name in PLACEHOLDER.findall(str(new))}
        if lost := [name for name in PLACEHOLDER.findall(old) if "".join(name.split()) not in kept]:
            raise Refused(f"{place} drops the placeholder {lost[0]}.")


def _check_the_rest(path: str, old: str, new: str, changed: list[Any]) -> None:
    """An agent may read the file as text, so nothing may be slipped in beside the values."""
    kind = documents.format_of(path)
    if kind == "front matter" and documents.body(old) != documents.body(new):
        raise Refused(f"{path}: the text below the front matter is outside the editable surface.")
    spellings = (json.dumps(changed, default=str, ensure_ascii=escape) for escape in (True, False))
    known = " ".join([old, *spellings, *map(str, changed)])
    if kind != "JSON" and _words(new) - _words(known):
        raise Refused(f"{path}: comments are outside the editable surface.")


def _check_front_matter(path: str, keyed: Sequence[Editable], old: str, new: str) -> None:
    """Front matter grants tools and runs hooks, so a rule for the whole file opens only its description."""
    if documents.format_of(path) != "front matter" or _header(old) == _header(new):
        return
    before, after = readable(path, old), readable(path, new)
    if before is None or after is None or not (_is_strict(old) and _is_strict(new)):
        raise Refused(
            f"{path}: the front matter is not plain YAML between two lines of ---, so it may not change."
        )
    for key in _differing(before, after):
        if key not in ((), ("description",)) and not any(rule.covers(path, key) for rule in keyed):
            raise Refused(
                f"{path}: {dotted(key)} is front matter, which changes only where an [[editable]] rule "
                "names the key."
            )


def _header(text: str) -> str:
    """All that any loader may take for front matter. Prose between two horizontal rules is none."""
    loose = LOOSE_FRONT_MATTER.match(text)
    header = max(text.removesuffix(documents.body(text)), loose[0] if loose else "", key=len)
    return header if ":" in header or "=" in header else ""


def _is_strict(text: str) -> bool:
    """Whether all loaders agree on where the front matter starts and ends."""
    loose = LOOSE_FRONT_MATTER.match(text)
    strict = text.removesuffix(documents.body(text)).rstrip()
    return not _header(text) or (loose is not None and loose[0] == strict)


def _check_syntax(path: str, old: str, new: str, *, same_fields: bool) -> None:
    if PurePosixPath(path).suffix == ".py" and (fault := syntax.python_fault(old, new)):
        raise Refused(f"{path} {fault}.")
    for place, before, after in _edited_prose(path, old, new):
        if fault := syntax.template_fault(path, before, after, same_fields=same_fields):
            raise Refused(f"{place} {fault}.")


def _edited_prose(path: str, old: str, new: str) -> Iterator[tuple[str, str, str]]:
    """Each text that may be a template, with its place, as it was and as it is: the file, or its values."""
    if PurePosixPath(path).suffix in CODE:
        return
    before, after = readable(path, old), readable(path, new)
    if before is None or documents.format_of(path) == "front matter":
        yield path, old, new
    elif after:
        # An item that only moved in its list is no edit of the one that stood there.
        unchanged = {value for value in before.values() if isinstance(value, str)}
        for key, value in after.items():
            if isinstance(value, str) and value not in unchanged and isinstance(before.get(key), str):
                yield f"{path}: {dotted(key)}", before[key], value


def _check_skill(path: str, old: str, new: str) -> None:
    if PurePosixPath(path).name.upper() != "SKILL.MD":
        return
    before, after = readable(path, old), readable(path, new)
    if before is None or after is None:
        # Skill loaders forgive more than YAML does, so what they would make of this is unknown.
        if old.removesuffix(documents.body(old)) != new.removesuffix(documents.body(new)):
            raise Refused(f"{path}: the front matter is not valid YAML, so it may not change.")
        return
    if any(key[:1] == ("allowed-tools",) for key in _differing(before, after)):
        raise Refused(f"{path}: allowed-tools grants permissions, so no proposal may change it.")
    for name, limit in SKILL_LIMITS.items():
        value = after.get((name,))
        if value != before.get((name,)) and not (isinstance(value, str) and 0 < len(value) <= limit):
            raise Refused(f"{path}: a skill's {name} has from 1 to {limit:,} characters.")


def _merge_values(path: str, base: str, ours: str, theirs: str) -> str | None:
    """Where only values changed, two changes may share a line and still not collide."""
    before, after, other = (readable(path, text) or {} for text in (base, ours, theirs))
    changes = {key: after.get(key) for key in _differing(before, after)}
    if not changes or not (before.keys() == after.keys() == other.keys()):
        return None
    if documents.format_of(path) == "front matter" and documents.body(base) != documents.body(ours):
        return None
    if any(not (same(other[key], before[key]) or same(other[key], after[key])) for key in changes):
        return None
    with suppress(Invalid, TypeError):
        return documents.replace(path, theirs, changes)
    return None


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


def _differing(before: dict[Key, Any], after: dict[Key, Any]) -> list[Key]:
    return [key for key in before | after if not same(before.get(key, ...), after.get(key, ...))]


def _keyed(surface: Sequence[Editable], path: str) -> list[Editable]:
    if not documents.format_of(path):
        return []
    return [
        rule for rule in surface if rule.key and _matches(PurePosixPath(rule.file).parts, path.split("/"))
    ]


def _matches(pattern: Sequence[str], steps: Sequence[str]) -> bool:
    if not pattern:
        return not steps
    if pattern[0] == "**":
        return any(_matches(pattern[1:], steps[skip:]) for skip in range(len(steps) + 1))
    return bool(steps) and fnmatchcase(steps[0], pattern[0]) and _matches(pattern[1:], steps[1:])


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]{2,}", text))


def _near(name: str, known: Any) -> str:
    return "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, list(known), 1))
