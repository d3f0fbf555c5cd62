"""A pydantic model as a table of its fields, described by their docstrings."""

import ast
import inspect
import json
from itertools import pairwise
from typing import Any, cast

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from docs.generator.markdown import table
from terret_runtime.settings import Settings

TYPE_NAMES = {"string": "text", "boolean": "true or false", "object": "table", "array": "list"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def describe_fields(model: type[BaseModel]) -> str:
    """A row for each field. A service's own settings leave out those that every service has."""
    is_environment = issubclass(model, Settings)
    shared = Settings.model_fields if is_environment and model is not Settings else {}
    schemas = model.model_json_schema()["properties"]
    docstrings = _docstrings(model)
    rows = []
    for name, field in model.model_fields.items():
        if name in shared:
            continue
        if name not in docstrings:
            raise ValueError(f"{model.__name__}.{name} needs a docstring, for the reference.")
        key = f"TERRET_{name.upper()}" if is_environment else name
        rows.append((f"`{key}`", _type(schemas[name]), _default(field), docstrings[name]))
    return table(("Variable" if is_environment else "Key", "Takes", "Default", "Meaning"), rows)


def _docstrings(model: type[BaseModel]) -> dict[str, str]:
    """The text that follows each field, in the model and in those of Terret's that it inherits from."""
    found = {}
    for parent in reversed(model.__mro__):
        if not parent.__module__.startswith("terret"):
            continue
        definition = cast(ast.ClassDef, ast.parse(inspect.getsource(parent)).body[0])
        for statements in pairwise(definition.body):
            match statements:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = text
    return found


def _type(schema: dict[str, Any]) -> str:
    """What a JSON schema allows, in words."""
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return ", or ".join(_type(option) for option in options if option.get("type") != "null")
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    if "enum" in schema.get("items", {}):
        return f"list of {_type(schema['items'])}"
    kind = schema.get("type", "object")
    bounds = [f"{sign} {schema[bound]:,}" for bound, sign in BOUNDS.items() if bound in schema]
    return f"{TYPE_NAMES.get(kind, kind)} {' and '.join(bounds)}".strip()


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel) or value in (None, "", (), [], {}):
        return ""
    return f"`{json.dumps(value, default=SecretStr.get_secret_value)}`"
