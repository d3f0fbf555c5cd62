"""Feedback in the runtime's dead-letter table, where its `sequence` is the id of its row in `feedback`."""

from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.events.operations import MessageDiscarded
from terret_preferences.tables import feedback
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.messaging.parked import DeadLetter, park, tell_ledger_of_discard
from terret_runtime.tables import parked

SOURCE = "feedback"
PARKED = "parked"
"""The `reading` of feedback that is parked."""

is_feedback = parked.c.source == SOURCE


def dead_letter(id: int, agent: str | None, reason: str, undecoded: bytes = b"") -> DeadLetter:
    """A dead letter for a row of `feedback`. It has a payload only if the row could not hold the event."""
    return DeadLetter(SOURCE, id, agent, reason, undecoded)


async def park_feedback(sql: AsyncConnection, letters: Sequence[DeadLetter]) -> None:
    """Park stored feedback, so that what follows it can go on."""
    if letters:
        await park(sql, letters)
        ids = [letter.sequence for letter in letters]
        await sql.execute(feedback.update().where(feedback.c.id.in_(ids)).values(reading=PARKED))


async def reasons_parked(sql: AsyncConnection, ids: Collection[int]) -> dict[int, str]:
    """Why each of these rows is parked, for those that are."""
    found = select(parked.c.sequence, parked.c.reason).where(is_feedback, parked.c.sequence.in_(ids))
    return {row.sequence: row.reason for row in await sql.execute(found)}


async def discard_all(sql: AsyncConnection) -> int:
    """Give up on all parked feedback, and delete its words. Returns how much there was."""
    is_parked = feedback.c.id.in_(select(parked.c.sequence).where(is_feedback))
    await sql.execute(feedback.update().where(is_parked).values(who=None, data=None))
    deleted = await sql.execute(parked.delete().where(is_feedback))
    return deleted.rowcount


async def record_discard(transaction: Transaction, record: MessageDiscarded) -> None:
    """Tell the ledger that an operator gave up on a message and, if it was feedback, delete its words."""
    if record.source == SOURCE:
        discarded = feedback.update().where(feedback.c.id == record.sequence)
        await transaction.sql.execute(discarded.values(who=None, data=None))
    await tell_ledger_of_discard("preferences", transaction, record)
