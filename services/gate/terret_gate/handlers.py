"""What the gate does with the other services' events."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select

from terret import harness
from terret.errors import Invalid
from terret.events import Actor, Event
from terret.events.gate import ProposalReceived
from terret.events.preferences import CanaryScored
from terret.events.proposer import ProposalSubmitted
from terret.model import now
from terret_gate import canaries
from terret_gate.agent import AGENT
from terret_gate.agent.judgements import Submit
from terret_gate.events import CanaryObserved
from terret_gate.gate import handle, stream
from terret_gate.tables import changes
from terret_gate.versions import files_of
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.messaging.envelope import Message

PROPOSER = Actor(name="proposer", machine=True)
"""Whatever comes from its NATS account is its own."""


async def from_proposer(transaction: Transaction, event: Event) -> None:
    if not isinstance(event, ProposalSubmitted):
        return
    if await transaction.sql.scalar(select(changes.c.id).filter_by(agent=event.agent, id=event.proposal)):
        raise Invalid(f"The id {event.proposal} already belongs to another change.")
    await files_of(transaction.sql, event.agent, event.parent)
    received = ProposalReceived(
        agent=event.agent,
        at=now(),
        proposal=event.proposal,
        authors=[PROPOSER, event.started_by],
        parent=event.parent,
        digest=harness.digest(event.files),
        files=event.files,
        summary=event.summary,
        claim=event.claim,
        claimed_gain=event.claimed_gain,
        campaign=event.campaign,
    )
    await handle(transaction, Submit(event.agent, received))


async def from_preferences(transaction: Transaction, messages: Sequence[Message]) -> None:
    batches: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for message in messages:
        if isinstance(event := message.event, CanaryScored):
            batches[event.agent, event.change][event.digest].append(event.score)
    for (name, change), scores in batches.items():
        canary = (await transaction.load(AGENT, stream(name))).canary
        if canary and canary.change == change:
            observed = CanaryObserved(agent=name, at=now(), scores=scores)
            await transaction.handle(canaries.SCORES, canaries.stream(name, change), observed)
