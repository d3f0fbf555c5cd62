"""The log is also the outbox: a relay publishes one reader's events in order, and again when it asks."""

import logging
from collections.abc import Sequence
from typing import Any

from nats.aio.msg import Msg
from sqlalchemy import Row, bindparam, func, select

from terret.events import subject_of
from terret_runtime.eventlog.log import EventLog
from terret_runtime.eventlog.positions import advance, position
from terret_runtime.eventlog.store import last_sequence, skipped_until
from terret_runtime.messaging.bus import Bus
from terret_runtime.messaging.envelope import encode_event, split_payload
from terret_runtime.messaging.topology import Feed
from terret_runtime.tables import events

logger = logging.getLogger("terret.relay")
BATCH_EVENTS, BATCH_BYTES = 1_000, 8 * 2**20

_unsent = (events.c.reader == bindparam("reader")) & (events.c.sequence > bindparam("after"))
_size = func.length(events.c.data)
_sizes = (
    select(events.c.sequence, (func.sum(_size).over(order_by=events.c.sequence) - _size).label("before"))
    .where(_unsent, events.c.sequence <= bindparam("until"))
    .subquery()
)
_last = select(func.max(_sizes.c.sequence)).where(_sizes.c.before < BATCH_BYTES).scalar_subquery()
_batch = select(events).where(_unsent, events.c.sequence <= _last).order_by(events.c.sequence)


class Relay:
    def __init__(self, feed: Feed, log: EventLog, bus: Bus) -> None:
        self.feed, self._log, self._bus = feed, log, bus
        self._sent = 0
        self._reader_stands_at: int | None = None
        self._overtaken_at = 0

    async def is_overtaken(self) -> bool:
        """Whether the reader has had events that this log lacks, as after a restore from a backup."""
        async with self._log.database.read() as sql:
            return self._overtaken_at > await skipped_until(sql, self.feed.reader)

    async def run(self) -> None:
        async with self._log.database.read() as sql:
            self._sent = await position(sql, self.feed.stream)
        async with self._bus.listening(self.feed.resend.subject, self._hear):
            while rows := await self._log.changed.until(self._next):
                await self._publish(rows)
                self._sent = rows[-1].sequence
                async with self._log.database.write(alone=False) as sql:
                    await advance(sql, self.feed.stream, self._sent)

    async def _hear(self, request: Msg) -> None:
        stands_at = int(request.data)
        if 0 <= stands_at < self._sent:
            self._reader_stands_at = stands_at
            self._log.changed.notify()
        elif stands_at > self._sent:
            async with self._log.database.read() as sql:
                logged = await last_sequence(sql, self.feed.reader)
            if stands_at <= logged:
                self._sent = max(self._sent, stands_at)
            elif stands_at > self._overtaken_at:
                self._overtaken_at = stands_at
                logger.critical("The %s has had events that this database lacks.", self.feed.reader)

    async def _next(self) -> Sequence[Row[Any]]:
        if self._reader_stands_at is not None:
            self._sent, self._reader_stands_at = min(self._sent, self._reader_stands_at), None
        window = {"reader": self.feed.reader, "after": self._sent, "until": self._sent + BATCH_EVENTS}
        async with self._log.database.read() as sql:
            return (await sql.execute(_batch, window)).all()

    async def _publish(self, rows: Sequence[Row[Any]]) -> None:
        """Only the last piece waits for its receipt: if an earlier one is lost, the reader sees the gap."""
        *leading, (subject, headers, piece) = [
            (subject_of(row.type), *piece)
            for row in rows
            for piece in split_payload(
                row.sequence, encode_event(self.feed, row.sequence, row.type, row.data, row.trace)
            )
        ]
        for early_subject, early_headers, early_piece in leading:
            await self._bus.nats.publish(early_subject, early_piece, headers=early_headers)
        await self._bus.jetstream.publish(subject, piece, headers=headers)
