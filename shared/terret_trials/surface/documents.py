"""Reads the values in JSON, YAML, TOML and Markdown front matter, and replaces some in place.

A replacement leaves every other byte alone, so comments, layout and line ends survive and a diff stays small.
"""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from terret.errors import Invalid

Key = tuple[str | int, ...]
"""The way from the top of a document to one value."""

FORMATS = {".json": "JSON", ".yaml": "YAML", ".yml": "YAML", ".toml": "TOML"}
FORMATS |= dict.fromkeys((".md", ".markdown", ".mdc", ".mdx", ".prompt", ".prompty"), "front matter")
MAX_VALUES = 200_000  # YAML aliases can make a small file stand for endlessly many

FRONT_MATTER = re.compile(r"\ufeff?---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.DOTALL | re.MULTILINE)
COLON = re.compile(r"\s*:")
JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\]]|[^\s\ufeff{}\[\]:,"]+')


def format_of(path: str) -> str | None:
    """The name of a file's format, or None where it has no values to read."""
    return FORMATS.get(PurePosixPath(path).suffix.lower())


@lru_cache(maxsize=16)
def values(path: str, text: str) -> dict[Key, Any]:
    """Every scalar and every empty list or table, in the document's order. The result is shared."""
    from ruamel.yaml.error import YAMLError

    found = {}
    try:
        for count, (key, value) in enumerate(leaves(_parse(format_of(path), text.removeprefix("\ufeff")))):
            if count == MAX_VALUES:
                raise ValueError(f"it has more than {MAX_VALUES:,} values")
            found[key] = value
    except (ValueError, TypeError, YAMLError, RecursionError) as error:
        raise Invalid(f"{path} is not valid {format_of(path)}: {_cause(error)[:200]}.") from None
    return found


def leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Each scalar and each empty list or table inside a value, with its key."""
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from leaves(item, (*key, str(name)))
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from leaves(item, (*key, index))
    else:
        yield key, value


def body(text: str) -> str:
    """What follows a Markdown file's front matter."""
    found = FRONT_MATTER.match(text)
    return text[found.end() :] if found else text


def replace(path: str, text: str, changes: Mapping[Key, Any]) -> str:
    """The text with some of its `values` replaced by other scalars."""
    match format_of(path):
        case "TOML":
            return _replace_toml(text, changes)
        case "JSON":
            spans = dict(zip(values(path, text), _json_spans(text), strict=True))
            return _splice(text, [(*spans[key], _quoted(value)) for key, value in changes.items()])
        case "front matter" if found := FRONT_MATTER.match(text):
            return _splice(text, [(*found.span(1), _replace_yaml(found[1], changes))])
    return _replace_yaml(text, changes)


def dotted(key: Key) -> str:
    """A key as users write it, such as `tools.0.description`."""
    return ".".join(map(str, key))


def same(first: Any, second: Any) -> bool:
    """Whether two values are equal. Unlike `==`, it tells `true` from 1."""
    return repr(first) == repr(second) or (
        first == second and isinstance(first, bool) == isinstance(second, bool)
    )


def _parse(kind: str | None, text: str) -> Any:
    match kind:
        case "JSON":
            return json.loads(text, object_pairs_hook=_unique)
        case "TOML":
            return tomllib.loads(text)
        case "front matter":
            found = FRONT_MATTER.match(text)
            # The line break stands for the opening dashes, so that an error names the file's own line.
            return _yaml().load(f"\n{found[1]}") if found else {}
    return _yaml().load(text)


def _cause(error: Exception) -> str:
    from ruamel.yaml.error import MarkedYAMLError

    if isinstance(error, MarkedYAMLError) and error.problem_mark:
        hint = "; put a text that holds ': ' in quotes" if "mapping values" in error.problem else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        return f"line {error.problem_mark.line + 1}: {problem}{hint}"
    return "it is nested too deeply" if isinstance(error, RecursionError) else " ".join(str(error).split())


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Parsers differ on which of two equal keys counts, so a check could pass on the one that is not used.
    table = dict(pairs)
    if len(table) < len(pairs):
        raise ValueError("an object has the same key twice")
    return table


def _json_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each of `values` stands."""
    opened = None
    for token in JSON_TOKEN.finditer(text):
        if token[0] in "}]":
            if opened is not None:
                yield opened, token.end()
        elif token[0] not in "{[" and not COLON.match(text, token.end()):
            yield token.span()
        opened = token.start() if token[0] in "{[" else None


def _replace_toml(text: str, changes: Mapping[Key, Any]) -> str:
    import tomlkit

    plain = text.removeprefix("\ufeff")
    document = tomlkit.parse(plain)
    for (*way, last), value in changes.items():
        table: Any = document
        for step in way:
            table = table[step]
        table[last] = value
    return text.removesuffix(plain) + document.as_string()


def _replace_yaml(text: str, changes: Mapping[Key, Any]) -> str:
    root = _yaml().compose(text)
    splices = []
    for key, value in changes.items():
        name = None
        node = root
        for step in key:
            children = _children(node)
            if step not in children:
                raise Invalid(f"{dotted(key)} comes from an anchor, so it cannot be set by itself.")
            name, node = children[step]
        new = _yaml_scalar(value, plain=not getattr(node, "style", None))
        start = node.start_mark.index
        written = text[start : node.end_mark.index].rstrip()
        colon = COLON.match(text, name.end_mark.index) if name else None
        if written:
            splices.append((start, start + len(written), f"&{node.anchor} {new}" if node.anchor else new))
        elif colon:
            # An empty value is marked where the next thing begins.
            splices.append((colon.end(), colon.end(), f" {new}"))
        else:
            raise Invalid(f"{dotted(key)} has no value to replace. Write null there.")
    return _splice(text, splices)


def _children(node: Any) -> dict[str | int, tuple[Any, Any]]:
    """The node of each one's name, if it has one, and its own. An alias is left out."""
    children = {}
    position = -1
    for index, child in enumerate(node.value):
        name, item = (None, child) if node.id == "sequence" else child
        # An alias is given as its anchor's node, which stands earlier in the text.
        if item.start_mark.index > position and item.start_mark.index >= (name or node).start_mark.index:
            children[name.value if name else index] = name, item
            position = item.start_mark.index
    return children


def _yaml_scalar(value: Any, plain: bool) -> str:
    from ruamel.yaml.error import YAMLError

    if plain and isinstance(value, str):
        # YAML 1.1, which most readers follow, takes more words for other things: `no`, `off`, `1:30`.
        with suppress(YAMLError, ValueError, TypeError):
            if _yaml().load(f"%YAML 1.1\n---\n- {value}\n- [{value}]") == [value, [value]]:
                return value
    return _quoted(value)


def _yaml() -> Any:
    from ruamel.yaml import YAML

    return YAML(typ="safe", pure=True)


def _quoted(value: Any) -> str:
    """As JSON, which YAML reads too once the few characters that it bars or folds are escaped."""
    text = json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and "." not in text:
        text = text.replace("e", ".0e")
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda odd: f"\\u{ord(odd[0]):04x}", text)


def _splice(text: str, splices: list[tuple[int, int, str]]) -> str:
    pieces = []
    position = 0
    for start, end, new in sorted(splices):
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])


def values_if_valid(path: str, text: str) -> dict[Key, Any] | None:
    """A file's values, or None where it has no structure or a broken one."""
    if format_of(path):
        with suppress(Invalid):
            return values(path, text) if text else {}
    return None


def changed_keys(before: dict[Key, Any], after: dict[Key, Any]) -> list[Key]:
    """The keys whose values were changed, added or removed."""
    return [key for key in before | after if not same(before.get(key, ...), after.get(key, ...))]
