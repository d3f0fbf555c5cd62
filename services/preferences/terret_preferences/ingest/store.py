"""Step 2: each event becomes one row of `feedback`, once and in order."""

import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

import msgspec
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret import feedback as wire
from terret.api.preferences import Statement
from terret.model import now
from terret_preferences.ingest.decode import ReceivedFeedback
from terret_preferences.ingest.parking import dead_letter, park_feedback
from terret_preferences.interpretation.redaction import redact_json
from terret_preferences.tables import feedback, users

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Decision = Literal["statement", "correction", "confirmation", "withdrawal"]


class Receipt(NamedTuple):
    """What became of one event."""

    id: int | None
    """Its row. None if it is from before its user's erasure."""
    new: bool
    fault: str | None = None
    """Why it is parked."""


async def store_feedback(sql: AsyncConnection, batch: Sequence[ReceivedFeedback]) -> list[Receipt]:
    """Store the events that are new, and park those of them that have a fault."""
    known = await _known_ids(sql, batch)
    erased_at = await _erasure_times(sql, batch)
    first_id = await _next_id(sql)
    received_at = now()
    rows: list[dict[str, Any]] = []
    letters = []
    receipts = []
    for event in batch:
        if event.key in known:
            receipts.append(Receipt(known[event.key], False, event.fault))
            continue
        if _is_from_before_erasure(event, erased_at):
            receipts.append(Receipt(None, False))
            continue
        id = first_id + len(rows)
        known[event.key] = id
        rows.append(_row(id, event, received_at))
        receipts.append(Receipt(id, True, event.fault))
        if event.fault:
            # Its time cannot be read, so it may be from before an erasure.
            payload = b"" if event.who in erased_at else event.undecoded
            letters.append(dead_letter(id, event.agent, event.fault, payload))
    if rows:
        await sql.execute(feedback.insert(), rows)
    await park_feedback(sql, letters)
    return receipts


async def store_statement(sql: AsyncConnection, who: str, type: Decision, statement: Statement) -> int:
    """Keep what a user decided through the API or the page, as its preference's evidence. Returns its id."""
    id = await _next_id(sql)
    seconds = now().timestamp()
    row = {
        "id": id,
        "key": secrets.token_bytes(16),
        "who": who,
        "received": seconds,
        "at": seconds,
        "type": type,
        "reading": "withdrawal" if type == "withdrawal" else "standing",
        "data": msgspec.json.encode(redact_json(statement.model_dump(mode="json", exclude_unset=True))),
    }
    await sql.execute(feedback.insert(), row)
    return id


async def _next_id(sql: AsyncConnection) -> int:
    last = await sql.scalar(select(func.max(feedback.c.id)))
    return (last or 0) + 1


async def _known_ids(sql: AsyncConnection, batch: Sequence[ReceivedFeedback]) -> dict[bytes, int]:
    keys = [event.key for event in batch]
    rows = await sql.execute(select(feedback.c.key, feedback.c.id).where(feedback.c.key.in_(keys)))
    return {row.key: row.id for row in rows}


async def _erasure_times(sql: AsyncConnection, batch: Sequence[ReceivedFeedback]) -> dict[str, float]:
    whos = {event.who for event in batch if event.who}
    erased = select(users.c.who, users.c.erased_at).where(
        users.c.who.in_(whos), users.c.erased_at.is_not(None)
    )
    return {row.who: row.erased_at for row in await sql.execute(erased)}


def _is_from_before_erasure(event: ReceivedFeedback, erased_at: Mapping[str, float]) -> bool:
    if event.who is None or event.time is None or event.who not in erased_at:
        return False
    return event.time.timestamp() <= erased_at[event.who]


def _row(id: int, event: ReceivedFeedback, received_at: datetime) -> dict[str, Any]:
    return {
        "id": id,
        "key": event.key,
        "who": event.who,
        "received": received_at.timestamp(),
        "at": _happened_at(event.time, received_at).timestamp(),
        "type": event.data.kind if event.data else None,
        "data": _without_user_id(event.data) if event.data else None,
    }


def _happened_at(sent: datetime | None, received_at: datetime) -> datetime:
    """When an event happened. A sender's clock may run ahead, or tell whole seconds only."""
    if sent is None or sent >= received_at:
        return received_at
    sent = max(sent, EPOCH)
    if sent.microsecond:
        return sent
    return min(received_at, sent + timedelta(microseconds=999_999))


def _without_user_id(data: wire.Feedback) -> bytes:
    return msgspec.json.encode(msgspec.structs.replace(data, user="-"))
