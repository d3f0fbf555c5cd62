"""Each change's latest judgement, with its verdict run by run."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret_gate.domain.events import JudgementEnded, JudgementStarted, RunsWrittenOff
from terret_gate.tables import judgements
from terret_runtime.database import upsert
from terret_runtime.eventlog.store import StoredEvent


async def project_judgements(sql: AsyncConnection, records: Sequence[StoredEvent]) -> None:
    """Store how each judgement started, and its verdict once it has one."""
    for record in records:
        event = record.event
        if isinstance(event, JudgementStarted):
            await _store_start(sql, event)
        elif isinstance(event, RunsWrittenOff):
            await _store_start(sql, event.taken_from(await read_start(sql, event.agent, event.change)))
        elif isinstance(event, JudgementEnded) and event.verdict:
            update = judgements.update().filter_by(agent=event.agent, change=event.change)
            await sql.execute(update.values(verdict=event.verdict.model_dump_json().encode()))


async def read_start(sql: AsyncConnection, agent: str, change: str) -> JudgementStarted:
    """How the latest judgement of a change that has one started."""
    found = await sql.execute(select(judgements.c.started).filter_by(agent=agent, change=change))
    return JudgementStarted.model_validate_json(found.scalar_one())


async def _store_start(sql: AsyncConnection, started: JudgementStarted) -> None:
    body = started.model_dump_json().encode()
    row = {"agent": started.agent, "change": started.change, "started": body, "verdict": None}
    await upsert(sql, judgements, [row])
