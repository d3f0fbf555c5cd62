"""A file of examples: a JSON list of inputs, each with the output that the agent should give."""

import json
from collections.abc import Iterable

import msgspec
from pydantic import JsonValue

from terret.errors import Invalid

Example = dict[str, JsonValue]


def read_examples(path: str, text: str) -> list[Example]:
    """The examples in a file. Raises Invalid where it holds anything else."""
    form = f'{path} must be a JSON list of {{"input": …, "output": …}}, or [] for none'
    try:
        examples: JsonValue = msgspec.json.decode(text.removeprefix("\ufeff"))
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(f"{form}: {error}.") from None
    if not isinstance(examples, list):
        raise Invalid(f"{form}.")
    checked = []
    for number, example in enumerate(examples, 1):
        if not (isinstance(example, dict) and {"input", "output"} <= example.keys()):
            raise Invalid(f"{form}: item {number} is not.")
        checked.append(example)
    return checked


def write_examples(examples: Iterable[Example]) -> str:
    """The text of a file with these examples, one to a line so that a diff shows each whole."""
    lines = ",\n".join(f"  {json.dumps(example, ensure_ascii=False)}" for example in examples)
    return f"[\n{lines}\n]\n"
