"""What others must hear of a decision. It follows from the states around it, so no command can forget it.

The proposer's part is built here alone, from the little that an author may know.
"""

from collections.abc import Iterator, Sequence

from terret.events import Event
from terret.events import gate as told
from terret_gate.agent.command import Stamp
from terret_gate.agent.state import Agent, Proposal
from terret_gate.events import FaultFound, NoticeRaised


def for_proposer(before: Agent, events: Sequence[Event], after: Agent, stamp: Stamp) -> Iterator[Event]:
    """All but `BestMoved`, which needs the files, and goes first."""
    old, new = ((one.registered, one.controls.editable, one.policy.min_gain) for one in (before, after))
    if old != new:
        yield told.AgentAnnounced(**stamp, editable=after.controls.editable, min_gain=after.policy.min_gain)
    waiting = {one.id for one in before.queue if isinstance(one, Proposal) and not one.answered}
    waiting |= {
        event.proposal for event in events if isinstance(event, told.ProposalReceived) and event.campaign
    }
    fault = any(isinstance(event, FaultFound) for event in events)
    for event in events:
        if isinstance(event, told.ProposalJudged) and event.proposal in waiting:
            accepted = event.decision == "accepted"
            yield told.ProposalAnswered(**stamp, proposal=event.proposal, accepted=accepted, fault=fault)
    if before.open != after.open:
        yield told.AdmissionChanged(**stamp, open=after.open)


def for_preferences(before: Agent, after: Agent, stamp: Stamp) -> Iterator[Event]:
    if before.canary is not after.canary:
        for agent, running in ((before, False), (after, True)):
            if canary := agent.canary:
                yield told.CanaryAnnounced(
                    **stamp,
                    change=canary.change,
                    baseline=agent.live,
                    candidate=canary.digest,
                    running=running,
                )


def for_people(before: Agent, events: Sequence[Event], after: Agent, stamp: Stamp) -> Iterator[Event]:
    waited = set(before.awaiting)
    for change in after.awaiting:
        if change not in waited:
            digest, summary = _describe(after, change)
            yield NoticeRaised(
                **stamp, topic="change.awaits_review", change=change, digest=digest, summary=summary
            )
    for event in events:
        match event:
            case told.VersionRolledBack(previous=digest, reason=reason):
                summary = f"{event.actor.name} rolled back to {event.digest[:12]}. {reason}".strip()
                yield NoticeRaised(
                    **stamp, topic="version.rolled_back", change=None, digest=digest, summary=summary
                )
            case told.CanaryEnded(promoted=False, change=change, digest=digest):
                summary = f"The canary was rolled back. {event.reason}"
                yield NoticeRaised(
                    **stamp, topic="version.rolled_back", change=change, digest=digest, summary=summary
                )


def _describe(agent: Agent, change: str) -> tuple[str | None, str]:
    if emergency := agent.emergencies.get(change):
        return emergency.digest, f"An emergency release. {emergency.reason}"
    if proposal := next((one for one in agent.chain if one.id == change), None):
        return proposal.digest, proposal.summary
    return None, "A change of the controls."
