"""The dead-letter table: messages that could not be handled wait here, to be retried or discarded."""

import logging
import traceback
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeVar

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.api.operations import ParkedMessage
from terret.errors import NotFound, TerretError
from terret.events import Actor
from terret.events.operations import DISCARDED_BY, NO_AGENT, MessageDiscarded
from terret.model import is_agent_name, now
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.retry import OUTAGES
from terret_runtime.tables import among_agents, parked

logger = logging.getLogger("terret.parked")
T = TypeVar("T")

MOST_LISTED = 1_000
DISCARDS_STREAM = "discards"

_listed_columns = parked.c[*ParkedMessage.model_fields]


class DeadLetter(NamedTuple):
    """A message to be parked."""

    source: str
    sequence: int | None
    agent: str | None
    reason: str
    payload: bytes
    mac: str | None = None


async def park(sql: AsyncConnection, letters: Sequence[DeadLetter]) -> None:
    """Store messages where an operator sees them."""
    if letters:
        await sql.execute(parked.insert(), [letter._asdict() for letter in letters])


def reason_to_park(error: Exception) -> str:
    """What an operator is told. An unexpected error may quote a user, so only its place is logged."""
    if isinstance(error, TerretError):
        return str(error).replace("\0", "")
    place = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s while a message was handled:\n%s", type(error).__name__, place)
    return f"{type(error).__name__}; see the log."


async def isolate_failures(
    batch: Sequence[T],
    handle: Callable[[Sequence[T]], Awaitable[object]],
    on_failure: Callable[[T, Exception], Awaitable[object]],
) -> None:
    """Handle a batch in order, halving it until any item that fails is found. An outage is raised."""
    try:
        await handle(batch)
    except OUTAGES:
        raise
    except Exception as error:
        half = len(batch) // 2
        if half:
            await isolate_failures(batch[:half], handle, on_failure)
            await isolate_failures(batch[half:], handle, on_failure)
        else:
            await on_failure(batch[0], error)


async def count_parked(sql: AsyncConnection) -> int:
    """How many messages are parked."""
    return await sql.scalar(select(func.count()).select_from(parked)) or 0


async def list_parked(sql: AsyncConnection, agents: str | None = None) -> list[ParkedMessage]:
    """The oldest parked messages, of these agents or of all."""
    query = select(*_listed_columns).where(among_agents(parked.c.agent, agents))
    rows = await sql.execute(query.order_by(parked.c.id).limit(MOST_LISTED))
    return [ParkedMessage(**row) for row in rows.mappings()]


async def discard(sql: AsyncConnection, id: int, actor: Actor, reason: str) -> MessageDiscarded:
    """Delete a parked message. The caller stores the record of that in the same transaction."""
    deleted = await sql.execute(parked.delete().filter_by(id=id).returning(*_listed_columns))
    row = deleted.first()
    if row is None:
        raise NotFound(f"No message with the id {id} is parked. `terret parked list` shows those that are.")
    agent = row.agent if row.agent and is_agent_name(row.agent) else NO_AGENT
    return MessageDiscarded(
        agent=agent, at=now(), actor=actor, reason=reason, source=row.source, sequence=row.sequence
    )


async def tell_ledger_of_discard(service: str, transaction: Transaction, record: MessageDiscarded) -> None:
    """Append the record of a discard to the service's feed for the ledger."""
    await transaction.append(DISCARDS_STREAM, [DISCARDED_BY[service](**dict(record))])
