"""Feedback: what an agent tells the preferences service of its users, as CloudEvents 1.0.

These are msgspec structs. A struct is checked when it is decoded, so a sender that wants to know early
calls `decode(encode(event))`.
"""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, ClassVar, Literal, NamedTuple
from urllib.parse import unquote

import msgspec
from msgspec import Meta

from terret.errors import Invalid
from terret.model import AGENT_PATTERN

PREFIX = "terret.feedback."
"""Before a kind, it makes a CloudEvent's type; before an agent's name, the subject that it publishes on."""
CONTENT_TYPE = "application/cloudevents+json"
BATCH_CONTENT_TYPE = "application/cloudevents-batch+json"
MAX_BATCH = 5_000
MAX_NAME = 512
MAX_TEXT = 200_000
DECODING_ERRORS = (msgspec.MsgspecError, ValueError, RecursionError)

# Python's `$` would let a final newline pass.
Agent = Annotated[str, Meta(pattern=AGENT_PATTERN.replace("$", r"\Z"))]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
Label = Annotated[str, Meta(max_length=MAX_NAME)]
Text = Annotated[str, Meta(max_length=MAX_TEXT)]
Score = Annotated[float, Meta(ge=0, le=1)]
Index = Annotated[int, Meta(ge=0)]


class Feedback(msgspec.Struct, kw_only=True, frozen=True, omit_defaults=True):
    """The `data` of an event. Fields that are not named here are dropped unread."""

    kind: ClassVar[str]

    agent: Agent
    user: Name
    task: Label | None = None
    """The kind of work. "Status Reports" and "status_report" are one."""
    task_id: Label | None = None
    """This one piece of work, as given to `context`."""
    setting: Label | None = None
    """A place, audience or role."""
    harness: Label | None = None
    """The digest of the version in use."""


class Message(Feedback, kw_only=True, frozen=True):
    """Something that was said. Only the user's words are evidence."""

    kind = "message"
    text: Text
    role: Literal["user", "agent", "tool"]


class Edit(Feedback, kw_only=True, frozen=True):
    """The user's edit of a draft. The two texts are equal where the user kept the draft."""

    kind = "edit"
    before: Text
    after: Text


class Choice(Feedback, kw_only=True, frozen=True):
    """The user's choice among drafts."""

    kind = "choice"
    options: Annotated[list[Text], Meta(min_length=1, max_length=100)]
    chosen: Index

    def __post_init__(self) -> None:
        if self.chosen >= len(self.options):
            raise ValueError(f"`chosen` must be an index of the {len(self.options)} `options`")


class Suggestion(Feedback, kw_only=True, frozen=True):
    """Text that the agent suggested, and what the user sent."""

    kind = "suggestion"
    suggested: Text
    sent: Text | None = None
    """None where the user ignored it."""


class Answer(Feedback, kw_only=True, frozen=True):
    """The user's answer to a question that `context` offered."""

    kind = "answer"
    question: Name
    chosen: Index


class Rating(Feedback, kw_only=True, frozen=True):
    """How much the user liked the work."""

    kind = "rating"
    score: Score


class Outcome(Feedback, kw_only=True, frozen=True):
    """How right the work was, by a verifier and not by the user's liking."""

    kind = "outcome"
    score: Score
    cost_usd: Annotated[float, Meta(ge=0, le=1e9)] | None = None


class Skill(Feedback, kw_only=True, frozen=True):
    """How well a skill served the user."""

    kind = "skill"
    domain: Name
    skill: Name
    reward: Score | None = None
    named: bool | None = None
    """The user asked for this skill by name."""
    wanted: Name | None = None
    """The skill that the user wanted, where they said."""
    receipt: Annotated[str, Meta(max_length=4_096)] | None = None
    """From the choice that this rewards."""

    def __post_init__(self) -> None:
        if self.reward is None and self.wanted is None:
            raise ValueError("give `reward` or `wanted`")


KINDS: dict[str, type[Feedback]] = {
    struct.kind: struct for struct in (Message, Edit, Choice, Suggestion, Answer, Rating, Outcome, Skill)
}


class FeedbackEvent(NamedTuple):
    """Feedback with its identity. `source` and `id` make it count once, so keep both to send it again."""

    source: str
    id: str
    data: Feedback
    time: datetime | None = None


class _Envelope(msgspec.Struct, omit_defaults=True):
    specversion: Literal["1.0"]
    id: Name
    source: Name
    type: str
    data: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw)
    time: datetime | None = None
    data_base64: bytes | None = None
    """In place of `data`, from a sender that holds the JSON as bytes. msgspec decodes it."""


_envelope = msgspec.json.Decoder(_Envelope)
_batch = msgspec.json.Decoder(Annotated[list[msgspec.Raw], Meta(max_length=MAX_BATCH)])
_data = {PREFIX + kind: msgspec.json.Decoder(struct) for kind, struct in KINDS.items()}
_PLACE_MARK = " - at `$"
"""In msgspec's errors, what stands between the cause and the path of the field."""


def new_event(data: Feedback, source: str = "terret-client") -> FeedbackEvent:
    """An event with a new id, which happens now."""
    return FeedbackEvent(source, str(uuid.uuid4()), data, datetime.now(UTC))


def encode(event: FeedbackEvent) -> bytes:
    """The event in structured mode. A batch is a JSON array of these."""
    data = msgspec.Raw(msgspec.json.encode(event.data))
    return msgspec.json.encode(
        _Envelope("1.0", event.id, event.source, PREFIX + event.data.kind, data, event.time)
    )


def decode(payload: bytes, headers: Mapping[str, str] | None = None) -> FeedbackEvent:
    """Read one event, structured or binary. An error names the field, and never repeats its value."""
    envelope = _decode_envelope(payload, headers)
    data = _decode_data(envelope)
    time = envelope.time
    if time and time.tzinfo is None:
        time = time.replace(tzinfo=UTC)
    return FeedbackEvent(envelope.source, envelope.id, data, time)


def split(body: bytes) -> list[bytes] | None:
    """The events of a batch, still encoded. None if the body is not an array."""
    if not body.lstrip().startswith(b"["):
        return None
    try:
        return [bytes(event) for event in _batch.decode(body)]
    except DECODING_ERRORS as error:
        raise Invalid(f"This is not a batch of at most {MAX_BATCH:,} CloudEvents: {error}") from None


def _decode_envelope(payload: bytes, headers: Mapping[str, str] | None) -> _Envelope:
    attributes = _binary_attributes(headers or {})
    try:
        if attributes:
            return msgspec.convert(attributes | {"data": msgspec.Raw(payload)}, _Envelope)
        return _envelope.decode(payload)
    except DECODING_ERRORS as error:
        raise Invalid(_explain(error, within="")) from None


def _decode_data(envelope: _Envelope) -> Feedback:
    decoder = _data.get(envelope.type)
    if decoder is None:
        raise Invalid(f"type: must be {PREFIX} and one of {', '.join(KINDS)}.")
    has_data = bytes(envelope.data) not in (b"", b"null")
    if has_data and envelope.data_base64 is not None:
        raise Invalid("data_base64: an event cannot have both this and data.")
    if not has_data and envelope.data_base64 is None:
        raise Invalid("data: an event needs this, or data_base64.")
    try:
        data = decoder.decode(envelope.data if envelope.data_base64 is None else envelope.data_base64)
    except DECODING_ERRORS as error:
        raise Invalid(_explain(error, within="data")) from None
    if "\0" in data.user:  # no URL could name this user, so nobody could erase them
        raise Invalid("data.user: cannot hold a NUL character.")
    return data


def _binary_attributes(headers: Mapping[str, str]) -> dict[str, object]:
    """An event's attributes in binary mode, which has them in percent-encoded headers. Otherwise none."""
    lowered = {name.lower(): value for name, value in headers.items()}
    if lowered.get("content-type", "").lower().startswith("application/cloudevents"):
        return {}
    return {
        name.removeprefix("ce-"): unquote(value) for name, value in lowered.items() if name.startswith("ce-")
    }


def _explain(error: Exception, within: str) -> str:
    """A decoding error as the place of the fault and its cause."""
    if not isinstance(error, msgspec.ValidationError):
        problem = error if isinstance(error, msgspec.DecodeError) else "it is not UTF-8, or nests too deeply"
        return f"{within or 'The event'} cannot be read: {problem}."
    cause = str(error)
    place = within
    if _PLACE_MARK in cause:
        cause, path = cause.rsplit(_PLACE_MARK, 1)
        place = (within + path.rstrip("`")).lstrip(".")
    if cause.startswith("Invalid enum value"):  # msgspec would repeat the value
        cause = "must be user, agent or tool" if within else 'must be "1.0"'
    return f"{place}: {cause}." if place else f"{cause}."
