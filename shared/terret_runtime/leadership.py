"""Chooses the one replica of a service that does its background work."""

import asyncio

from sqlalchemy.ext.asyncio import AsyncConnection

from terret_runtime.database import LEADER_TOKEN, SILENCE, Database, upsert
from terret_runtime.tables import service_state
from terret_runtime.tasks import Task

LEADER_LOCK = 0x7E44E702
TRY_LOCK_EVERY_S = 0.5
PING_EVERY_S = 2
PING_TIMEOUT_S = 10


async def lead(database: Database, work: Task) -> None:
    """Do `work` once this replica holds the leader's lock, and stop it if the lock may have been lost."""
    if database.embedded:
        return await work()
    async with database.read() as session:
        try:
            await _wait_for_lock(session)
            await _work_while_connected(session, asyncio.create_task(_work_fenced(database, work)))
        finally:
            await session.invalidate()  # the lock ends with the session, which must not return to the pool


async def _wait_for_lock(session: AsyncConnection) -> None:
    await session.execution_options(isolation_level="AUTOCOMMIT")
    # A leader that stops answering loses its session, and so the lock.
    await session.exec_driver_sql(f"SET idle_session_timeout = '{SILENCE}'")
    while True:
        locked = await session.exec_driver_sql(f"SELECT pg_try_advisory_lock({LEADER_LOCK})")
        if locked.scalar():
            return
        await asyncio.sleep(TRY_LOCK_EVERY_S)


async def _work_fenced(database: Database, work: Task) -> None:
    """Take the next fencing token, which ends the last leader's right to write, and do the work."""
    async with database.write() as sql:
        token = (await sql.scalar(LEADER_TOKEN) or 0) + 1
        await upsert(sql, service_state, [{"name": "leader", "value": token}])
    database.fencing_token.set(token)
    await work()


async def _work_while_connected(session: AsyncConnection, working: asyncio.Task[None]) -> None:
    try:
        while True:
            await asyncio.wait([working], timeout=PING_EVERY_S)
            if working.done():
                return working.result()
            await asyncio.wait_for(session.exec_driver_sql("SELECT 1"), PING_TIMEOUT_S)
    finally:
        working.cancel()
        await asyncio.wait([working])
