import asyncio
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select

from terret.errors import Refused
from terret.events import Event
from terret.model import now
from terret_runtime.database import Database
from terret_runtime.eventlog.decider import Decider
from terret_runtime.eventlog.positions import advance
from terret_runtime.eventlog.transaction import Projection
from terret_runtime.tables import positions
from tests.support.world import bare


class Added(Event, name="test.amount.added"):
    amount: int
    total: int


def decide(total, amount):
    if total + amount < 0:
        raise Refused("Below zero.")
    return [Added(agent="support", at=now(), amount=amount, total=total + amount)]


COUNTER = Decider(0, decide, lambda total, event: total + event.amount)


async def project_totals(sql, records):
    for record in records:
        await advance(sql, record.stream, record.event.total)


SERVICE = bare("ledger", projections=[Projection([positions], project_totals)])


async def totals(log):
    async with log.database.read() as sql:
        return dict((await sql.execute(select(positions))).all())


async def test_the_migrations_make_the_tables_that_the_code_uses(world):
    assert await (await world.start(SERVICE)).schema_drift() == []


async def test_replicas_decide_on_each_others_events(world):
    logs = [(await world.start(SERVICE)).runtime.log for _ in range(2)]
    await asyncio.gather(*(logs[n % 2].handle(COUNTER, "a", 1) for n in range(40)))
    assert [record.event.total for record in await logs[0].read("a")] == list(range(1, 41))
    assert [await log.load(COUNTER, "a") for log in logs] == [40, 40]


async def test_a_batch_decides_each_command_on_those_before_it(world):
    log = (await world.start(SERVICE)).runtime.log
    async with log.transaction() as transaction:
        streams = await transaction.open(COUNTER, ["a", "b"])
        decided = [*streams.handle("a", 2), *streams.handle("b", 5), *streams.handle("a", -1)]
        await streams.save()
    assert [event.total for event in decided] == [2, 5, 1]
    assert await totals(log) == {"a": 1, "b": 5}


async def test_a_failed_transaction_leaves_no_event_projection_or_cached_state(world):
    log = (await world.start(SERVICE)).runtime.log

    async def overdraw():
        async with log.transaction() as transaction:
            await transaction.handle(COUNTER, "a", 1)
            await transaction.handle(COUNTER, "a", -2)

    with pytest.raises(Refused):
        await overdraw()
    assert (await log.load(COUNTER, "a"), await log.read("a"), await totals(log)) == (0, [], {})


async def test_a_statement_that_is_cancelled_leaves_sqlite_unlocked(tmp_path):
    database = Database(f"sqlite:///{tmp_path / 'db'}")
    slow = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000) SELECT i FROM n"
    started = asyncio.Event()

    async def write():
        async with database.write() as sql:
            await sql.exec_driver_sql("CREATE TABLE lost (i)")
            started.set()
            await sql.exec_driver_sql(f"{slow} ORDER BY -i")

    writing = asyncio.create_task(write())
    await started.wait()
    await asyncio.sleep(0.01)
    writing.cancel()
    with pytest.raises(asyncio.CancelledError):
        await writing
    with closing(sqlite3.connect(tmp_path / "db", timeout=0)) as other:
        other.execute("CREATE TABLE lost (i)")
    await database.close()


async def test_projections_are_rebuilt_from_the_log(world):
    node = await world.start(SERVICE)
    log = node.runtime.log
    async with log.transaction() as transaction:
        await transaction.handle(COUNTER, "a", 2)
        await transaction.handle(COUNTER, "b", 5)
        await advance(transaction.sql, "a", 99)
        await advance(transaction.sql, "stray", 1)
    assert (await node.http("operator").post("/v1/projections/rebuild")).json() == {"events": 2}
    assert await totals(log) == {"a": 2, "b": 5}
