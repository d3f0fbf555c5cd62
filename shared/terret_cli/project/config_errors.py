"""Words the faults in a TOML file, each with its line and, for an unknown key, the nearest known one."""

import difflib
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

FAULTS_LISTED = 10

KeyPath = Sequence[str | int]
"""The keys and indexes that lead to a value."""
Schema = dict[str, Any]


def explain_faults(path: Path, text: str, model: type[BaseModel], error: ValidationError) -> str:
    """One line for each way in which the file's text does not fit the model."""
    # A misspelt key is also reported as a missing one, so it comes first.
    faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    return "\n".join(_explain(path, text, model, fault) for fault in faults[:FAULTS_LISTED])


def _explain(path: Path, text: str, model: type[BaseModel], fault: ErrorDetails) -> str:
    keys = _keys_in_file(tomllib.loads(text), fault["loc"])
    cause = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        cause = f"the key {fault['loc'][-1]!r} is missing"
    elif fault["type"] == "extra_forbidden":
        *table, unknown = keys
        known = _known_keys(model.model_json_schema(), table)
        nearest = difflib.get_close_matches(str(unknown).lower(), known, n=1, cutoff=0)
        cause = f"unknown key; the nearest known one is {nearest[0]!r}"
    line = _line_number(text, keys)
    place = f"{path}, line {line}" if line else str(path)
    name = ".".join(key for key in keys if isinstance(key, str))
    return f"{place}: {name}: {cause}." if name else f"{place}: {cause}."


def _keys_in_file(value: Any, location: KeyPath) -> KeyPath:
    """The parts of an error's location that are keys in the file. The others name branches of a union."""
    keys = []
    for part in location:
        is_key = isinstance(value, dict) and part in value
        is_index = isinstance(value, list) and part in range(len(value))
        if is_key or is_index:
            keys.append(part)
            value = value[part]
    return keys


def _line_number(text: str, keys: KeyPath) -> int | None:
    """The line that writes a value. Each key is looked for from where the one before it was found."""
    lines = [line.partition("#")[0] for line in text.splitlines()]
    found = None
    for key, following in zip(keys, [*keys[1:], 0], strict=False):
        if not isinstance(key, str):
            continue
        written = re.compile(rf"""(^|[\[{{.,])\s*["']?{re.escape(key)}["']?\s*[=.\]]""")
        matches = [index for index in range(found or 0, len(lines)) if written.search(lines[index])]
        if matches:
            occurrence = following if isinstance(following, int) else 0  # in an array of tables
            found = matches[min(occurrence, len(matches) - 1)]
    return None if found is None else found + 1


def _known_keys(root: Schema, table: KeyPath) -> list[str]:
    properties = _properties(root, root)
    for key in table:
        if isinstance(key, str):
            properties = _properties(root, properties[key])
    return list(properties)


def _properties(root: Schema, node: Schema) -> Schema:
    """A node's properties, through references, unions and arrays."""
    if "$ref" in node:
        name = node["$ref"].removeprefix("#/$defs/")
        return _properties(root, root["$defs"][name])
    if node.get("properties"):
        return dict(node["properties"])
    branches = [*node.get("anyOf", ()), *node.get("oneOf", ())]
    if node.get("items"):
        branches.append(node["items"])
    return {key: child for branch in branches for key, child in _properties(root, branch).items()}
