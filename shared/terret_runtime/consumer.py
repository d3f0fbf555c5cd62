"""Reads another service's feed: each event once, in order, with its position stored beside its effects."""

import hmac
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from nats.aio.msg import Msg
from opentelemetry.trace import SpanKind
from sqlalchemy import bindparam, select

from terret.errors import Invalid, TerretError
from terret.events import Event
from terret_runtime.bus import Bus, pull
from terret_runtime.envelope import Assembler, Message, agent_of, unseal
from terret_runtime.log import EventLog, Transaction
from terret_runtime.positions import advance, position
from terret_runtime.tables import parked
from terret_runtime.tasks import OUTAGES
from terret_runtime.telemetry import span
from terret_runtime.topology import Feed

logger = logging.getLogger("terret.consumer")
BATCH = 1_000
SHORTEST_SILENCE_S, LONGEST_SILENCE_S = 1.0, 8.0

Handler = Callable[[Transaction, Sequence[Message]], Awaitable[None]]
"""Applies a batch. `Unavailable` means later; any other error parks the message that causes it."""

_held_back = select(parked.c.agent).where(parked.c.source == bindparam("source")).distinct()


def each(handle: Callable[[Transaction, Event], Awaitable[None]]) -> Handler:
    """A handler that takes one event at a time, so that what it appends joins that event's trace."""

    async def handler(transaction: Transaction, messages: Sequence[Message]) -> None:
        for message in messages:
            with span(f"process {message.event.subject}", message.trace, SpanKind.CONSUMER):
                await handle(transaction, message.event)

    return handler


class Parcel(NamedTuple):
    sequence: int
    payload: bytes


class Consumer:
    def __init__(self, feed: Feed, handler: Handler, log: EventLog, bus: Bus, key: bytes) -> None:
        self._key = key
        self.feed, self._handler, self._log, self._bus = feed, handler, log, bus

    async def run(self) -> None:
        assembler, asked, silence = Assembler(), 0.0, SHORTEST_SILENCE_S
        async with self._bus.puller(self.feed.stream, self.feed.owner) as puller:
            while True:
                pieces = await pull(puller, BATCH, silence)
                silence = SHORTEST_SILENCE_S if pieces else min(2 * silence, LONGEST_SILENCE_S)
                parcels = [parcel for piece in pieces if (parcel := await self._assemble(assembler, piece))]
                reached = await self._take(parcels)
                if pieces:
                    await pieces[-1].ack()
                # Silence may be a lost tail or a lost stream, so it is treated as a gap.
                gap = not pieces or any(parcel.sequence > reached for parcel in parcels)
                if gap and time.monotonic() - asked > SHORTEST_SILENCE_S / 2:
                    await self._bus.nats.publish(self.feed.resend.subject, b"%d" % reached)
                    asked = time.monotonic()

    async def answer_receipts(self) -> None:
        """Tell the feed's owner, whenever it asks, how many of its events have been taken in."""

        async def received(_: Msg) -> bytes:
            async with self._log.database.read() as sql:
                return b"%d" % await position(sql, self.feed.stream)

        await self._bus.answer(self.feed.receipt.subject, received)

    async def retry(self) -> None:
        """Try the parked messages again, in order. One that still fails goes on holding back its agent's."""
        mine = (parked.c.source == self.feed.owner) & parked.c.sequence.is_not(None)
        async with self._log.database.read() as sql:
            waiting = (
                await sql.execute(select(parked.c.id, parked.c.agent).where(mine).order_by("id"))
            ).all()
        stuck = set()
        for number, agent in waiting:
            if agent not in stuck and not await self._retry(number) and agent:
                stuck.add(agent)

    async def _retry(self, number: int) -> bool:
        try:
            async with self._log.transaction() as transaction:
                taken = (
                    parked.delete()
                    .where(parked.c.id == number)
                    .returning(parked.c.sequence, parked.c.payload, parked.c.mac)
                )
                for sequence, payload, mac in (await transaction.sql.execute(taken)).all():
                    if not hmac.compare_digest((mac or "").encode(), self._mac(sequence, payload).encode()):
                        raise Invalid("This row was changed or added in the database.")
                    await self._handler(transaction, [unseal(self.feed, sequence, payload)])
        except OUTAGES:
            raise
        except Exception as error:
            async with self._log.database.write() as sql:
                await sql.execute(parked.update().where(parked.c.id == number).values(reason=_reason(error)))
            return False
        return True

    async def _assemble(self, assembler: Assembler, piece: Msg) -> Parcel | None:
        try:
            whole = assembler.add(piece.headers, piece.data)
        except Invalid as error:
            async with self._log.transaction() as transaction:
                await self._park(transaction, None, piece.data, str(error))
            return None
        return whole and Parcel(*whole)

    async def _take(self, parcels: Sequence[Parcel]) -> int:
        """Apply those that come next, and give the position reached. A failing batch is halved."""
        if not parcels:
            async with self._log.database.read() as sql:
                return await position(sql, self.feed.stream)
        try:
            return await self._commit(parcels, self._handle)
        except OUTAGES:
            raise
        except Exception as error:
            if half := len(parcels) // 2:
                await self._take(parcels[:half])
                return await self._take(parcels[half:])
            if not isinstance(error, TerretError):
                logger.exception("Event %d from the %s failed.", parcels[0].sequence, self.feed.owner)
            reason = _reason(error)
            return await self._commit(parcels, lambda tx, due: self._park(tx, *due[0], reason))

    async def _commit(
        self, parcels: Sequence[Parcel], apply: Callable[[Transaction, list[Parcel]], Awaitable[None]]
    ) -> int:
        async with self._log.transaction() as transaction:
            reached, due = await position(transaction.sql, self.feed.stream), []
            for parcel in parcels:
                if parcel.sequence == reached + 1:
                    reached += 1
                    due.append(parcel)
            if due:
                await apply(transaction, due)
                await advance(transaction.sql, self.feed.stream, reached)
        return reached

    async def _handle(self, transaction: Transaction, parcels: list[Parcel]) -> None:
        held_back = set(await transaction.sql.scalars(_held_back, {"source": self.feed.owner}))
        messages = []
        for parcel in parcels:
            message = unseal(self.feed, *parcel)
            if message.event.agent in held_back:
                await self._park(transaction, *parcel, "It waits behind an earlier message for this agent.")
            else:
                messages.append(message)
        if messages:
            await self._handler(transaction, messages)

    async def _park(
        self, transaction: Transaction, sequence: int | None, payload: bytes, reason: str
    ) -> None:
        logger.error("Parked message %s from the %s: %s", sequence, self.feed.owner, reason)
        agent = agent_of(payload) if sequence else None
        await transaction.sql.execute(
            parked.insert(),
            {
                "source": self.feed.owner,
                "sequence": sequence,
                "agent": agent,
                "payload": payload,
                "reason": reason,
                "mac": self._mac(sequence, payload),
            },
        )

    def _mac(self, sequence: int | None, payload: bytes) -> str:
        """Or whoever can write to the table could speak for another service."""
        return hmac.digest(self._key, f"{self.feed.owner} {sequence} ".encode() + payload, "sha256").hex()


def _reason(error: Exception) -> str:
    return (
        str(error).replace("\0", "")
        if isinstance(error, TerretError)
        else f"{type(error).__name__}; see the log."
    )
