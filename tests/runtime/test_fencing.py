"""A service's database takes writes only from its current leader, and only under its own secret."""

import asyncio

import pytest

from terret.errors import Invalid
from terret_runtime.database import Database, Deposed
from terret_runtime.eventlog.positions import advance, position
from terret_runtime.leadership import LEADER_LOCK, lead
from tests.support.world import bare

END_THE_LEADERS_SESSION = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objid = {LEADER_LOCK}
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


@pytest.mark.parametrize("alone", [True, False])
async def test_a_deposed_leader_writes_nothing(postgres_world, alone):
    await (await postgres_world.start(bare("gate"))).stop()
    old, new = (Database(postgres_world.databases["gate"]) for _ in range(2))
    old_leads, new_leads, late_writes = asyncio.Event(), asyncio.Event(), []

    async def write_late():
        await new_leads.wait()
        async with old.write(alone=alone) as sql:
            await advance(sql, "late", 1)

    async def lead_and_stall():
        late_writes.append(asyncio.create_task(write_late()))
        old_leads.set()
        await asyncio.Future()

    async def take_over():
        async with new.write() as sql:
            await advance(sql, "new", 1)
        new_leads.set()

    stalled = asyncio.create_task(lead(old, lead_and_stall))
    await old_leads.wait()
    async with new.read() as sql:
        await sql.exec_driver_sql(END_THE_LEADERS_SESSION)
    await lead(new, take_over)

    with pytest.raises(Deposed):
        await late_writes[0]
    async with new.read() as sql:
        assert (await position(sql, "late"), await position(sql, "new")) == (0, 1)
    stalled.cancel()
    await asyncio.gather(stalled, return_exceptions=True)
    await old.close()
    await new.close()


async def test_data_does_not_open_under_another_secret(world):
    await (await world.start(bare("preferences"))).stop()

    with pytest.raises(Invalid, match="written under another secret"):
        await world.start(bare("preferences"), secret="x" * 32)

    await world.start(bare("preferences"))
