"""Feedback that is stored and not yet applied: it waits for the model, or it is parked."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import Row, bindparam, func, select

from terret import feedback as wire
from terret.api.operations import Problem
from terret.errors import Unavailable
from terret_preferences import arrivals
from terret_preferences.intake import SOURCE, Intake, park
from terret_preferences.learning import Lesson, cause, label, learn
from terret_preferences.reading import Reading, read
from terret_preferences.tables import feedback
from terret_preferences.users import Users
from terret_runtime.tables import parked

logger = logging.getLogger("terret.preferences")
BATCH, CONCURRENCY = 256, 8
PATIENCE_S = 900
"""A message that the model has failed on for this long is read by the rules, so that its user can go on."""
WAIT_S = 60

Reader = Callable[[wire.Feedback], Awaitable[Reading]]
_unread = feedback.c.reading.is_(None)


class Backlog:
    def __init__(self, intake: Intake, model: Reader | None) -> None:
        self._log, self._intake, self._model = intake.log, intake, model

    async def run(self) -> None:
        """With no model, only what an earlier start or a retry has left unread."""
        while rows := await (self._log.changed.until(self._next) if self._model else self._next()):
            await self._work_through(rows)

    async def wait(self, ids: Collection[int]) -> None:
        async def is_read() -> bool:
            async with self._log.database.read() as sql:
                return not await sql.scalar(
                    select(feedback.c.id).where(_unread, feedback.c.id.in_(ids)).limit(1)
                )

        if self._model and not await self._log.changed.until(is_read, WAIT_S):
            raise Unavailable("The feedback is stored, and waits for the model to read it.")

    async def retry(self) -> None:
        mine, done = parked.c.source == SOURCE, 0
        async with self._log.database.read() as sql:
            last = await sql.scalar(select(func.max(parked.c.id)).where(mine)) or 0
        while done < last:
            done = (
                await self._retry(select(parked).where(mine, parked.c.id > done, parked.c.id <= last)) or last
            )
        if not self._model:
            await self.run()

    async def discard(self) -> int:
        """Give up on all parked feedback. Returns how much there was."""
        mine = parked.c.source == SOURCE
        async with self._log.database.write() as sql:
            rows = feedback.c.id.in_(select(parked.c.sequence).where(mine))
            await sql.execute(feedback.update().where(rows).values(who=None, data=None))
            return (await sql.execute(parked.delete().where(mine))).rowcount

    async def problems(self) -> list[Problem]:
        async with self._log.database.read() as sql:
            oldest = await sql.scalar(select(feedback.c.received).where(_unread).order_by("id").limit(1))
        if oldest is None or time.time() - oldest < WAIT_S:
            return []
        problem = f"Feedback has waited {time.time() - oldest:,.0f} s to be read."
        return [
            Problem(problem, "Check TERRET_READER_MODEL, its key and its provider; the log has the cause.")
        ]

    async def _retry(self, some: Any) -> int | None:
        async with self._log.transaction() as transaction:
            sql = transaction.sql
            rows = (await sql.execute(some.order_by("id").limit(BATCH))).all()
            again = await self._intake.receive(
                (*arrivals.unpacked(row.payload), row.agent) for row in rows if row.payload
            )
            mended = [
                pair for pair in zip([row for row in rows if row.payload], again, strict=True) if pair[1].data
            ]
            await self._intake.store(transaction, [arrival for _, arrival in mended])
            decoded = feedback.c.id.in_([row.sequence for row in rows]) & feedback.c.data.is_not(None)
            unread = await sql.scalars(
                feedback.update().where(decoded).values(reading=None).returning(feedback.c.id)
            )
            freed = [*unread, *(row.sequence for row, _ in mended)]
            await sql.execute(parked.delete().where(parked.c.source == SOURCE, parked.c.sequence.in_(freed)))
        return rows[-1].id if rows else None

    async def _next(self) -> Sequence[Row[Any]]:
        async with self._log.database.read() as sql:
            return (await sql.execute(select(feedback).where(_unread).order_by("id").limit(BATCH))).all()

    async def _work_through(self, rows: Sequence[Row[Any]]) -> None:
        by_user = defaultdict(list)
        for row in rows:
            by_user[row.who].append(row)
        lessons: list[Lesson] = []
        faults: dict[int, str] = {}
        outages, turns = [], asyncio.Semaphore(CONCURRENCY)

        async def read_in_order(theirs: list[Row[Any]]) -> None:
            async with turns:
                for row in theirs:
                    try:
                        lessons.append(await self._read(row))
                    except Unavailable as error:
                        return outages.append(error)
                    except Exception as error:
                        faults[row.id] = cause(error)

        await asyncio.gather(*map(read_in_order, by_user.values()))
        await self._apply(rows, sorted(lessons, key=lambda lesson: lesson.id), faults)
        if outages and not lessons:
            raise Unavailable("The model cannot read feedback now.")  # a provider's own error may quote it

    async def _read(self, row: Row[Any]) -> Lesson:
        data = msgspec.json.decode(row.data, type=wire.KINDS[row.type])
        try:
            reading = await self._model(data) if self._model else read(data)
        except Unavailable:
            if time.time() - row.received < PATIENCE_S:
                raise
            logger.warning("The model keeps failing on feedback %d, so the rules read it.", row.id)
            reading = read(data)
        at = datetime.fromtimestamp(row.at, UTC)
        return Lesson(row.id, row.who, at, self._intake.identity.piece(data.task_id), data, reading)

    async def _apply(self, rows: Sequence[Row[Any]], lessons: list[Lesson], faults: dict[int, str]) -> None:
        async with self._log.transaction() as transaction:
            sql = transaction.sql
            # A user may have been erased while the model read.
            due = set(
                await sql.scalars(
                    select(feedback.c.id).where(_unread, feedback.c.id.in_([r.id for r in rows]))
                )
            )
            if lessons := [lesson for lesson in lessons if lesson.id in due]:
                readings = [{"row": one.id, "reading": label(one.data, one.reading)} for one in lessons]
                await sql.execute(feedback.update().where(feedback.c.id == bindparam("row")), readings)
            users = await Users(transaction, self._intake.miner.current).load(
                {lesson.who for lesson in lessons}
            )
            faults = {id: why for id, why in faults.items() if id in due} | await learn(
                transaction, users, self._intake.skills, lessons
            )
            await users.save()
            agents = {row.id: msgspec.json.decode(row.data)["agent"] for row in rows if row.id in faults}
            await park(sql, [(id, agents[id], reason, b"") for id, reason in faults.items()])
