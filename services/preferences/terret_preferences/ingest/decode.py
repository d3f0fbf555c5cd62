"""Step 1: a message becomes a feedback event with a key and a user, or else a fault. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import msgspec

from terret import feedback as wire
from terret.errors import Invalid
from terret.model import is_agent_name
from terret_preferences.identity import Identity
from terret_preferences.interpretation.redaction import redact_feedback, redact_json


class RawFeedback(NamedTuple):
    """A message as it came, over NATS or HTTP."""

    payload: bytes
    headers: Mapping[str, str] | None = None
    agent: str | None = None
    """The agent that the sender has proved to be, if the transport says."""


@dataclass(frozen=True)
class ReceivedFeedback:
    """A decoded message. It has either `data` or a `fault`."""

    key: bytes
    """Its idempotency key."""
    agent: str | None
    who: str | None = None
    time: datetime | None = None
    data: wire.Feedback | None = None
    fault: str | None = None
    undecoded: bytes = b""
    """What is kept of a message that could not be decoded, to try it again. `unpack` reads it."""


def decode(identity: Identity, raw: RawFeedback) -> ReceivedFeedback:
    """Decode a message, and check that its sender may speak for its agent."""
    try:
        event = wire.decode(raw.payload, raw.headers)
    except Invalid as error:
        return _undecodable(identity, raw, str(error))
    agent = event.data.agent
    if raw.agent is not None and raw.agent != agent:
        # Nothing of it is kept: no retry could make it right, and no erasure at this agent would find it.
        key = identity.event_key(raw.agent, f"for {agent} {event.source}", event.id)
        fault = f"data.agent: must be {raw.agent}, whose credentials sent it."
        return ReceivedFeedback(key, raw.agent, fault=fault)
    key = identity.event_key(agent, event.source, event.id)
    who = identity.user(agent, event.data.user).who
    return ReceivedFeedback(key, agent, who, event.time, redact_feedback(event.data))


def unpack(undecoded: bytes, agent: str | None = None) -> RawFeedback:
    """The message that was kept because it could not be decoded."""
    payload, headers = msgspec.msgpack.decode(undecoded)
    return RawFeedback(payload, headers, agent)


def _pack(raw: RawFeedback) -> bytes:
    headers = raw.headers or {}
    attributes = {name: headers[name] for name in sorted(headers) if name.lower().startswith("ce-")}
    return msgspec.msgpack.encode([raw.payload, attributes])


def _undecodable(identity: Identity, raw: RawFeedback, fault: str) -> ReceivedFeedback:
    """The message is kept only if it names its user, so that their erasure can find it."""
    key = identity.event_key(raw.agent or "", "undecoded", _pack(raw).decode("latin-1"))
    body = _unchecked_body(raw.payload)
    data = body.get("data", body)
    if not isinstance(data, dict):
        return ReceivedFeedback(key, raw.agent, fault=fault)
    agent = data.get("agent")
    user = data.get("user")
    if not isinstance(agent, str) or not is_agent_name(agent) or raw.agent not in (None, agent):
        return ReceivedFeedback(key, raw.agent, fault=fault)
    if not isinstance(user, str) or not 0 < len(user) <= wire.MAX_NAME or "\0" in user:
        return ReceivedFeedback(key, agent, fault=fault)
    packed = _pack(raw._replace(payload=msgspec.json.encode(redact_json(body))))
    return ReceivedFeedback(key, agent, identity.user(agent, user).who, fault=fault, undecoded=packed)


def _unchecked_body(payload: bytes) -> dict[str, object]:
    """A message's fields, as far as they can be read at all. `data_base64` is decoded, to be redacted."""
    try:
        body: dict[str, object] = msgspec.json.decode(payload, type=dict)
        encoded = body.pop("data_base64", None)
        if encoded is not None and body.get("data") is None:
            body["data"] = msgspec.json.decode(msgspec.convert(encoded, bytes))
    except wire.DECODING_ERRORS:
        return {}
    return body
