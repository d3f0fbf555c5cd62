"""Step 3: stored feedback is read, by the rules or by a model. This is done outside any transaction."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret import feedback as wire
from terret.errors import Unavailable
from terret.model import now
from terret_preferences.identity import Identity
from terret_preferences.interpretation import Reading, read
from terret_preferences.tables import feedback
from terret_runtime.messaging.parked import reason_to_park

logger = logging.getLogger("terret.preferences")

CONCURRENCY = 8
MODEL_DEADLINE = timedelta(minutes=15)
"""Feedback that the model has failed on for this long is read by the rules, so that its user can go on."""

ReadWithModel = Callable[[wire.Feedback], Awaitable[Reading]]

is_pending = feedback.c.reading.is_(None)


@dataclass(frozen=True)
class PendingFeedback:
    """A row of `feedback` that has yet to be applied."""

    id: int
    who: str
    at: datetime
    received_at: datetime
    type: str
    data: bytes


@dataclass(frozen=True)
class InterpretedFeedback:
    """A row of `feedback`, with what it says."""

    id: int
    who: str
    at: datetime
    piece: str | None
    data: wire.Feedback
    reading: Reading

    @property
    def label(self) -> str:
        """What it was taken for, as its row's `reading` records it."""
        if isinstance(self.data, wire.Outcome | wire.Rating | wire.Answer | wire.Skill):
            return self.data.kind
        return self.reading.kind


@dataclass(frozen=True)
class FailedFeedback:
    """A row of `feedback` that could not be read or applied."""

    id: int
    agent: str
    reason: str


async def oldest_pending(sql: AsyncConnection, limit: int) -> list[PendingFeedback]:
    """The feedback that is next to be applied, in order."""
    rows = await sql.execute(select(feedback).where(is_pending).order_by(feedback.c.id).limit(limit))
    return [
        PendingFeedback(
            id=row.id,
            who=row.who,
            at=datetime.fromtimestamp(row.at, UTC),
            received_at=datetime.fromtimestamp(row.received, UTC),
            type=row.type,
            data=row.data,
        )
        for row in rows
    ]


class Interpreter:
    """Reads feedback with the model, if there is one, and else with the rules."""

    def __init__(self, identity: Identity, read_with_model: ReadWithModel | None) -> None:
        self._identity = identity
        self._read_with_model = read_with_model
        self.uses_model = read_with_model is not None

    async def interpret(
        self, batch: Sequence[PendingFeedback]
    ) -> tuple[list[InterpretedFeedback], list[FailedFeedback]]:
        """Read users side by side, and each user's feedback in order.

        Where the model is unavailable, the rest of that user's feedback is left out, and stays pending.
        """
        by_user = defaultdict(list)
        for pending in batch:
            by_user[pending.who].append(pending)
        interpreted: list[InterpretedFeedback] = []
        failed: list[FailedFeedback] = []
        slots = asyncio.Semaphore(CONCURRENCY)

        async def interpret_in_order(theirs: list[PendingFeedback]) -> None:
            async with slots:
                for pending in theirs:
                    try:
                        interpreted.append(await self._interpret_one(pending))
                    except Unavailable:
                        return
                    except Exception as error:
                        agent = msgspec.json.decode(pending.data)["agent"]
                        failed.append(FailedFeedback(pending.id, agent, reason_to_park(error)))

        await asyncio.gather(*map(interpret_in_order, by_user.values()))
        if not interpreted and not failed:
            raise Unavailable("The model cannot read feedback now.")  # a provider's own error may quote it
        return sorted(interpreted, key=lambda item: item.id), failed

    async def _interpret_one(self, pending: PendingFeedback) -> InterpretedFeedback:
        await asyncio.sleep(0)  # the rules never wait, so give `context` its turn
        data = msgspec.json.decode(pending.data, type=wire.KINDS[pending.type])
        reading = await self._read(pending, data)
        piece = self._identity.piece(data.task_id)
        return InterpretedFeedback(pending.id, pending.who, pending.at, piece, data, reading)

    async def _read(self, pending: PendingFeedback, data: wire.Feedback) -> Reading:
        if self._read_with_model is None:
            return read(data)
        try:
            return await self._read_with_model(data)
        except Unavailable:
            if now() - pending.received_at < MODEL_DEADLINE:
                raise
            logger.warning("The model keeps failing on feedback %d, so the rules read it.", pending.id)
            return read(data)
