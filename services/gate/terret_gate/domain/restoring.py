"""Makes again, from the ledger's events, the private events that a restored gate has lost."""

from collections.abc import Sequence

from terret.events import Event
from terret.events.gate import ProposalJudged, VersionRechecked
from terret.model import Model, read_settings
from terret_gate.domain.commands import ExpireVerdict
from terret_gate.domain.decide.judgements import TOOK_ATTEMPT
from terret_gate.domain.decide.queue import expire_verdict
from terret_gate.domain.events import AttemptForfeited, RecheckRequested, UsageRestored
from terret_gate.domain.state import Agent, ids


class RecordedUsage(Model):
    """What the evidence of a verdict tells of the allowance that it used."""

    attempt: int
    cost_usd: float
    """Of all its question's judgements."""
    pooled: bool


def restore_event(agent: Agent, event: Event, earlier: Sequence[Event]) -> list[Event]:
    """An event that the ledger gave back, with the private ones around it. `earlier` were given before it."""
    match event:
        case VersionRechecked():
            return _restore_recheck(agent, event)
        case ProposalJudged():
            # A second verdict on an accepted proposal shows that its first had expired.
            expired = expire_verdict(agent, ExpireVerdict(event.agent, event.proposal, at=event.at))
            return [*expired, *_restore_verdict(event, earlier)]
    return [event]


def _restore_recheck(agent: Agent, event: VersionRechecked) -> list[Event]:
    events: list[Event] = []
    if event.change not in ids(agent.queue):
        fields = event.model_dump(include={"agent", "at", "change", "actor", "digest", "against"})
        claim = (event.evidence or {}).get("claim", "better")
        events.append(RecheckRequested.model_validate(fields | {"claim": claim}))
    if event.evidence:
        cost_usd = read_settings(RecordedUsage, event.evidence).cost_usd
        events.append(UsageRestored(agent=event.agent, at=event.at, attempt=0, cost_usd=cost_usd))
    return [*events, event]


def _restore_verdict(event: ProposalJudged, earlier: Sequence[Event]) -> list[Event]:
    if event.evidence:
        usage = read_settings(RecordedUsage, event.evidence)
        charged_usd = _earlier_cost(event, earlier) if usage.pooled else 0.0
        cost_usd = max(0.0, usage.cost_usd - charged_usd)
        return [
            UsageRestored(agent=event.agent, at=event.at, attempt=usage.attempt, cost_usd=cost_usd),
            event,
        ]
    if event.reason.endswith(TOOK_ATTEMPT):
        return [event, AttemptForfeited(agent=event.agent, at=event.at, change=event.proposal)]
    return [event]


def _earlier_cost(event: ProposalJudged, earlier: Sequence[Event]) -> float:
    """The cost of the latest restored verdict on the same two versions."""
    for other in reversed(earlier):
        if not isinstance(other, ProposalJudged) or not other.evidence:
            continue
        if other.parent == event.parent and other.digest == event.digest:
            return read_settings(RecordedUsage, other.evidence).cost_usd
    return 0.0
