"""What other services' events cause here."""

from terret.events import Event
from terret.events.gate import CanaryAnnounced, RetirementAnnounced
from terret_preferences.ingest.outcomes import track_canary
from terret_preferences.retirement import track_retirement
from terret_runtime.eventlog.transaction import Transaction


async def from_gate(transaction: Transaction, event: Event) -> None:
    """Follow which canaries run, since users' outcomes decide them, and which agents are retired."""
    if isinstance(event, CanaryAnnounced):
        await track_canary(transaction.sql, event)
    elif isinstance(event, RetirementAnnounced):
        await track_retirement(transaction.sql, event)
