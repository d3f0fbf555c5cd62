"""What each command causes. The rules are in one module a topic."""

from functools import reduce

from terret.errors import NotFound
from terret.events import Event
from terret_gate.domain import commands
from terret_gate.domain.decide import code, controls, judgements, queue, releases, retirement, reviews
from terret_gate.domain.evolve import evolve
from terret_gate.domain.state import Agent
from terret_runtime.eventlog.decider import Command

FOLLOW_UPS = (
    controls.change_if_approved,
    releases.release_if_approved,
    code.release_code_if_approved,
    code.drop_outdated_code,
    releases.lapse_emergencies,
)
"""Rules that are tried in turn after every command, since many commands can make them due."""


def decide(agent: Agent, command: Command) -> list[Event]:
    """The events that the command causes, and then those that this has made due."""
    if not isinstance(command, commands.ApplyControls):
        check_registered(agent, command.agent)
    events = _decide_command(agent, command)
    if agent.retired:
        events = retirement.refuse_new_work(agent, command, events)
    agent = reduce(evolve, events, agent)
    for rule in FOLLOW_UPS:
        due = rule(agent, command.stamp)
        agent = reduce(evolve, due, agent)
        events += due
    return events


def check_registered(agent: Agent, name: str) -> None:
    """Raise unless the gate knows the agent."""
    if not agent.registered:
        raise NotFound(f"The gate does not know the agent {name}. Register it with `terret apply`.")


def _decide_command(agent: Agent, command: Command) -> list[Event]:  # noqa: C901 - one case a command
    match command:
        case commands.ApplyControls():
            return controls.apply_controls(agent, command)
        case commands.RenewAllowance():
            return controls.renew_allowance(agent, command)
        case commands.RetireAgent():
            return retirement.retire_agent(agent, command)
        case commands.ReinstateAgent():
            return retirement.reinstate_agent(agent, command)
        case commands.SubmitProposal():
            return queue.submit_proposal(agent, command)
        case commands.RefuseProposal():
            return queue.refuse_proposal(agent, command)
        case commands.RequestRecheck():
            return queue.request_recheck(agent, command)
        case commands.RequestPilot():
            return queue.request_pilot(command)
        case commands.QueueCommand() if command.expected != agent.queue_state:
            return []
        case commands.RebaseProposal():
            return queue.rebase_proposal(agent, command)
        case commands.DropProposal():
            return queue.drop_proposal(agent, command)
        case commands.StartJudgement():
            return judgements.start_judgement(agent, command)
        case commands.WriteOffRuns():
            return judgements.write_off_runs(agent, command)
        case commands.EndJudgement():
            return judgements.end_judgement(agent, command)
        case commands.ExpireVerdict():
            return queue.expire_verdict(agent, command)
        case commands.ApproveChange():
            return reviews.approve_change(agent, command)
        case commands.DeclineChange():
            return reviews.decline_change(agent, command)
        case commands.RequestEmergency():
            return releases.request_emergency(agent, command)
        case commands.RollBack():
            return releases.roll_back(agent, command)
        case commands.SetFreeze():
            return releases.set_freeze(agent, command)
        case commands.ConcludeCanary():
            return releases.conclude_canary(agent, command)
    raise TypeError(f"An agent takes no {type(command).__name__}.")
