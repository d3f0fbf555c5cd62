"""Which agents the gate has retired. No more feedback is taken for them; their users keep every right."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.events.gate import RetirementAnnounced
from terret_runtime.database import upsert
from terret_runtime.tables import service_state

PREFIX = "retired/"


async def track_retirement(sql: AsyncConnection, announced: RetirementAnnounced) -> None:
    """Note that an agent is retired, or is back."""
    await upsert(sql, service_state, [{"name": PREFIX + announced.agent, "value": int(announced.retired)}])


async def retired_agents(sql: AsyncConnection) -> set[str]:
    """The names of the agents that are retired now."""
    name = service_state.c.name
    names = await sql.scalars(select(name).where(name.startswith(PREFIX), service_state.c.value == 1))
    return {found.removeprefix(PREFIX) for found in names}
