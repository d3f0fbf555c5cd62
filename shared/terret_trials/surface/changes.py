"""Whether a change is sound and within the editable surface. The critic and the gate both ask this."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from terret import harness
from terret.errors import Invalid, Refused
from terret_trials.project_files import CODE
from terret_trials.surface import documents, syntax
from terret_trials.surface.documents import changed_keys, dotted, values_if_valid
from terret_trials.surface.examples import read_examples
from terret_trials.surface.front_matter import check_front_matter, check_skill
from terret_trials.surface.rules import PLACEHOLDER, Editable, Texts, example_rule, key_rules


def check_change(surface: Sequence[Editable] | None, old: Texts, new: Texts) -> None:
    """Raise Refused, with the place and the cause, unless `new` is a sound change within the surface.

    With no surface at all, any file may change and only soundness is checked.
    """
    try:
        substantive = [
            _check_path(surface, path, old.get(path), new.get(path)) for path in harness.changed(old, new)
        ]
    except Invalid as error:
        raise Refused(str(error)) from None
    if not any(substantive):
        raise Refused("The edit changes nothing.")


def _check_path(surface: Sequence[Editable] | None, path: str, old: str | None, new: str | None) -> bool:
    if rule := example_rule(surface or (), path):
        return _check_examples(path, rule, old, new)
    return _check_file(surface, path, old, new)


def _check_file(surface: Sequence[Editable] | None, path: str, old: str | None, new: str | None) -> bool:
    """Return whether the change is more than one of layout."""
    rules = [Editable(file="**")] if surface is None else surface
    file_rule = next((rule for rule in rules if rule.covers(path)), None)
    keyed = key_rules(rules, path)
    if not file_rule and (not keyed or old is None or new is None):
        raise Refused(f"{path} is outside the editable surface.")
    if new is None:
        return True
    check_skill(path, old or "", new)
    if file_rule:
        _check_value(path, file_rule, old, new)
    if file_rule and surface is not None:
        check_front_matter(path, keyed, old or "", new)
    _check_syntax(path, old or "", new, same_fields=surface is not None)
    before = values_if_valid(path, old or "")
    if before is None and file_rule:
        return True  # It never parsed, as with a template, so there is no structure to break.
    before = before or {}
    after = documents.values(path, new)
    keys = changed_keys(before, after)
    for key in keys:
        place = f"{path}: {dotted(key)}"
        if rule := next((rule for rule in keyed if rule.covers(path, key)), None):
            _check_key(place, rule, before.get(key, ...), after.get(key, ...))
        elif not file_rule:
            raise Refused(f"{place} is outside the editable surface.")
    if not file_rule:
        _check_text_around_values(path, old or "", new, [after[key] for key in keys])
    return bool(file_rule or keys)


def _check_examples(path: str, rule: Editable, old: str | None, new: str | None) -> bool:
    """Return whether the examples differ. They are data, so braces in them are no placeholders."""
    if new is None:
        raise Refused(f"{path} may be emptied to [], but not removed.")
    before = read_examples(path, old or "[]")
    after = read_examples(path, new)
    if len(after) > max(rule.examples or 0, len(before)):
        raise Refused(f"{path} has {len(after):,} examples; the limit is {rule.examples}.")
    if objection := rule.objection(old, new):
        raise Refused(f"{path} {objection}.")
    return after != before


def _check_key(place: str, rule: Editable, old: Any, new: Any) -> None:
    if old is ... or new is ...:
        raise Refused(f"{place} may be changed, but not added or removed.")
    _check_value(place, rule, old, new)


def _check_value(place: str, rule: Editable, old: Any, new: Any) -> None:
    if objection := rule.objection(old, new):
        raise Refused(f"{place} {objection}.")
    if isinstance(old, str) and not rule.is_setting:
        kept = {"".join(name.split()) for name in PLACEHOLDER.findall(str(new))}
        lost = [name for name in PLACEHOLDER.findall(old) if "".join(name.split()) not in kept]
        if lost:
            raise Refused(f"{place} drops the placeholder {lost[0]}.")


def _check_text_around_values(path: str, old: str, new: str, changed: list[Any]) -> None:
    """An agent may read the file as text, so nothing may be slipped in beside the values."""
    kind = documents.format_of(path)
    if kind == "front matter" and documents.body(old) != documents.body(new):
        raise Refused(f"{path}: the text below the front matter is outside the editable surface.")
    spellings = (json.dumps(changed, default=str, ensure_ascii=escape) for escape in (True, False))
    known = " ".join([old, *spellings, *map(str, changed)])
    if kind != "JSON" and _words(new) - _words(known):
        raise Refused(f"{path}: comments are outside the editable surface.")


def _check_syntax(path: str, old: str, new: str, *, same_fields: bool) -> None:
    fault = syntax.python_fault(old, new) if PurePosixPath(path).suffix == ".py" else None
    if fault:
        raise Refused(f"{path} {fault}.")
    for place, before, after in _edited_prose(path, old, new):
        if fault := syntax.template_fault(path, before, after, same_fields=same_fields):
            raise Refused(f"{place} {fault}.")


def _edited_prose(path: str, old: str, new: str) -> Iterator[tuple[str, str, str]]:
    """Each text that may be a template, with its place, as it was and as it is: the file, or its values."""
    if PurePosixPath(path).suffix in CODE:
        return
    before = values_if_valid(path, old)
    after = values_if_valid(path, new)
    if before is None or documents.format_of(path) == "front matter":
        yield path, old, new
    elif after:
        # An item that only moved in its list is no edit of the one that stood there.
        unchanged = {value for value in before.values() if isinstance(value, str)}
        for key, value in after.items():
            if isinstance(value, str) and value not in unchanged and isinstance(before.get(key), str):
                yield f"{path}: {dotted(key)}", before[key], value


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]{2,}", text))
