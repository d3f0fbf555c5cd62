"""What other services' events cause here."""

from terret.events import Event
from terret.events.gate import CanaryAnnounced
from terret_preferences.ingest.outcomes import track_canary
from terret_runtime.eventlog.transaction import Transaction


async def from_gate(transaction: Transaction, event: Event) -> None:
    """Follow which canaries run, since users' outcomes decide them."""
    if isinstance(event, CanaryAnnounced):
        await track_canary(transaction.sql, event)
