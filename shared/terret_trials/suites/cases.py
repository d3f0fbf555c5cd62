"""Cases, and the suites that hold them."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from pydantic import AfterValidator, Field, JsonValue, ValidationError

from terret.errors import Invalid, TooLarge, explain
from terret.files import write_atomically
from terret.model import Model
from terret_trials.config import Columns
from terret_trials.suites.records import normalize_name, read_records

MAX_CASES = 200_000
MAX_DEPTH = 64
# Marks that end a clause. The one in "3.5" or "a.b" does not, and that in "5!" may be a factorial.
SENTENCE_PUNCTUATION = re.compile(r"(?<![.,!?])(?!(?<=\d)!(?![.,!?]))[.,!?]++(?!\S)|[。、¿¡؟।]")

# The first name always wins. Of the others, a file may use only one, or it must say which it means.
USUAL_NAMES = {
    "input": (
        "input",
        "question",
        "prompt",
        "query",
        "instruction",
        "problem",
        "text",
        "message",
        "messages",
    ),
    "expected": (
        *("expected", "expected_output", "expected_answer", "answer", "target", "label", "output"),
        *("reference", "ideal", "gold", "ground_truth"),
    ),
    "id": ("id", "case_id", "task_id", "instance_id", "question_id"),
    "slices": ("slices", "slice", "tags", "tag"),
    "metadata": ("metadata",),
}


def _check_depth(value: Any) -> Any:
    level = [value]
    for _ in range(MAX_DEPTH):
        nested = (
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, dict | list)
        )
        level = [item for children in nested for item in children]
        if not level:
            return value
    raise ValueError(f"nested more than {MAX_DEPTH} deep")


Json = Annotated[JsonValue, AfterValidator(_check_depth)]
Label = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]*$")]


class Case(Model):
    """One input to run an agent on, and what to expect of it."""

    id: Label
    input: Json
    expected: Json = None
    slices: tuple[Label, ...] = ()
    metadata: dict[str, Json] = Field(default_factory=dict)


def check(cases: list[Case]) -> list[Case]:
    """Refuse a suite that is empty, too large, or has an id twice."""
    if not 0 < len(cases) <= MAX_CASES:
        raise Invalid(f"A suite has from 1 to {MAX_CASES:,} cases; this one has {len(cases):,}.")
    if len({case.id for case in cases}) < len(cases):
        raise Invalid("Two cases of the suite have the same id.")
    return cases


Suite = Annotated[list[Case], AfterValidator(check)]
"""As a field of a model, it admits only a sound suite."""


def digest(cases: Sequence[Case]) -> str:
    """Names the cases and their order, whatever kind of file they came from."""
    return hashlib.sha256(msgspec.json.encode([vars(case) for case in cases], order="sorted")).hexdigest()


def as_json_lines(cases: Sequence[Case]) -> bytes:
    """The cases as a file that `read_suite` reads."""
    return "".join(f"{case.model_dump_json(exclude_defaults=True)}\n" for case in cases).encode()


def fingerprint(input: JsonValue) -> str:
    """A hash that ignores letter case, spacing, the punctuation of sentences and the order of keys."""
    return hashlib.sha256(msgspec.json.encode(_folded(input), order="sorted")).hexdigest()[:32]


def as_text(value: JsonValue) -> str:
    """A text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def texts(value: JsonValue) -> Iterator[str]:
    """Every string, number and other plain value inside `value`, as text."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)
    else:
        yield as_text(value)


def read_suite(path: Path, columns: Columns | None = None, encoding: str | None = None) -> list[Case]:
    """Read a suite's file. An error names the place and the cause, and never quotes a case."""
    stated = {part: name for part, name in columns or () if name}
    names = [*stated.values(), *(name for usual in USUAL_NAMES.values() for name in usual)]
    records = read_records(path, names, encoding, as_shown=True)
    if not records:
        raise Invalid(f"{path} has no cases.")
    if len(records) > MAX_CASES:
        raise TooLarge(f"{path} has {len(records):,} cases; the limit is {MAX_CASES:,}.")
    layout = cache(lambda names: _find_columns(names, stated))
    places: dict[str, str] = {}
    cases = []
    for number, (place, fields) in enumerate(records, 1):
        try:
            case = _build_case(number, fields, layout(tuple(fields)))
        except ValueError as error:
            cause = explain(error) if isinstance(error, ValidationError) else error
            raise Invalid(f"{path}, {place}: {cause}.") from None
        first = places.setdefault(case.id, place)
        if first != place:
            raise Invalid(f"{path}, {place}: the id {case.id!r} is already used at {first}.")
        cases.append(case)
    return _with_one_spelling(cases)


def write_suite(path: Path, cases: Sequence[Case]) -> None:
    """Write cases as JSON Lines."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, as_json_lines(cases))


def _with_one_spelling(cases: list[Case]) -> list[Case]:
    """A case marked "Fresh" must not slip out of the protected slice "fresh". The commonest wins."""
    counts = Counter(name for case in cases for name in case.slices)
    usual: dict[str, str] = {}
    spelling = {
        name: usual.setdefault(_without_case_or_spacing(name), name) for name, _ in counts.most_common()
    }
    if len(usual) == len(spelling):
        return cases
    return [
        case.model_copy(update={"slices": tuple(dict.fromkeys(spelling[name] for name in case.slices))})
        for case in cases
    ]


def _find_columns(names: tuple[str, ...], stated: dict[str, str]) -> dict[str, str]:
    """Which of a record's names holds each part of a case."""
    spelled = {normalize_name(name): name for name in names}
    layout = {
        part: spelled[normalize_name(name)]
        for part, name in stated.items()
        if normalize_name(name) in spelled
    }
    for part, usual in USUAL_NAMES.items():
        if part in layout:
            continue
        present = [spelled[name] for name in map(normalize_name, usual) if name in spelled]
        found = [name for name in present if name not in layout.values()]
        if found and normalize_name(found[0]) == part:
            layout[part] = found[0]
        elif part in stated and part != "slices":
            raise ValueError(f"there is no column {stated[part]!r}, which is named as the {part}")
        elif len(found) > 1 or (part == "input" and not found):
            doubt = f"both {found[0]!r} and {found[1]!r} could be" if found else "no column is named as"
            raise ValueError(f'{doubt} the {part}. Say which it is: columns = {{ {part} = "NAME" }}')
        elif found:
            layout[part] = found[0]
    return layout


def _build_case(number: int, fields: dict[str, Any], layout: dict[str, str]) -> Case:
    parts = {part: fields[name] for part, name in layout.items() if fields[name] not in (None, "")}
    if "input" not in parts or (isinstance(parts["input"], str) and parts["input"].isspace()):
        raise ValueError("the case has no input")
    others = {name: value for name, value in fields.items() if name not in layout.values() and value != ""}
    metadata = _unpacked(parts.get("metadata", {}))
    return Case(
        id=as_text(parts.get("id", number)).strip(),
        input=parts["input"],
        expected=parts.get("expected"),
        slices=_slices(_unpacked(parts.get("slices", []))),
        metadata=others | (metadata if isinstance(metadata, dict) else {"metadata": metadata}),
    )


def _unpacked(cell: Any) -> Any:
    """A table holds a list or an object as its JSON."""
    try:
        return msgspec.json.decode(cell, type=list | dict) if isinstance(cell, str) else cell
    except (msgspec.DecodeError, RecursionError):
        return cell


def _slices(given: Any) -> tuple[str, ...]:
    if not isinstance(given, list):
        given = [name.strip(" '") for name in re.split(r"[,;|\n]", as_text(given).strip("[]"))]
    names = [as_text(item).strip() for item in given]
    return tuple(dict.fromkeys(name for name in names if name))


def _folded(value: JsonValue) -> JsonValue:
    if isinstance(value, str):
        words = SENTENCE_PUNCTUATION.sub("", unicodedata.normalize("NFKC", value))
        return _without_case_or_spacing(words if words.strip() else value)
    if isinstance(value, dict):
        return {key.casefold(): _folded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_folded(item) for item in value]
    return as_text(value)


def _without_case_or_spacing(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())
