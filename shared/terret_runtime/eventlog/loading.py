"""Brings streams' states up to date: from memory or a snapshot, and then through the events that follow."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Row, bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret_runtime.eventlog import store
from terret_runtime.eventlog.decider import Decider, State
from terret_runtime.eventlog.snapshots import VersionedState, read_snapshots
from terret_runtime.tables import events

FOLDED_INLINE = 50
"""More events than this are folded in a thread, so that a replay never blocks the event loop."""

_versions = (
    select(events.c.stream, func.max(events.c.version))
    .where(events.c.stream.in_(bindparam("streams")))
    .group_by(events.c.stream)
)


async def load_states(
    sql: AsyncConnection,
    decider: Decider[State, Any],
    streams: Collection[str],
    known: Mapping[str, VersionedState[State]],
) -> dict[str, VersionedState[State]]:
    """The current state of each stream. `known` holds earlier states, which spare reading their snapshots."""
    states = {stream: known.get(stream) or VersionedState(decider.initial) for stream in streams}
    states |= await read_snapshots(sql, decider, [stream for stream in streams if stream not in known])
    for stream in await _behind(sql, states):
        states[stream] = await _catch_up(sql, decider, stream, states[stream])
    return states


async def _behind(sql: AsyncConnection, states: Mapping[str, VersionedState[Any]]) -> list[str]:
    """The streams that may have events after these states. Of many streams, one query rules out most."""
    if len(states) <= 1:
        return list(states)
    rows = await sql.execute(_versions, {"streams": list(states)})
    return [stream for stream, version in rows if version > states[stream].version]


async def _catch_up(
    sql: AsyncConnection, decider: Decider[State, Any], stream: str, loaded: VersionedState[State]
) -> VersionedState[State]:
    while rows := await store.read_stream_page(sql, stream, loaded.version):
        if len(rows) > FOLDED_INLINE:
            state = await asyncio.to_thread(_fold_rows, decider, loaded.state, rows)
        else:
            state = _fold_rows(decider, loaded.state, rows)
        loaded = loaded._replace(state=state, version=rows[-1].version)
        if len(rows) < store.PAGE_SIZE:
            break
    return loaded


def _fold_rows(decider: Decider[State, Any], state: State, rows: Sequence[Row[Any]]) -> State:
    return decider.fold(state, (store.parse_row(row).event for row in rows))
