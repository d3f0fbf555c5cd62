"""Forgetting: all of one user when they ask, and raw feedback when its time is up."""

import asyncio
import time
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from sqlalchemy import ColumnElement, Row, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import Unavailable
from terret_preferences import sharing
from terret_preferences.intake import SOURCE
from terret_preferences.skills import Skills
from terret_preferences.stream import FeedbackStream
from terret_preferences.tables import feedback, outcomes, users
from terret_preferences.users import decode
from terret_runtime.database import Database, upsert
from terret_runtime.eventlog.positions import advance, position
from terret_runtime.tables import events, parked

EXPIRED, SWEEP = "feedback expired", 5_000


class Eraser:
    def __init__(self, database: Database, stream: FeedbackStream, skills: Skills) -> None:
        self._database, self._stream, self._skills = database, stream, skills
        self._deleted = self._scrubbed = 0
        self._turn = asyncio.Lock()

    async def erase(self, agent: str, who: str) -> None:
        """It can be run again, and has to be if it raises `Unavailable`."""
        await self._stream.drain()  # or feedback that is on its way would outlive the erasure
        async with self._database.write() as sql:
            profile, _ = decode(await sql.scalar(select(users.c.profile).where(users.c.who == who)), None)
            await sharing.count(sql, dict.fromkeys(sharing.holdings(agent, profile), -1))
            await _empty(sql, feedback.c.who == who)
            await sql.execute(events.delete().where(events.c.stream == who))
            await sql.execute(outcomes.delete().where(outcomes.c.who == who))
            await self._skills.erase(sql, who)
            tombstone = dict.fromkeys(users.c.keys()) | {"who": who, "version": 0, "erased_at": time.time()}
            await upsert(sql, users, [tombstone])
        self._deleted += 1
        await self._scrub(self._deleted)

    async def _scrub(self, deletion: int) -> None:
        """Clearing the files costs the same for any number of users, so those who wait together share it."""
        async with self._turn:
            if self._scrubbed < deletion:
                async with self._database.write():  # behind the deletions that are already in line
                    covered = self._deleted
                await _rewrite(self._database)
                await self._stream.scrub()
                self._scrubbed = covered


async def expire(database: Database, retention_s: float) -> None:
    """Rows are numbered as they are received, so each sweep begins where the last one ended."""
    while True:
        async with database.read() as sql:
            done = await position(sql, EXPIRED)
            oldest = select(feedback.c.id, feedback.c.received).where(feedback.c.id > done).order_by("id")
            if not _last_due((await sql.execute(oldest.limit(1))).all(), retention_s):
                return
            last = _last_due((await sql.execute(oldest.limit(SWEEP))).all(), retention_s)
        async with database.write() as sql:
            await _empty(sql, feedback.c.id.between(done + 1, last))
            await advance(sql, EXPIRED, last)


def _last_due(rows: Sequence[Row[Any, Any]], retention_s: float) -> int:
    cutoff = time.time() - retention_s
    return max((row.id for row in takewhile(lambda row: (row.received or 0) <= cutoff, rows)), default=0)


async def _empty(sql: AsyncConnection, which: ColumnElement[bool]) -> None:
    ids = select(feedback.c.id).where(which)
    await sql.execute(parked.delete().where(parked.c.source == SOURCE, parked.c.sequence.in_(ids)))
    blank = dict.fromkeys(("who", "received", "at", "type", "data")) | {"reading": ""}
    await sql.execute(feedback.update().where(which).values(blank))


async def _rewrite(database: Database) -> None:
    """`secure_delete` misses the copies that SQLite leaves when it moves a row, so the file is rewritten."""
    if not database.embedded:
        return
    async with database.read() as sql:
        await sql.exec_driver_sql("VACUUM")
        if (await sql.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")).one()[0]:
            raise Unavailable("The database is too busy to clear its write-ahead log. Try again.")
