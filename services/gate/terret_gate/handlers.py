"""What the other services' events cause in the gate."""

from collections import defaultdict
from collections.abc import Sequence

from terret.events import Event
from terret.events.operations import MessageDiscarded
from terret.events.preferences import CanaryScored
from terret.events.proposer import ProposalSubmitted
from terret_gate.application import canaries, proposals
from terret_gate.application.screening import screen_discard
from terret_gate.domain.commands import RecordCanaryScores
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.messaging.envelope import Message
from terret_runtime.messaging.parked import tell_ledger_of_discard


async def from_proposer(transaction: Transaction, event: Event) -> None:
    """Queue a campaign's proposal."""
    if isinstance(event, ProposalSubmitted):
        await proposals.propose_for_campaign(transaction, event)


async def from_preferences(transaction: Transaction, messages: Sequence[Message]) -> None:
    """Record users' scores, in one batch for each canary."""
    batches: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(dict)
    for message in messages:
        event = message.event
        if isinstance(event, CanaryScored):
            batches[event.agent, event.change].setdefault(event.digest, []).append(event.score)
    for (name, change), scores in batches.items():
        await canaries.record_scores(transaction, change, RecordCanaryScores(name, scores))


async def record_discard(transaction: Transaction, record: MessageDiscarded) -> None:
    """Tell the ledger that an operator gave up on another service's event."""
    await tell_ledger_of_discard("gate", transaction, await screen_discard(transaction, record))
