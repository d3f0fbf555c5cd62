"""Reading the files of a version that the gate has recorded."""

import msgspec
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import NotFound
from terret_gate.tables import versions


async def files_of(sql: AsyncConnection, agent: str, digest: str) -> dict[str, str]:
    files = await sql.scalar(
        select(versions.c.files).where(versions.c.agent == agent, versions.c.digest == digest)
    )
    if files is None:
        raise NotFound(f"{agent} has no version {digest[:12]}.")
    return msgspec.json.decode(files, type=dict[str, str])
