"""The files of every version, and the hashes of those that were served."""

import hashlib
from collections.abc import Sequence

import msgspec
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import NotFound
from terret.events.gate import (
    AgentRegistered,
    CanaryStarted,
    EmergencyRequested,
    ProposalRebased,
    ProposalReceived,
    VersionReleased,
)
from terret_gate.tables import shipped, versions
from terret_runtime.database import insert
from terret_runtime.eventlog.store import StoredEvent


async def project_versions(sql: AsyncConnection, records: Sequence[StoredEvent]) -> None:
    """Store the files that each event brings."""
    events = [record.event for record in records]
    rows = [
        {"agent": event.agent, "digest": event.digest, "files": msgspec.json.encode(event.files)}
        for event in events
        if isinstance(event, AgentRegistered | ProposalReceived | ProposalRebased | EmergencyRequested)
    ]
    if rows:
        await sql.execute(insert(sql, versions).on_conflict_do_nothing(), rows)


async def project_shipped(sql: AsyncConnection, records: Sequence[StoredEvent]) -> None:
    """Store the hash of each file that an agent is served."""
    for record in records:
        event = record.event
        if isinstance(event, AgentRegistered | CanaryStarted | VersionReleased):
            files = await read_files(sql, event.agent, event.digest)
            rows = [
                {"agent": event.agent, "path": path, "sha256": hashlib.sha256(text.encode()).hexdigest()}
                for path, text in files.items()
            ]
            await sql.execute(insert(sql, shipped).on_conflict_do_nothing(), rows)


async def read_files(sql: AsyncConnection, agent: str, digest: str) -> dict[str, str]:
    """The files of a recorded version."""
    files = await sql.scalar(select(versions.c.files).filter_by(agent=agent, digest=digest))
    if files is None:
        raise NotFound(f"{agent} has no version {digest[:12]}.")
    return msgspec.json.decode(files, type=dict[str, str])


async def is_recorded(sql: AsyncConnection, agent: str, digest: str) -> bool:
    """Whether the agent has a version with this digest."""
    return await sql.scalar(select(versions.c.digest).filter_by(agent=agent, digest=digest)) is not None
