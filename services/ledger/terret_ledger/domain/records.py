"""What the ledger records of itself. These travel on no feed, and may concern no one agent."""

from typing import Any, ClassVar

from pydantic import AwareDatetime, ConfigDict

from terret.events import Actor
from terret.ledger.entry import (
    BODY_ERASED,
    EPOCH_STARTED,
    KEYS_CHANGED,
    MESSAGE_DISCARDED,
    ROLE_GRANTED,
    ROLE_REVOKED,
)
from terret.model import Model
from terret_runtime.grants import Grant


class LedgerRecord(Model):
    """The body of an entry whose source is the ledger."""

    model_config = ConfigDict(extra="ignore")  # a newer replica may add fields

    type: ClassVar[str]
    at: AwareDatetime


class EpochStarted(LedgerRecord):
    """The database lacks entries that were signed for. The log goes on under a new origin."""

    type = EPOCH_STARTED
    origin: str
    abandoned: list[str]
    """The checkpoints that this log does not extend, as they were signed."""
    lost: tuple[int, int]
    """The first and the last index of what may be missing."""
    erased: list[str]
    """The events whose bodies are erased again as they return."""


class BodyErased(LedgerRecord):
    """An entry's body was erased."""

    type = BODY_ERASED
    entry: int
    event: str
    """The event's name in every epoch: `SOURCE:SEQUENCE`."""
    actor: Actor
    reason: str
    ref: str | None = None
    facts: dict[str, Any]
    """What the release checks need of the body. It holds no name and no free text."""
    facts_type: str | None = None
    """The version of the event that the facts follow. By default, the entry's own."""


class KeysChanged(LedgerRecord):
    """The keys that sign checkpoints were rotated."""

    type = KEYS_CHANGED
    before: list[str]
    keys: list[str]


class LedgerMessageDiscarded(LedgerRecord):
    """An operator gave up on a message that the ledger had parked. It has `MessageDiscarded`'s fields."""

    type = MESSAGE_DISCARDED
    agent: str
    actor: Actor
    reason: str
    source: str
    sequence: int | None


class RoleGranted(LedgerRecord):
    """A service began to honour a grant that none did before."""

    type = ROLE_GRANTED
    grant: Grant
    service: str
    summary: str


class RoleRevoked(RoleGranted):
    """The last service that honoured a grant no longer does."""

    type = ROLE_REVOKED


RECORD_TYPES: dict[str, type[LedgerRecord]] = {
    kind.type: kind
    for kind in (EpochStarted, BodyErased, KeysChanged, LedgerMessageDiscarded, RoleGranted, RoleRevoked)
}
