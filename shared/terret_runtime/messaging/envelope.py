"""Events on the wire: structured CloudEvents 1.0, in pieces where one would not fit a NATS message."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec
from pydantic import ValidationError

from terret.errors import Invalid, explain
from terret.events import Event, event_class, parse_event
from terret_runtime.messaging.topology import Feed

CONTENT_TYPE = "application/cloudevents+json"
PIECE_BYTES = 512 * 2**10
"""Well under NATS's default 1 MiB, at which the server closes the connection for good."""
MAX_PIECES = 256


class CloudEvent(msgspec.Struct, kw_only=True):
    specversion: str = "1.0"
    id: str
    source: str
    type: str
    datacontenttype: str = "application/json"
    traceparent: str | msgspec.UnsetType = msgspec.UNSET
    data: msgspec.Raw


class Message(NamedTuple):
    """An event as its reader gets it. `source` is the account that it came from, whatever it says itself."""

    source: str
    sequence: int
    event: Event
    trace: str | None
    type: str
    data: bytes
    """With `type`, the event as it was sent: not upgraded, and with fields that `event` does not know."""


class RawMessage(NamedTuple):
    """A message that is whole, and not yet decoded."""

    sequence: int
    payload: bytes


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(CloudEvent).decode


def encode_event(feed: Feed, sequence: int, type: str, data: bytes, trace: str | None) -> bytes:
    return _encode(
        CloudEvent(
            id=str(sequence),
            source=f"/terret/{feed.owner}/{feed.reader}",
            type=type,
            traceparent=trace or msgspec.UNSET,
            data=msgspec.Raw(data),
        )
    )


def decode_event(feed: Feed, sequence: int, payload: bytes) -> Message:
    try:
        envelope = _decode(payload)
        kind = event_class(envelope.type)
        if kind is None or (kind.owner, kind.reader) != feed:
            raise Invalid(f"The {feed.owner} cannot tell the {feed.reader} of {envelope.type[:100]!r}.")
        data = bytes(envelope.data)
        event = parse_event(envelope.type, data)
    except ValidationError as error:
        raise Invalid(explain(error)) from None
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise Invalid(f"This is not a CloudEvent: {error}") from None
    return Message(feed.owner, sequence, event, envelope.traceparent or None, envelope.type, data)


def agent_of(payload: bytes) -> str | None:
    """Whose later events an unreadable one must hold back, as far as that can be told."""

    class Data(msgspec.Struct):
        agent: str

    try:
        return msgspec.json.decode(_decode(payload).data, type=Data).agent.replace("\0", "")
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None


def split_payload(sequence: int, payload: bytes) -> Iterator[tuple[dict[str, str], bytes]]:
    starts = range(0, len(payload), PIECE_BYTES)
    for number, start in enumerate(starts, 1):
        headers = {"Content-Type": CONTENT_TYPE, "Terret-Piece": f"{sequence} {number} {len(starts)}"}
        yield headers, payload[start : start + PIECE_BYTES]


class Assembler:
    """Joins pieces. An event that lacks one is let go, and its reader asks for it again."""

    def __init__(self) -> None:
        self._sequence = 0
        self._pieces: list[bytes] = []

    def add(self, headers: Mapping[str, str] | None, piece: bytes) -> RawMessage | None:
        """The message that this piece completes, if any."""
        try:
            sequence, number, count = map(int, (headers or {}).get("Terret-Piece", "").split())
        except ValueError:
            raise Invalid("The message has no place in its feed.") from None
        if number == 1:
            self._sequence, self._pieces = sequence, []
        if (sequence, number) != (self._sequence, len(self._pieces) + 1) or number > MAX_PIECES:
            return None
        self._pieces.append(piece)
        if number < count:
            return None
        payload = b"".join(self._pieces)
        self._pieces = []
        return RawMessage(sequence, payload)
