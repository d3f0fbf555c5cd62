"""The controls are governed too: a change of them is approved under the policy that it replaces."""

from collections.abc import Iterator
from dataclasses import dataclass

from terret import harness
from terret.errors import Refused
from terret.events import Actor, Event
from terret.events.gate import (
    AgentRegistered,
    AllowanceRenewed,
    Controls,
    ControlsChanged,
    ControlsProposed,
    ControlsWithdrawn,
)
from terret.policy import Policy
from terret_gate.agent.command import Command, Stamp
from terret_gate.agent.state import Agent, ids
from terret_gate.events import UNRELATED_TO_VERDICTS


@dataclass(frozen=True)
class Apply(Command):
    change: str
    actor: Actor
    files: dict[str, str]
    """Only the first registration reads them: a changed harness must be proposed."""
    controls: Controls
    again: bool = False
    """Ask once more for what was declined."""

    def asks_for_controls(self, agent: Agent) -> bool:
        """Whether it would put its controls on the record."""
        return any(isinstance(event, AgentRegistered | ControlsProposed) for event in self.decide(agent))

    def decide(self, agent: Agent) -> Iterator[Event]:
        if not agent.registered:
            digest = harness.digest(self.files)
            yield AgentRegistered(
                **self.stamp, actor=self.actor, digest=digest, files=self.files, controls=self.controls
            )
            return
        settled = agent.amendment or (None if self.again else agent.declined)
        if settled and same(settled.controls, self.controls):
            return
        if agent.amendment:
            yield ControlsWithdrawn(**self.stamp, change=agent.amendment.id, actor=self.actor)
        if not same(agent.controls, self.controls):
            yield ControlsProposed(
                **self.stamp,
                change=self.change,
                actor=self.actor,
                controls=self.controls,
                replaces=agent.controls,
            )


@dataclass(frozen=True)
class Renew(Command):
    actor: Actor
    reason: str

    def decide(self, agent: Agent) -> Iterator[Event]:
        if self.actor.machine:
            raise Refused("Only a person can renew the gate's attempts and budget.")
        if agent.judging:
            raise Refused(f"{agent.judging.change} is being judged. Renew once it has its verdict.")
        if agent.attempts or agent.spent_usd or agent.out_of_budget or agent.share < 1:
            yield AllowanceRenewed(**self.stamp, actor=self.actor, reason=self.reason)


def amend_if_approved(agent: Agent, stamp: Stamp) -> Iterator[Event]:
    amendment, old = agent.amendment, agent.policy
    if amendment is None or len(amendment.approvers) < old.approvals:
        return
    controls = amendment.controls
    stale = [] if _basis(controls) == _basis(agent.controls) else ids(agent.chain)
    yield ControlsChanged(**stamp, change=amendment.id, controls=controls, stale=stale)
    new = Policy.model_validate(controls.policy)
    if controls.suite != agent.controls.suite:
        yield AllowanceRenewed(**stamp, actor=amendment.author, reason="The held-out suite was replaced.")
    elif (new.alpha, new.attempts) != (old.alpha, old.attempts):
        # Shares of alpha that were cut in two ways would add up to more than alpha.
        yield AllowanceRenewed(**stamp, actor=amendment.author, reason="Alpha is shared in a new way.")


def same(one: Controls, other: Controls) -> bool:
    """Policies are compared as read, so that a setting which a later release adds is no change."""
    return _basis(one, set()) == _basis(other, set())


def _basis(controls: Controls, but: set[str] = UNRELATED_TO_VERDICTS) -> object:
    """All that a verdict rests on."""
    policy = Policy.model_validate(controls.policy).model_dump(exclude=but)
    return controls.suite, controls.runner, controls.editable, policy
