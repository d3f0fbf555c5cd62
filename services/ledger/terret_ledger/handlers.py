"""Appends every event from the other services to the chain. `domain/decide/` checks it afterwards."""

from collections.abc import Sequence

from terret.errors import Unavailable
from terret.ledger.verify import Broken
from terret_ledger.application import LedgerService
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.messaging.consumer import Handler
from terret_runtime.messaging.envelope import Message
from terret_runtime.messaging.topology import FEEDS


def handlers(service: LedgerService) -> dict[str, Handler]:
    """The same handler for every service that tells the ledger anything."""

    async def record(transaction: Transaction, messages: Sequence[Message]) -> None:
        try:
            await service.record(transaction, messages)
        except Broken as alarm:  # no fault of the message, which must not be parked for it
            raise Unavailable(str(alarm)) from alarm

    return {feed.owner: record for feed in FEEDS if feed.reader == "ledger"}
