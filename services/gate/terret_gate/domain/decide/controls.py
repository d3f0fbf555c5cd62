"""The rules for the controls. A change of them is approved under the policy that it replaces."""

from terret import harness
from terret.errors import Refused
from terret.events import Event
from terret.events.gate import (
    AgentRegistered,
    AllowanceRenewed,
    Controls,
    ControlsChanged,
    ControlsProposed,
    ControlsWithdrawn,
)
from terret.model import read_settings
from terret.policy import Policy
from terret_gate.domain.commands import ApplyControls, RenewAllowance
from terret_gate.domain.events import UNRELATED_TO_VERDICTS
from terret_gate.domain.state import Agent, Proposal, ids
from terret_runtime.eventlog.decider import Stamp


def apply_controls(agent: Agent, command: ApplyControls) -> list[Event]:
    """Register the agent, or propose these controls in place of any that are pending."""
    if not agent.registered:
        registered = AgentRegistered(
            **command.stamp,
            actor=command.actor,
            digest=harness.digest(command.files),
            files=command.files,
            controls=command.controls,
        )
        return [registered]
    if proposal_with(agent, command.controls):
        return []
    asked_before = agent.pending_controls or (None if command.again else agent.declined_controls)
    if asked_before and same_controls(asked_before.controls, command.controls):
        return []
    events: list[Event] = []
    if agent.pending_controls:
        events.append(
            ControlsWithdrawn(**command.stamp, change=agent.pending_controls.id, actor=command.actor)
        )
    if not same_controls(agent.controls, command.controls):
        proposed = ControlsProposed(
            **command.stamp,
            change=command.change,
            actor=command.actor,
            controls=command.controls,
            replaces=agent.controls,
        )
        events.append(proposed)
    return events


def renew_allowance(agent: Agent, command: RenewAllowance) -> list[Event]:
    """Start the attempts and the budget again, if any were used."""
    if command.actor.machine:
        raise Refused("Only a person can renew the gate's attempts and budget.")
    if agent.judging:
        raise Refused(f"{agent.judging.change} is being judged. Renew once it has its verdict.")
    if agent.attempts or agent.spent_usd or agent.out_of_budget or agent.alpha_share < 1:
        return [AllowanceRenewed(**command.stamp, actor=command.actor, reason=command.reason)]
    return []


def change_if_approved(agent: Agent, stamp: Stamp) -> list[Event]:
    """Put the pending controls in force once they have their approvals."""
    pending = agent.pending_controls
    if pending is None or len(pending.approvers) < agent.policy.approvals:
        return []
    controls = pending.controls
    verdicts_hold = same_controls(controls, agent.controls, but=UNRELATED_TO_VERDICTS)
    stale = [] if verdicts_hold else ids(agent.accepted)
    events: list[Event] = [ControlsChanged(**stamp, change=pending.id, controls=controls, stale=stale)]
    policy = read_settings(Policy, controls.policy)
    if controls.suite != agent.controls.suite:
        events.append(
            AllowanceRenewed(**stamp, actor=pending.author, reason="The held-out suite was replaced.")
        )
    elif policy.alpha != agent.policy.alpha or policy.attempts != agent.policy.attempts:
        # Shares of alpha that were cut in two ways would add up to more than alpha.
        events.append(AllowanceRenewed(**stamp, actor=pending.author, reason="Alpha is shared in a new way."))
    return events


def proposal_with(agent: Agent, controls: Controls) -> Proposal | None:
    """The open proposal with code that would put these controls in force, if there is one."""
    for proposal in agent.code_proposals:
        if proposal.controls and same_controls(proposal.controls, controls):
            return proposal
    return None


def same_controls(first: Controls, second: Controls, but: set[str] | None = None) -> bool:
    """Whether two sets of controls agree, but for some settings of the policy.

    Policies are compared as read, so that a setting which a later release adds is no change.
    """
    first_policy = read_settings(Policy, first.policy).model_dump(exclude=but)
    second_policy = read_settings(Policy, second.policy).model_dump(exclude=but)
    return (
        first.suite == second.suite
        and first.runner == second.runner
        and first.editable == second.editable
        and first_policy == second_policy
    )
