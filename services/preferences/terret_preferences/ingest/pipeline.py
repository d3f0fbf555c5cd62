"""Takes feedback through its four steps, whichever way it came and whoever reads it."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Row, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import Unavailable
from terret_preferences.identity import Identity
from terret_preferences.ingest.apply import apply_feedback, park_failures
from terret_preferences.ingest.decode import RawFeedback, ReceivedFeedback, decode, unpack
from terret_preferences.ingest.interpret import (
    FailedFeedback,
    InterpretedFeedback,
    Interpreter,
    ReaderUnavailable,
    is_pending,
    oldest_pending,
)
from terret_preferences.ingest.parking import is_feedback, reasons_parked
from terret_preferences.ingest.store import Receipt, store_feedback
from terret_preferences.miner.settings import LiveMiner
from terret_preferences.skills.service import SkillService
from terret_preferences.tables import feedback
from terret_runtime.eventlog.log import EventLog
from terret_runtime.messaging.parked import isolate_failures, reason_to_park
from terret_runtime.tables import parked

BATCH = 500
WAIT_S = 60
"""How long a sender may wait for the model."""


class FeedbackPipeline:
    """Decodes and stores feedback as it comes, and then interprets and applies it, oldest first."""

    def __init__(
        self,
        log: EventLog,
        identity: Identity,
        interpreter: Interpreter,
        miner: LiveMiner,
        skills: SkillService,
    ) -> None:
        self._log = log
        self._identity = identity
        self._interpreter = interpreter
        self._miner = miner
        self._skills = skills
        self._processing = asyncio.Lock()

    async def decode(self, messages: Iterable[RawFeedback]) -> list[ReceivedFeedback]:
        """Decode messages. Nothing is stored yet."""
        received = []
        for message in messages:
            received.append(decode(self._identity, message))
            await asyncio.sleep(0)  # let requests be served meanwhile
        return received

    async def take(self, batch: Sequence[ReceivedFeedback]) -> list[Receipt]:
        """Store a batch. Without a chat model it is also applied before this returns, if it can be read."""
        async with self._log.transaction() as transaction:
            receipts = await store_feedback(transaction.sql, batch)
        ids = [receipt.id for receipt in receipts if receipt.id]
        if self._interpreter.uses_model or not ids:
            return receipts
        with suppress(ReaderUnavailable):
            await self.process_pending(until_id=max(ids))
        return await self._with_new_faults(receipts)

    async def process_pending(self, until_id: int | None = None) -> None:
        """Interpret and apply what is pending: all of it, or at least up to one id."""
        while True:
            async with self._processing:
                async with self._log.database.read() as sql:
                    batch = await oldest_pending(sql, BATCH)
                if not batch or (until_id is not None and batch[0].id > until_id):
                    return
                interpreted, failed = await self._interpreter.interpret(batch)
                if interpreted:
                    await isolate_failures(interpreted, self._apply, self._park_unapplied)
                if failed:
                    await self._park(failed)

    @property
    def reader_fault(self) -> str | None:
        """Why the encoder that reads messages is not loaded, once a message has needed it."""
        return self._interpreter.fault

    async def oldest_pending_received(self) -> float | None:
        """When the oldest pending feedback was received, in Unix seconds. None if nothing is pending."""
        oldest = select(feedback.c.received).where(is_pending).order_by(feedback.c.id).limit(1)
        async with self._log.database.read() as sql:
            received: float | None = await sql.scalar(oldest)
        return received

    async def wait_until_applied(self, ids: Collection[int]) -> None:
        """Wait until none of this feedback is pending."""
        any_pending = select(feedback.c.id).where(is_pending, feedback.c.id.in_(ids)).limit(1)

        async def is_applied() -> bool:
            async with self._log.database.read() as sql:
                return await sql.scalar(any_pending) is None

        if not await self._log.changed.until(is_applied, WAIT_S):
            raise Unavailable("The feedback is stored, and waits to be read.")

    async def retry_parked(self) -> None:
        """Send all parked feedback through the pipeline again."""
        async with self._log.database.read() as sql:
            last = await sql.scalar(select(func.max(parked.c.id)).where(is_feedback)) or 0
        page = select(parked).where(is_feedback, parked.c.id <= last).order_by(parked.c.id).limit(BATCH)
        after = 0
        while after < last:
            async with self._log.transaction() as transaction:
                letters = (await transaction.sql.execute(page.where(parked.c.id > after))).all()
                await self._unpark(transaction.sql, letters)
            after = letters[-1].id if letters else last
        if not self._interpreter.uses_model:
            await self.process_pending()

    async def _apply(self, batch: Sequence[InterpretedFeedback]) -> None:
        async with self._log.transaction() as transaction:
            await apply_feedback(transaction, batch, self._miner.current, self._skills)

    async def _park_unapplied(self, item: InterpretedFeedback, error: Exception) -> None:
        await self._park([FailedFeedback(item.id, item.data.agent, reason_to_park(error))])

    async def _park(self, failures: Sequence[FailedFeedback]) -> None:
        async with self._log.transaction() as transaction:
            await park_failures(transaction.sql, failures)

    async def _with_new_faults(self, receipts: list[Receipt]) -> list[Receipt]:
        """Add to the receipts why any new event was parked after it was stored."""
        new_ids = [receipt.id for receipt in receipts if receipt.id and receipt.new]
        async with self._log.database.read() as sql:
            reasons = await reasons_parked(sql, new_ids)
        return [
            receipt._replace(fault=reasons.get(receipt.id)) if receipt.id and receipt.new else receipt
            for receipt in receipts
        ]

    async def _unpark(self, sql: AsyncConnection, letters: Sequence[Row[Any]]) -> None:
        """Store what can be decoded now, and make pending again what was decoded before."""
        decodable = {}
        for letter in letters:
            if letter.payload:
                event = decode(self._identity, unpack(letter.payload, letter.agent))
                if event.data:
                    decodable[letter.sequence] = event
        await store_feedback(sql, list(decodable.values()))
        ids = [letter.sequence for letter in letters]
        reopen = feedback.update().where(feedback.c.id.in_(ids), feedback.c.data.is_not(None))
        reopened = await sql.scalars(reopen.values(reading=None).returning(feedback.c.id))
        await sql.execute(parked.delete().where(is_feedback, parked.c.sequence.in_([*reopened, *decodable])))
