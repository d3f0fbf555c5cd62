"""What the service does with the gate's feed."""

from sqlalchemy import select

from terret.events import Event
from terret.events.gate import CanaryAnnounced
from terret_preferences.tables import canaries, scored
from terret_runtime.eventlog.transaction import Transaction


async def from_gate(transaction: Transaction, event: Event) -> None:
    if not isinstance(event, CanaryAnnounced):
        return
    sql = transaction.sql
    current = await sql.scalar(select(canaries.c.change).where(canaries.c.agent == event.agent))
    if event.running == (current == event.change):
        return  # it is known to run, or is not the one that runs
    for table in (canaries, scored):
        await sql.execute(table.delete().where(table.c.agent == event.agent))
    if event.running:
        await sql.execute(canaries.insert(), event.model_dump(include=set(canaries.c.keys())))
