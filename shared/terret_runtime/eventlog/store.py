"""Reads and writes the table of events."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Row, bindparam, func, select, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.events import Event, parse_event
from terret_runtime.eventlog.positions import advance, position
from terret_runtime.tables import events, positions
from terret_runtime.telemetry import traceparent

PAGE_SIZE = 1_000


class StoredEvent(NamedTuple):
    """An event with its place in the log, and the trace that it was appended in."""

    position: int
    stream: str
    event: Event
    trace: str | None


class StreamAppend(NamedTuple):
    """New events for a stream that is expected to stand at `version`. A new stream stands at 0."""

    stream: str
    version: int
    events: Sequence[Event]


_stream_page = (
    select(events)
    .where(events.c.stream == bindparam("stream"), events.c.version > bindparam("after"))
    .order_by(events.c.version)
    .limit(PAGE_SIZE)
)
_log_page = (
    select(events).where(events.c.position > bindparam("after")).order_by(events.c.position).limit(PAGE_SIZE)
)
_last_position = select(func.max(events.c.position))
_last_version = select(func.max(events.c.version)).where(events.c.stream == bindparam("stream"))
_sequences = union_all(
    select(func.max(events.c.sequence).label("sequence")).where(events.c.reader == bindparam("reader")),
    select(positions.c.sequence).where(positions.c.name == bindparam("skipped")),
).subquery()
_last_sequence = select(func.max(_sequences.c.sequence))


def parse_row(row: Row[Any]) -> StoredEvent:
    """The event in a row, upgraded to its current version."""
    return StoredEvent(row.position, row.stream, parse_event(row.type, row.data), row.trace)


async def read_stream_page(sql: AsyncConnection, stream: str, after: int) -> Sequence[Row[Any]]:
    """The next rows of a stream, after the version `after`."""
    return (await sql.execute(_stream_page, {"stream": stream, "after": after})).all()


async def read_log_page(sql: AsyncConnection, after: int) -> Sequence[Row[Any]]:
    """The next rows of the whole log, after the position `after`."""
    return (await sql.execute(_log_page, {"after": after})).all()


async def last_version(sql: AsyncConnection, stream: str) -> int:
    """How many events a stream holds."""
    return await sql.scalar(_last_version, {"stream": stream}) or 0


async def last_sequence(sql: AsyncConnection, reader: str) -> int:
    """The number of the last event for a reader."""
    return await sql.scalar(_last_sequence, {"reader": reader, "skipped": _skipped_name(reader)}) or 0


async def skip_sequences(sql: AsyncConnection, reader: str, until: int) -> None:
    """Number a reader's next event after `until`, since it has had events that this log has lost."""
    await advance(sql, _skipped_name(reader), until)


async def skipped_until(sql: AsyncConnection, reader: str) -> int:
    """What `skip_sequences` was last given for a reader, or 0."""
    return await position(sql, _skipped_name(reader))


async def insert_events(sql: AsyncConnection, appends: Iterable[StreamAppend]) -> list[StoredEvent]:
    """Give each event its position, its version and its number in its reader's feed, and store it."""
    new = [
        (append.stream, version, event)
        for append in appends
        for version, event in enumerate(append.events, append.version + 1)
    ]
    if not new:
        return []
    trace = traceparent()
    last_position = await sql.scalar(_last_position) or 0
    readers = {event.reader for _, _, event in new if event.reader}
    sequences = {reader: await last_sequence(sql, reader) for reader in readers}
    rows = []
    stored = []
    for place, (stream, version, event) in enumerate(new, last_position + 1):
        if event.reader:
            sequences[event.reader] += 1
        stored.append(StoredEvent(place, stream, event, trace))
        rows.append(
            {
                "position": place,
                "stream": stream,
                "version": version,
                "type": event.type,
                "data": event.model_dump_json().encode(),
                "trace": trace,
                "reader": event.reader,
                "sequence": sequences[event.reader] if event.reader else None,
            }
        )
    await sql.execute(events.insert(), rows)
    return stored


def _skipped_name(reader: str) -> str:
    return f"skipped/{reader}"
