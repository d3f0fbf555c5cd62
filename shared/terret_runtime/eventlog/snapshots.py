"""Stored states, which spare replaying a long stream. They are a cache: the log can make any again."""

import hashlib
import inspect
import logging
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Generic, NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret_runtime.database import upsert
from terret_runtime.eventlog.decider import Decider, State
from terret_runtime.tables import snapshots

logger = logging.getLogger("terret.snapshots")

_find = select(snapshots).where(
    snapshots.c.stream.in_(bindparam("streams")), snapshots.c.revision == bindparam("revision")
)


class VersionedState(NamedTuple, Generic[State]):
    """A stream's state after `version` events."""

    state: State
    version: int = 0
    snapshot_version: int = 0
    """The version of its newest snapshot."""


def revision_of(decider: Decider[Any, Any]) -> str:
    """A digest of the code that makes a decider's states. A snapshot of another revision is not read."""
    return _digest_of_folder(decider.evolve)


def is_due(decider: Decider[State, Any], loaded: VersionedState[State]) -> bool:
    """Whether enough events have followed the last snapshot to write another."""
    if decider.snapshots is None:
        return False
    return loaded.version - loaded.snapshot_version >= decider.snapshots.every


async def read_snapshots(
    sql: AsyncConnection, decider: Decider[State, Any], streams: Collection[str]
) -> dict[str, VersionedState[State]]:
    """The usable snapshots of these streams."""
    if decider.snapshots is None or not streams:
        return {}
    found = {}
    for row in await sql.execute(_find, {"streams": list(streams), "revision": revision_of(decider)}):
        try:
            state = decider.snapshots.decode(row.state)
        except ValueError:
            logger.warning("A snapshot cannot be read, so its stream is replayed.")
        else:
            found[row.stream] = VersionedState(state, row.version, row.version)
    return found


async def write_snapshots(
    sql: AsyncConnection, decider: Decider[State, Any], states: Mapping[str, VersionedState[State]]
) -> None:
    """Replace the snapshots of these streams."""
    if decider.snapshots is None:
        return
    revision = revision_of(decider)
    encode = decider.snapshots.encode
    rows = [
        {"stream": stream, "revision": revision, "version": loaded.version, "state": encode(loaded.state)}
        for stream, loaded in states.items()
    ]
    await upsert(sql, snapshots, rows)


@cache
def _digest_of_folder(function: Callable[..., object]) -> str:
    """Covers every module beside the function's own, which for `evolve` is its whole domain."""
    digest = hashlib.sha256()
    for path in sorted(Path(inspect.getfile(function)).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
