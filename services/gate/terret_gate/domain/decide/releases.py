"""The rules for what is live: releases, canaries, rollbacks, freezes and emergencies."""

from pydantic import JsonValue

from terret import harness
from terret.errors import Refused
from terret.events import Actor, Event
from terret.events.gate import (
    CanaryEnded,
    CanaryStarted,
    EmergencyRequested,
    FreezeSet,
    VersionReleased,
    VersionRolledBack,
)
from terret_gate.domain.approvals import approved_proposals, approved_version
from terret_gate.domain.commands import ConcludeCanary, RequestEmergency, RollBack, SetFreeze
from terret_gate.domain.events import EmergenciesLapsed
from terret_gate.domain.state import Agent, Canary, Proposal, Release, ids
from terret_runtime.eventlog.decider import Stamp

FROZEN = "Releases are frozen. A reviewer can lift that with `terret unfreeze`."


def release_if_approved(agent: Agent, stamp: Stamp) -> list[Event]:
    """Release the approved proposals, to everyone or first to a share of users."""
    approved = approved_proposals(agent)
    if not approved or agent.frozen or agent.canary:
        return []
    release = _release(agent, approved, stamp)
    share = agent.policy.canary.share
    if not share:
        return [release]
    canary = CanaryStarted(
        **stamp,
        change=release.change,
        digest=release.digest,
        previous=release.previous,
        proposals=release.proposals,
        share=share,
        salt=release.change,  # so that the same users do not bear every canary
    )
    return [canary]


def conclude_canary(agent: Agent, command: ConcludeCanary) -> list[Event]:
    """Roll the canary back, or promote it unless releases are frozen."""
    canary = agent.canary
    verdict = command.verdict
    if canary is None or canary.change != command.change:
        return []
    evidence = verdict.model_dump(mode="json", exclude={"path"})
    if verdict.decision == "roll back":
        return [roll_back_canary(agent, canary, command.stamp, verdict.why, evidence)]
    if verdict.decision == "wait" or agent.frozen:
        return []
    promoted = CanaryEnded(
        **command.stamp,
        change=canary.change,
        digest=canary.digest,
        promoted=True,
        reason=verdict.why,
        evidence=evidence,
        voided=[],
    )
    return [promoted, _release(agent, canary.proposals, command.stamp)]


def roll_back_canary(
    agent: Agent,
    canary: Canary,
    stamp: Stamp,
    reason: str,
    evidence: dict[str, JsonValue] | None = None,
    actor: Actor | None = None,
) -> CanaryEnded:
    """The event that ends a canary with no release, and voids every other unreleased proposal."""
    return CanaryEnded(
        **stamp,
        change=canary.change,
        digest=canary.digest,
        promoted=False,
        reason=reason,
        evidence=evidence,
        voided=[change for change in ids(agent.unreleased) if change != canary.change],
        actor=actor,
    )


def rollback_target(agent: Agent, command: RollBack) -> Release | None:
    """The release to return to, or None where only the canary ends."""
    _check_version("The version to take back", agent.serving, command.expected)
    if agent.canary and agent.live.startswith(command.to or ""):
        return None
    return agent.find_earlier(command.to)


def roll_back(agent: Agent, command: RollBack) -> list[Event]:
    """End any canary, and return to the target."""
    target = rollback_target(agent, command)
    events: list[Event] = []
    if agent.canary:
        reason = f"{command.actor.name} rolled it back. {command.reason}".strip()
        events.append(roll_back_canary(agent, agent.canary, command.stamp, reason, actor=command.actor))
    if target is None:
        return events
    if agent.frozen and target not in agent.history():
        raise Refused(f"{target.digest[:12]} was itself rolled back, so this would promote it. {FROZEN}")
    changes_before = _changes_up_to(agent, agent.live_release)
    changes_after = _changes_up_to(agent, target)
    rolled_back = VersionRolledBack(
        **command.stamp,
        actor=command.actor,
        reason=command.reason,
        digest=target.digest,
        previous=agent.live,
        voided=[] if agent.canary else ids(agent.accepted),
        undone=sorted(changes_before - changes_after),
        restored=sorted(changes_after - changes_before),
        files=command.files,
    )
    return [*events, rolled_back]


def set_freeze(agent: Agent, command: SetFreeze) -> list[Event]:
    """Freeze releases, or lift the freeze."""
    if command.frozen == agent.frozen:
        return []
    _check_version("The version that lifting the freeze releases", approved_version(agent), command.expected)
    return [FreezeSet(**command.stamp, actor=command.actor, reason=command.reason, frozen=command.frozen)]


def request_emergency(agent: Agent, command: RequestEmergency) -> list[Event]:
    """Record the request, which then waits for a second person."""
    if command.actor.machine:
        raise Refused("An emergency release needs two people, and a program is not one.")
    _check_version("The live version", agent.live, command.expected)
    digest = harness.digest(command.files)
    if digest == agent.live:
        raise Refused("This version is live already.")
    requested = EmergencyRequested(
        **command.stamp,
        change=command.change,
        actor=command.actor,
        reason=command.reason,
        parent=agent.live,
        digest=digest,
        files=command.files,
        ref=command.ref,
    )
    return [requested]


def lapse_emergencies(agent: Agent, stamp: Stamp) -> list[Event]:
    """Void the emergencies that were asked for while another version was live."""
    lapsed = [change for change, emergency in agent.emergencies.items() if emergency.parent != agent.live]
    return [EmergenciesLapsed(**stamp, changes=lapsed)] if lapsed else []


def _release(agent: Agent, proposals: tuple[Proposal, ...], stamp: Stamp) -> VersionReleased:
    last = proposals[-1]
    return VersionReleased(
        **stamp, change=last.id, digest=last.digest, previous=agent.live, proposals=ids(proposals)
    )


def _changes_up_to(agent: Agent, release: Release) -> set[str]:
    return {change for earlier in agent.history(release) for change in earlier.changes}


def _check_version(what: str, digest: str, expected: str | None) -> None:
    """Refuse unless the version is the one that the command's sender last saw."""
    if expected is None or (expected and digest.startswith(expected)):
        return
    raise Refused(
        f"{what} is now {digest[:12]}, which is not the one that was expected, so nothing was done. "
        "Someone may have acted first. Look at the agent's status again."
    )
