"""Step 3: stored feedback is read, by the encoder or by a chat model. This is outside any transaction."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret import feedback as wire
from terret.errors import Unavailable
from terret.model import now
from terret_preferences.identity import Identity, User
from terret_preferences.ingest.readers import Readers
from terret_preferences.interpretation import Reading, read
from terret_preferences.tables import feedback
from terret_runtime.messaging.parked import reason_to_park

CONCURRENCY = 8
DEADLINE = timedelta(minutes=15)
"""How long a message waits for a reader. Then the encoder stands in for a model, or else it is parked."""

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
    """The keyed hash of its `task_id`."""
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
    """Reads pending feedback: users' messages with the readers, and the rest by what it shows."""

    def __init__(self, identity: Identity, readers: Readers) -> None:
        self._identity = identity
        self._readers = readers
        self.uses_model = readers.uses_model

    async def interpret(
        self, batch: Sequence[PendingFeedback]
    ) -> tuple[list[InterpretedFeedback], list[FailedFeedback]]:
        """Read users side by side, and each user's feedback in order. What is left out stays pending.

        A user's feedback stops at a message that cannot be read now. With a model, it also stops after each
        message that changes their preferences, since the model must see those to read the next.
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
                        item = await self._interpret_one(pending)
                    except Exception as error:
                        if isinstance(error, Unavailable) and not _is_overdue(pending):
                            return
                        agent = msgspec.json.decode(pending.data)["agent"]
                        failed.append(FailedFeedback(pending.id, agent, reason_to_park(error)))
                        continue
                    interpreted.append(item)
                    if self.uses_model and item.reading.kind in ("standing", "withdrawal"):
                        return

        await asyncio.gather(*map(interpret_in_order, by_user.values()))
        if not interpreted and not failed:
            raise ReaderUnavailable(self._readers.fault or "Messages cannot be read now.")
        return sorted(interpreted, key=lambda item: item.id), failed

    @property
    def fault(self) -> str | None:
        """Why the encoder is not loaded, once a message has needed it."""
        return self._readers.fault

    async def _interpret_one(self, pending: PendingFeedback) -> InterpretedFeedback:
        await asyncio.sleep(0)  # reading an edit never waits, so let requests be served meanwhile
        data = msgspec.json.decode(pending.data, type=wire.KINDS[pending.type])
        if isinstance(data, wire.Message) and data.role == "user":
            user = User(agent=data.agent, who=pending.who)
            reading = await self._readers.read(user, pending.id, data, pending.at, _is_overdue(pending))
        else:
            reading = read(data)
        piece = self._identity.piece(data.task_id)
        return InterpretedFeedback(pending.id, pending.who, pending.at, piece, data, reading)


class ReaderUnavailable(Unavailable):
    """Nothing that is pending can be read now. It stays stored, and is tried again."""


def _is_overdue(pending: PendingFeedback) -> bool:
    return now() - pending.received_at >= DEADLINE
