"""One atomic change of a service's record: commands are decided, and their events appended and projected."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

from sqlalchemy import Table
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.events import Event
from terret_runtime.eventlog import snapshots, store
from terret_runtime.eventlog.decider import AnyCommand, Decider, State
from terret_runtime.eventlog.loading import load_states
from terret_runtime.eventlog.snapshots import VersionedState
from terret_runtime.eventlog.store import StoredEvent, StreamAppend
from terret_runtime.metrics import EVENTS

StateKey = tuple[Decider[Any, Any], str]
"""A decider and one of its streams."""


@dataclass(frozen=True)
class Projection:
    """Tables that answer queries. `apply` depends on the events alone, so the tables can be rebuilt."""

    tables: Sequence[Table]
    apply: Callable[[AsyncConnection, Sequence[StoredEvent]], Awaitable[None]]


class Transaction:
    """Stores all or nothing: events, their projections, and whatever else is written through `sql`."""

    def __init__(
        self,
        sql: AsyncConnection,
        projections: Sequence[Projection],
        cache: Mapping[StateKey, VersionedState[Any]],
    ) -> None:
        self.sql = sql
        self.states: dict[StateKey, VersionedState[Any]] = {}
        """What this transaction has loaded or decided. The log caches it after the commit."""
        self.after_commit: list[Callable[[], object]] = []
        self._projections = projections
        self._cache = cache

    async def load(self, decider: Decider[State, AnyCommand], stream: str) -> State:
        """A stream's current state."""
        streams = await self.open(decider, [stream])
        return streams[stream]

    async def handle(
        self, decider: Decider[State, AnyCommand], stream: str, *commands: AnyCommand
    ) -> list[Event]:
        """Load a stream, decide each command in turn, and append the events."""
        streams = await self.open(decider, [stream])
        events = [event for command in commands for event in streams.handle(stream, command)]
        await streams.save()
        return events

    async def open(
        self, decider: Decider[State, AnyCommand], streams: Collection[str]
    ) -> "Streams[State, AnyCommand]":
        """Load many streams together, for a batch of commands."""
        known = {}
        for stream in streams:
            earlier = self.states.get((decider, stream)) or self._cache.get((decider, stream))
            if earlier and decider.cached:
                known[stream] = earlier
        loaded = await load_states(self.sql, decider, streams, known)
        self.remember(decider, loaded)
        return Streams(self, decider, loaded)

    async def append(self, stream: str, events: Sequence[Event]) -> None:
        """Append facts that need no decision."""
        version = await store.last_version(self.sql, stream)
        await self.append_all([StreamAppend(stream, version, events)])

    async def append_all(self, appends: Iterable[StreamAppend]) -> None:
        """Append to many streams with one insert."""
        if stored := await store.insert_events(self.sql, appends):
            await self.project(stored)
            self.after_commit.append(partial(_count, stored))

    async def project(self, stored: Sequence[StoredEvent]) -> None:
        """Bring every projection up to date with these events."""
        for projection in self._projections:
            await projection.apply(self.sql, stored)

    def remember(self, decider: Decider[State, Any], states: Mapping[str, VersionedState[State]]) -> None:
        """Keep states for the rest of this transaction, and for the log's cache."""
        self.states.update(((decider, stream), loaded) for stream, loaded in states.items())


class Streams(Generic[State, AnyCommand]):
    """Some streams of one decider, loaded in a transaction. Commands change them in memory until `save`."""

    def __init__(
        self,
        transaction: Transaction,
        decider: Decider[State, AnyCommand],
        loaded: dict[str, VersionedState[State]],
    ) -> None:
        self._transaction = transaction
        self._decider = decider
        self._loaded = loaded
        self._unsaved: list[StreamAppend] = []

    def __getitem__(self, stream: str) -> State:
        return self._loaded[stream].state

    def handle(self, stream: str, command: AnyCommand) -> Sequence[Event]:
        """Decide a command. If that raises, the stream stays as it was."""
        before = self._loaded[stream]
        events = self._decider.decide(before.state, command)
        if events:
            state = self._decider.fold(before.state, events)
            self._loaded[stream] = before._replace(state=state, version=before.version + len(events))
            self._unsaved.append(StreamAppend(stream, before.version, events))
        return events

    async def save(self) -> None:
        """Append the events that were decided, and write the snapshots that are due."""
        await self._transaction.append_all(self._unsaved)
        self._unsaved = []
        due = {
            stream: loaded._replace(snapshot_version=loaded.version)
            for stream, loaded in self._loaded.items()
            if snapshots.is_due(self._decider, loaded)
        }
        await snapshots.write_snapshots(self._transaction.sql, self._decider, due)
        self._loaded |= due
        self._transaction.remember(self._decider, self._loaded)


def _count(stored: Sequence[StoredEvent]) -> None:
    for type, count in Counter(record.event.type for record in stored).items():
        EVENTS.labels(type).inc(count)
