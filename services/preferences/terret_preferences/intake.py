"""Stores feedback, each event once and in order. Whatever arrives together shares one commit."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.model import now
from terret_preferences import arrivals
from terret_preferences.arrivals import Arrival, Headers
from terret_preferences.identity import Identity
from terret_preferences.learning import Lesson, cause, label, learn
from terret_preferences.miner.settings import LiveMiner
from terret_preferences.profile.commands import Note
from terret_preferences.skills import Skills
from terret_preferences.tables import feedback
from terret_preferences.users import Users
from terret_runtime.eventlog.log import EventLog
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.retry import OUTAGES
from terret_runtime.tables import parked

BATCH, NOTE_DELAY_S = 5_000, 0.5
PARKED = "parked"
SOURCE = "feedback"
"""Of its rows in `parked`, whose `sequence` is the row of `feedback`."""

_known = select(feedback.c.key, feedback.c.id).where(feedback.c.key.in_(bindparam("keys")))
_last_id = select(func.max(feedback.c.id))


class Receipt(NamedTuple):
    id: int | None
    """Its row. None if it is from before its user's erasure."""
    new: bool
    fault: str | None = None


class _Waiting(NamedTuple):
    arrivals: Sequence[Arrival]
    done: "asyncio.Future[list[Receipt]]"


async def next_id(sql: AsyncConnection) -> int:
    return (await sql.scalar(_last_id) or 0) + 1


async def park(sql: AsyncConnection, rows: Sequence[tuple[int, str | None, str, bytes]]) -> None:
    """Each is a row of `feedback`, its agent, the reason, and the event if it could not be decoded."""
    if rows:
        named = [dict(zip(("sequence", "agent", "reason", "payload"), row, strict=True)) for row in rows]
        await sql.execute(parked.insert().values(source=SOURCE), named)
        mark = feedback.update().where(feedback.c.id == bindparam("row")).values(reading=PARKED)
        await sql.execute(mark, [{"row": row[0]} for row in rows])


class Intake:
    def __init__(
        self, log: EventLog, identity: Identity, miner: LiveMiner, skills: Skills, *, rules: bool
    ) -> None:
        """Without `rules`, feedback is stored unread, for the model."""
        self.log, self.identity, self.miner, self.skills, self._rules = log, identity, miner, skills, rules
        self._waiting: list[_Waiting] = []
        self._notes: list[tuple[str, Note]] = []
        self._work = asyncio.Event()

    async def receive(self, messages: Iterable[tuple[bytes, Headers, str | None]]) -> list[Arrival]:
        """Each is a payload, its headers, and the agent that its sender is limited to."""
        received, unbroken = [], 0
        for payload, headers, agent in messages:
            received.append(arrivals.receive(self.identity, payload, headers, agent, rules=self._rules))
            if (unbroken := unbroken + len(payload)) > 32_768:
                unbroken = await asyncio.sleep(0, 0)  # let `context` have its turn
        return received

    async def take(self, batch: Sequence[Arrival]) -> list[Receipt]:
        """Returns once they are committed."""
        self._waiting.append(waiting := _Waiting(batch, asyncio.get_running_loop().create_future()))
        self._work.set()
        return await waiting.done

    def note(self, who: str, note: Note) -> None:
        """Stored shortly, and ahead of this replica's next feedback. A lost note costs a trial one task."""
        if not self._notes:
            asyncio.get_running_loop().call_later(NOTE_DELAY_S, self._work.set)
        self._notes.append((who, note))

    async def run(self) -> None:
        while await self._work.wait():
            self._work.clear()
            if self._waiting or self._notes:
                await self._commit_next()
            if self._waiting:
                self._work.set()

    async def _commit_next(self) -> None:
        together: list[_Waiting] = []
        batch: list[Arrival] = []
        while self._waiting and len(batch) < BATCH:
            together.append(self._waiting.pop(0))
            batch += together[-1].arrivals
        notes, self._notes = self._notes, []
        try:
            receipts = iter(await self._commit(batch, notes))
        except Exception as error:
            for waiting in together:
                if not waiting.done.done():
                    waiting.done.set_exception(error)
            return
        for waiting in together:
            theirs = [next(receipts) for _ in waiting.arrivals]
            if not waiting.done.done():
                waiting.done.set_result(theirs)

    async def _commit(
        self, batch: Sequence[Arrival], notes: Sequence[tuple[str, Note]] = ()
    ) -> list[Receipt]:
        """A failing batch is halved, until the event at fault is found and parked."""
        try:
            async with self.log.transaction() as transaction:
                return await self.store(transaction, batch, notes)
        except OUTAGES:
            raise
        except Exception as error:
            if half := len(batch) // 2:
                return await self._commit(batch[:half], notes) + await self._commit(batch[half:])
            faulty = [one._replace(fault=cause(error)) for one in batch]
            async with self.log.transaction() as transaction:
                return await self.store(transaction, faulty)

    async def store(
        self, transaction: Transaction, batch: Sequence[Arrival], notes: Sequence[tuple[str, Note]] = ()
    ) -> list[Receipt]:
        sql, received = transaction.sql, now()
        whos = {one.who for one in batch if one.who} | {who for who, _ in notes}
        users = await Users(transaction, self.miner.current).load(whos)
        for noted in notes:
            users.run(*noted)
        known: dict[bytes, int] = dict(
            (await sql.execute(_known, {"keys": [one.key for one in batch]})).all()
        )
        first, seconds = await next_id(sql), received.timestamp()
        rows: list[dict[str, Any]] = []
        receipts, lessons, faults = [], [], {}
        for one in batch:
            key, _, who, time, data, reading, fault, _ = one
            if key in known:
                receipts.append(Receipt(known[key], False, None if data else fault))
                continue
            if who and time and (erased_at := users[who].erased_at) and time.timestamp() <= erased_at:
                receipts.append(Receipt(None, False))
                continue
            known[key] = id = first + len(rows)
            at = arrivals.happened(time, received)
            rows.append({
                "id": id, "key": key, "who": who, "received": seconds, "at": at.timestamp(),
                "type": data and data.kind, "reading": data and reading and label(data, reading),
                "data": data and arrivals.stored(data),
            })  # fmt: skip
            receipts.append(Receipt(id, True))
            if fault:
                faults[id] = fault
            elif who and data and reading:
                lessons.append(Lesson(id, who, at, self.identity.piece(data.task_id), data, reading))
        if rows:
            await sql.execute(feedback.insert(), rows)
        faults |= await learn(transaction, users, self.skills, lessons)
        await users.save()
        return await _parking(sql, users, batch, receipts, faults) if faults else receipts


async def _parking(
    sql: AsyncConnection,
    users: Users,
    batch: Sequence[Arrival],
    receipts: list[Receipt],
    faults: Mapping[int, str],
) -> list[Receipt]:
    rows = []
    for index, (one, (id, new, _)) in enumerate(zip(batch, receipts, strict=True)):
        if id and new and id in faults:
            # Its time cannot be read, so it may be from before an erasure.
            kept = b"" if one.who and users[one.who].erased_at else one.kept
            rows.append((id, one.agent, faults[id], kept))
            receipts[index] = Receipt(id, True, faults[id])
    await park(sql, rows)
    return receipts
