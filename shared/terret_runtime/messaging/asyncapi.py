"""An AsyncAPI 3.0 document, generated from the event types."""

import inspect
from typing import Any

import msgspec
from pydantic.json_schema import models_json_schema

from terret import feedback
from terret.events import TYPES

SCHEMAS = "#/components/schemas/"


def document() -> dict[str, Any]:
    told = [kind for kind in TYPES.values() if kind.reader]
    references, own = models_json_schema(
        [(kind, "validation") for kind in told], ref_template=SCHEMAS + "{model}"
    )
    kinds, theirs = msgspec.json.schema_components(
        feedback.KINDS.values(), ref_template=SCHEMAS + "Feedback{name}"
    )

    channels: dict[str, Any] = {
        "terret.feedback": {
            "address": feedback.PREFIX + "{agent}",
            "description": "An agent's credentials publish on its own subject alone. Binary mode works too.",
            "parameters": {"agent": {"description": "The agent's name."}},
            "messages": {
                name: _message(feedback.PREFIX + name, kind, schema)
                for (name, kind), schema in zip(feedback.KINDS.items(), kinds, strict=True)
            },
        }
    }
    operations = {
        "terret.feedback": _operation("terret.feedback", "receive", "From agents to the preferences.")
    }
    for kind in told:
        message = _message(kind.type, kind, references[kind, "validation"])
        channels.setdefault(kind.subject, {"address": kind.subject, "messages": {}})["messages"][
            kind.type
        ] = message
        operations[kind.subject] = _operation(
            kind.subject, "send", f"From the {kind.owner} to the {kind.reader}."
        )
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Terret", "version": "1"},
        "defaultContentType": feedback.CONTENT_TYPE,
        "channels": channels,
        "operations": operations,
        "components": {"schemas": own["$defs"] | {f"Feedback{name}": one for name, one in theirs.items()}},
    }


def _operation(channel: str, action: str, summary: str) -> dict[str, Any]:
    return {"action": action, "channel": {"$ref": f"#/channels/{channel}"}, "summary": summary}


def _message(name: str, kind: type, data: dict[str, Any]) -> dict[str, Any]:
    text = {"type": "string"}
    required = {
        "specversion": {"const": "1.0"},
        "id": text,
        "source": text,
        "type": {"const": name},
        "data": data,
    }
    return {
        "name": name,
        "description": inspect.cleandoc(kind.__doc__ or ""),
        "payload": {
            "type": "object",
            "required": list(required),
            "properties": required | {"traceparent": text},
        },
    }
