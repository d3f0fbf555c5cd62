"""How far a service has come in each feed that it reads or sends."""

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret_runtime.database import upsert
from terret_runtime.tables import positions

_position = select(positions.c.sequence).where(positions.c.name == bindparam("name"))


async def position(sql: AsyncConnection, name: str) -> int:
    return await sql.scalar(_position, {"name": name}) or 0


async def advance(sql: AsyncConnection, name: str, sequence: int) -> None:
    await upsert(sql, positions, [{"name": name, "sequence": sequence}])
