"""A profile's snapshot is only a cache of its user's events."""

import pytest
from sqlalchemy import select

from terret_preferences.domain import PROFILE
from terret_runtime.tables import snapshots
from tests.preferences.support import path, said, start
from tests.support.world import eventually


async def stored_snapshots(agent):
    async with agent.node.runtime.database.read() as sql:
        return (await sql.execute(select(snapshots))).all()


@pytest.mark.parametrize("damage", [{"revision": "older"}, {"state": b"{"}], ids=["outdated", "unreadable"])
async def test_a_snapshot_that_cannot_be_used_is_made_again(sqlite_world, damage):
    agent = await start(sqlite_world)
    await agent.send(said("Never use emoji."))
    original = await stored_snapshots(agent)
    async with agent.node.runtime.database.write() as sql:
        await sql.execute(snapshots.update().values(damage))

    async def is_restored():
        return await stored_snapshots(agent) == original

    assert await agent.served() == {"emoji=none"}
    await eventually(is_restored)


async def test_erasure_leaves_no_snapshot_and_no_cached_profile(sqlite_world):
    agent = await start(sqlite_world)
    await agent.send(said("Never use emoji."))
    assert len(await stored_snapshots(agent)) == 1
    await agent.http.delete(path())
    assert await stored_snapshots(agent) == []
    assert PROFILE not in [decider for decider, _ in agent.node.runtime.log.states]
