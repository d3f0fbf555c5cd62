"""How verdicts and reviewers move a change before its release."""

from collections.abc import Sequence
from dataclasses import replace

from terret.api.ledger import ChangeState, Measurement
from terret.events import Event, gate
from terret.ledger.entry import Leaf
from terret_ledger.domain.state import Approval, GovernanceState

HEADLINE = [name for name in Measurement.model_fields if name != "suite"]


def apply_event(state: GovernanceState, leaf: Leaf, event: Event) -> GovernanceState:
    """The state after an event of the gate, if it is a step of a review."""
    match event:
        case gate.ProposalRebased():
            return _rebase(state, event)
        case gate.ProposalJudged():
            return _judge(state, event)
        case gate.ChangeApproved():
            return _approve(state, leaf, event)
        case gate.ChangeDeclined() if state.find_request(event.agent, event.change):
            state = close_changes(state, event.agent, event.voided, "voided")
            return close_changes(state, event.agent, [event.change], "declined")
        case gate.ControlsWithdrawn():
            return close_changes(state, event.agent, [event.change], "withdrawn")
        case _:
            return state


def close_changes(
    state: GovernanceState, agent: str, ids: Sequence[str], outcome: ChangeState
) -> GovernanceState:
    """Give an outcome to those of the changes that never went live."""
    changes = state.find_requests(agent, ids)
    unreleased = [change for change in changes if change.state not in ("released", "rolled back")]
    return state.with_changes(*(replace(change, state=outcome) for change in unreleased))


def _rebase(state: GovernanceState, event: gate.ProposalRebased) -> GovernanceState:
    change = state.find_request(event.agent, event.proposal)
    if not change or not change.is_open:
        return state
    return state.with_changes(replace(change.reopened(), parent=event.parent, digest=event.digest))


def _judge(state: GovernanceState, event: gate.ProposalJudged) -> GovernanceState:
    change = state.find_request(event.agent, event.proposal)
    if not change or not change.is_open or change.kind != "proposal":
        return state
    measured = None
    if event.evidence:
        headline = {name: event.evidence.get(name) for name in HEADLINE}
        measured = Measurement(**headline, suite=state.agents[event.agent].controls.suite)
    judged = replace(
        change,
        state=event.decision,
        decision=event.decision,
        reason=event.reason,
        measured=measured,
        approvals=[],  # an approval counts only after the verdict
    )
    return state.with_changes(judged)


def _approve(state: GovernanceState, leaf: Leaf, event: gate.ChangeApproved) -> GovernanceState:
    change = state.find_request(event.agent, event.change)
    if not change:
        return state
    approval = Approval(event.actor, event.reason, leaf.time, leaf.index)
    return state.with_changes(replace(change, approvals=[*change.approvals, approval]))
