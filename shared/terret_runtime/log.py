"""A service's record. Commands become events, which are appended together with their projections."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from cachetools import LRUCache
from sqlalchemy import Row, Table, bindparam, func, select, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.events import TYPES, Event
from terret_runtime.database import Database
from terret_runtime.metrics import EVENTS
from terret_runtime.positions import advance
from terret_runtime.tables import events, positions
from terret_runtime.tasks import Bell
from terret_runtime.telemetry import traceparent

S = TypeVar("S")
C = TypeVar("C")


@dataclass(frozen=True, eq=False)
class Decider(Generic[S, C]):
    """Two pure functions. States are cached and shared, so `evolve` returns a new one and changes none."""

    initial: S
    decide: Callable[[S, C], Sequence[Event]]
    evolve: Callable[[S, Event], S]


class Record(NamedTuple):
    position: int
    stream: str
    event: Event
    trace: str | None


@dataclass(frozen=True)
class Projection:
    """Tables that answer queries. `apply` depends on the records alone, so they can be rebuilt."""

    tables: Sequence[Table]
    apply: Callable[[AsyncConnection, Sequence[Record]], Awaitable[None]]


class Change(NamedTuple):
    """Events for a stream that is expected to stand at `version`. A new stream stands at 0."""

    stream: str
    version: int
    events: Sequence[Event]


States = dict[tuple[Decider[Any, Any], str], tuple[int, Any]]

_since = (
    select(events)
    .where(events.c.stream.in_(bindparam("streams")), events.c.version > bindparam("version"))
    .order_by(events.c.stream, events.c.version)
)
_page = select(events).where(events.c.position > bindparam("after")).order_by(events.c.position).limit(1_000)
_last_position = select(func.max(events.c.position))
_last_version = select(func.max(events.c.version)).where(events.c.stream == bindparam("stream"))
_sequences = union_all(
    select(func.max(events.c.sequence).label("sequence")).where(events.c.reader == bindparam("reader")),
    select(positions.c.sequence).where(positions.c.name == bindparam("skipped")),
).subquery()
_last_sequence = select(func.max(_sequences.c.sequence))


class EventLog:
    def __init__(self, database: Database, changed: Bell) -> None:
        self.database = database
        self.changed = changed
        """Rung after each transaction, in every replica."""
        self.projections: Sequence[Projection] = ()
        self.states: LRUCache[tuple[Decider[Any, Any], str], tuple[int, Any]] = LRUCache(4_096)
        self.guard: Callable[[], Awaitable[None]] | None = None
        """Awaited before each transaction. It raises while nothing may be appended."""

    @asynccontextmanager
    async def transaction(self, *, guarded: bool = True) -> AsyncIterator["Transaction"]:
        if self.guard and guarded:
            await self.guard()
        async with self.database.write() as sql:
            yield (transaction := Transaction(self, sql))
        self.states.update(transaction.states)
        for effect in transaction.after_commit:
            effect()
        self.changed.ring()

    async def handle(self, decider: Decider[S, C], stream: str, command: C) -> Sequence[Event]:
        async with self.transaction() as transaction:
            return await transaction.handle(decider, stream, command)

    async def load(self, decider: Decider[S, C], stream: str) -> S:
        async with self.database.read() as sql:
            state = await (view := Transaction(self, sql)).load(decider, stream)
        self.states.update(view.states)
        return state

    async def read(self, stream: str, after: int = 0) -> list[Record]:
        """A stream's records, but for the first `after`."""
        async with self.database.read() as sql:
            return [
                _record(row) for row in await sql.execute(_since, {"streams": [stream], "version": after})
            ]

    async def rebuild(self) -> int:
        """Make every projection again from the log, in one transaction. Returns how many events that took."""
        async with self.transaction() as transaction:
            sql, after = transaction.sql, 0
            for table in reversed([table for projection in self.projections for table in projection.tables]):
                await sql.execute(table.delete())
            while records := [_record(row) for row in await sql.execute(_page, {"after": after})]:
                await transaction.project(records)
                after = records[-1].position
        return after


class Transaction:
    """All of it is stored, or none: events, projections, and whatever else is written through `sql`."""

    def __init__(self, log: EventLog, sql: AsyncConnection) -> None:
        self._log = log
        self.sql = sql
        self.states: States = {}
        self.after_commit: list[Callable[[], object]] = []

    async def handle(self, decider: Decider[S, C], stream: str, command: C) -> Sequence[Event]:
        """Load, decide and append."""
        return await self.handle_all(decider, [(stream, command)])

    async def handle_all(self, decider: Decider[S, C], commands: Sequence[tuple[str, C]]) -> Sequence[Event]:
        """Decide each (stream, command) in turn, with one read and one append for them all."""
        await self._catch_up(decider, {stream for stream, _ in commands})
        changes: list[Change] = []
        decided: States = {}
        for stream, command in commands:
            version, state = decided.get((decider, stream)) or self.states[decider, stream]
            changes.append(change := Change(stream, version, decider.decide(state, command)))
            for event in change.events:
                state = decider.evolve(state, event)
            decided[decider, stream] = (version + len(change.events), state)
        await self.append_all(changes)
        self.states.update(decided)
        return [event for change in changes for event in change.events]

    async def load(self, decider: Decider[S, C], stream: str) -> S:
        await self._catch_up(decider, [stream])
        state: S = self.states[decider, stream][1]
        return state

    async def append(self, stream: str, new: Sequence[Event]) -> None:
        """Append facts that need no decision."""
        version = await self.sql.scalar(_last_version, {"stream": stream})
        await self.append_all([Change(stream, version or 0, new)])

    async def append_all(self, changes: Iterable[Change]) -> None:
        numbered = [
            (change.stream, version, event)
            for change in changes
            for version, event in enumerate(change.events, change.version + 1)
        ]
        if not numbered:
            return
        trace, first = traceparent(), (await self.sql.scalar(_last_position) or 0) + 1
        readers = {event.reader for _, _, event in numbered if event.reader}
        sequences = {reader: await last_sequence(self.sql, reader) for reader in readers}
        rows, records = [], []
        for position, (stream, version, event) in enumerate(numbered, first):
            if event.reader:
                sequences[event.reader] += 1
            records.append(Record(position, stream, event, trace))
            rows.append({
                "position": position, "stream": stream, "version": version, "type": event.type,
                "data": event.model_dump_json().encode(), "trace": trace,
                "reader": event.reader, "sequence": sequences.get(event.reader or ""),
            })  # fmt: skip
        await self.sql.execute(events.insert(), rows)
        await self.project(records)
        self.after_commit.append(lambda: _count(records))

    async def project(self, records: Sequence[Record]) -> None:
        for projection in self._log.projections:
            await projection.apply(self.sql, records)

    async def _catch_up(self, decider: Decider[S, C], streams: Collection[str]) -> None:
        """Bring the cached states up to date with what other replicas may have appended."""
        for stream in streams:
            key = (decider, stream)
            self.states.setdefault(key, self._log.states.get(key) or (0, decider.initial))
        oldest = min((self.states[decider, stream][0] for stream in streams), default=0)
        for row in await self.sql.execute(_since, {"streams": list(streams), "version": oldest}):
            version, state = self.states[decider, row.stream]
            if row.version > version:
                self.states[decider, row.stream] = (row.version, decider.evolve(state, _record(row).event))


async def last_sequence(sql: AsyncConnection, reader: str) -> int:
    """How many events the log holds for a reader."""
    return await sql.scalar(_last_sequence, {"reader": reader, "skipped": f"skipped/{reader}"}) or 0


async def skip_sequences(sql: AsyncConnection, reader: str, until: int) -> None:
    """Number a reader's next event after `until`, since it has had events that this log has lost."""
    await advance(sql, f"skipped/{reader}", until)


def _count(records: Sequence[Record]) -> None:
    for kind, count in Counter(record.event.type for record in records).items():
        EVENTS.labels(kind).inc(count)


def _record(row: Row[Any]) -> Record:
    return Record(row.position, row.stream, TYPES[row.type].model_validate_json(row.data), row.trace)
