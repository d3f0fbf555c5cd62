"""From a verdict to live, and back: approvals, canaries, rollbacks, freezes and emergencies."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pydantic import JsonValue

from terret import harness
from terret.errors import Refused
from terret.events import Actor, Event
from terret.events.gate import (
    CanaryEnded,
    CanaryStarted,
    ChangeApproved,
    ChangeDeclined,
    EmergencyRequested,
    FreezeSet,
    VersionReleased,
    VersionRolledBack,
)
from terret_gate.agent.command import Command, Stamp
from terret_gate.agent.judgements import answer
from terret_gate.agent.state import Agent, Canary, Proposal, Release, id_of, ids
from terret_gate.events import EmergenciesLapsed
from terret_gate.statistics import CanaryVerdict

FROZEN = "Releases are frozen. A reviewer can lift that with `terret unfreeze`."


class NotWaiting(Refused):
    """The change is past the point, or short of it, where this can be done."""


@dataclass(frozen=True)
class Expecting(Command):
    """A command that is refused unless things stand as its sender last saw them."""

    expected: str | None = field(default=None, kw_only=True)
    """A change's revision, or the start of a version's digest. With None, nothing is checked."""

    def check_version(self, what: str, digest: str) -> None:
        if self.expected is None or (self.expected and digest.startswith(self.expected)):
            return
        raise Refused(
            f"{what} is now {digest[:12]}, which is not the one that was expected, so nothing was done. "
            "Someone may have acted first. Look at the agent's status again."
        )


@dataclass(frozen=True)
class Review(Expecting):
    change: str
    actor: Actor
    reason: str

    def check_revision(self, agent: Agent) -> None:
        if self.expected not in (None, revisions(agent).get(self.change)):
            raise Refused(
                f"{self.change}, its verdict or what it would release has changed since it was read, "
                "so nothing was done. Review it again."
            )


class Approve(Review):
    def decide(self, agent: Agent) -> Iterator[Event]:
        authors, approvers = self._parties(agent)
        self.check_revision(agent)
        if self.actor.machine:
            raise Refused("Only a person can approve a change.")
        if self.actor.name in {author.name for author in authors}:
            raise Refused(
                f"An author cannot approve their own change, or one that is built on it: {self.actor.name} "
                f"is an author of what {self.change} would release."
            )
        if agent.frozen and not (agent.amendment and agent.amendment.id == self.change):
            raise Refused(FROZEN)
        if self.actor.name not in approvers:
            yield ChangeApproved(**self.stamp, change=self.change, actor=self.actor, reason=self.reason)
        if emergency := agent.emergencies.get(self.change):
            if agent.canary:
                yield _end_canary(agent, agent.canary, self.stamp, "An emergency release took its place.")
            yield VersionReleased(
                **self.stamp,
                change=self.change,
                digest=emergency.digest,
                previous=agent.live,
                proposals=[],
                emergency=True,
                stale=[] if agent.canary else ids(agent.chain),
            )

    def _parties(self, agent: Agent) -> tuple[Iterable[Actor], frozenset[str]]:
        """The authors of all that the approval would release, and those who have approved it."""
        if agent.amendment and agent.amendment.id == self.change:
            return [agent.amendment.author], agent.amendment.approvers
        if emergency := agent.emergencies.get(self.change):
            return [emergency.author], frozenset()
        if self.change not in ids(agent.chain):
            raise NotWaiting
        released = agent.unreleased[: ids(agent.unreleased).index(self.change) + 1]
        return [author for proposal in released for author in proposal.authors], released[-1].approvers


class Decline(Review):
    def decide(self, agent: Agent) -> Iterator[Event]:
        self.check_revision(agent)
        why = f"{self.actor.name} declined {self.change}."
        voided = []
        unjudged = None
        if queued := next((one for one in agent.queue if id_of(one) == self.change), None):
            yield answer(queued, self.stamp, "dropped", f"{self.actor.name} declined it before its verdict.")
            if not isinstance(queued, Proposal):
                return
            unjudged = queued.digest
        elif agent.canary and self.change in ids(agent.canary.proposals):
            yield _end_canary(agent, agent.canary, self.stamp, why)
        elif self.change in (chain := ids(agent.chain)):
            voided = chain[chain.index(self.change) + 1 :]
        elif self.change not in agent.awaiting:
            raise NotWaiting
        yield ChangeDeclined(
            **self.stamp,
            change=self.change,
            actor=self.actor,
            reason=self.reason,
            voided=voided,
            unjudged=unjudged,
        )


@dataclass(frozen=True)
class RollBack(Expecting):
    actor: Actor
    reason: str
    to: str | None
    """The start of a digest. Without one it takes back the last step: a canary, or else the last release."""
    files: dict[str, str] | None = None
    """Those of the target."""

    def target(self, agent: Agent) -> Release | None:
        """The release to return to, or None where only the canary ends."""
        self.check_version("The version to take back", serving_version(agent))
        if agent.canary and agent.live.startswith(self.to or ""):
            return None
        return agent.find_earlier(self.to)

    def decide(self, agent: Agent) -> Iterator[Event]:
        target = self.target(agent)
        if agent.canary:
            why = f"{self.actor.name} rolled it back. {self.reason}".strip()
            yield _end_canary(agent, agent.canary, self.stamp, why)
        if target is None:
            return
        history = agent.release.history()
        if agent.frozen and target not in history:
            raise Refused(f"{target.digest[:12]} was itself rolled back, so this would promote it. {FROZEN}")
        old, new = (
            [change for one in line for change in one.changes] for line in (history, target.history())
        )
        yield VersionRolledBack(
            **self.stamp,
            actor=self.actor,
            reason=self.reason,
            digest=target.digest,
            previous=agent.live,
            voided=[] if agent.canary else ids(agent.chain),
            undone=sorted({*old} - {*new}),
            restored=sorted({*new} - {*old}),
            files=self.files,
        )


@dataclass(frozen=True)
class Freeze(Expecting):
    actor: Actor
    reason: str
    frozen: bool

    def decide(self, agent: Agent) -> Iterator[Event]:
        if self.frozen != agent.frozen:
            self.check_version("The version that lifting the freeze releases", approved_version(agent))
            yield FreezeSet(**self.stamp, actor=self.actor, reason=self.reason, frozen=self.frozen)


@dataclass(frozen=True)
class RequestEmergency(Review):
    files: dict[str, str]
    ref: str | None

    def decide(self, agent: Agent) -> Iterator[Event]:
        if self.actor.machine:
            raise Refused("An emergency release needs two people, and a program is not one.")
        self.check_version("The live version", agent.live)
        if (digest := harness.digest(self.files)) == agent.live:
            raise Refused("This version is live already.")
        yield EmergencyRequested(
            **self.stamp,
            change=self.change,
            actor=self.actor,
            reason=self.reason,
            parent=agent.live,
            digest=digest,
            files=self.files,
            ref=self.ref,
        )


@dataclass(frozen=True)
class WeighCanary(Command):
    change: str
    verdict: CanaryVerdict

    def decide(self, agent: Agent) -> Iterator[Event]:
        canary, verdict = agent.canary, self.verdict
        if canary is None or canary.change != self.change:
            return
        evidence = verdict.model_dump(mode="json", exclude={"path"})
        if verdict.decision == "roll back":
            yield _end_canary(agent, canary, self.stamp, verdict.why, evidence)
        elif verdict.decision == "promote" and not agent.frozen:
            yield CanaryEnded(
                **self.stamp,
                change=canary.change,
                digest=canary.digest,
                promoted=True,
                reason=verdict.why,
                evidence=evidence,
                voided=[],
            )
            yield _release(agent, canary.proposals, self.stamp)


def serving_version(agent: Agent) -> str:
    """The version that a rollback would take back."""
    return agent.canary.digest if agent.canary else agent.live


def approved_version(agent: Agent) -> str:
    """The last version that has its approvals, released or not."""
    approved = _approved(agent)
    return approved[-1].digest if approved else serving_version(agent)


def revisions(agent: Agent) -> dict[str, str]:
    """For each change that can be approved, a short hash of all that the approval would rest on.

    That is the live version, the controls, and each change from live up to this one.
    """
    start = _hash(agent.live, agent.controls.model_dump_json())
    found = {change: _hash(start, change) for change in agent.emergencies}
    if agent.amendment:
        found[agent.amendment.id] = _hash(agent.amendment.id)
    so_far = start
    for proposal in agent.unreleased:
        so_far = _hash(so_far, proposal.id, proposal.digest)
        found[proposal.id] = so_far
    return found


def release_if_approved(agent: Agent, stamp: Stamp) -> Iterator[Event]:
    """Release the chain up to its last approved proposal, to everyone or first to a share of users."""
    approved = _approved(agent)
    if not approved or agent.frozen or agent.canary:
        return
    release = _release(agent, approved, stamp)
    if share := agent.policy.canary.share:
        # A salt that differs for each change keeps the same users from bearing every canary.
        grounds = release.model_dump(include={"change", "digest", "previous", "proposals"})
        yield CanaryStarted(**stamp, **grounds, share=share, salt=release.change)
    else:
        yield release


def lapse_emergencies(agent: Agent, stamp: Stamp) -> Iterator[Event]:
    if lapsed := [change for change, one in agent.emergencies.items() if one.parent != agent.live]:
        yield EmergenciesLapsed(**stamp, changes=lapsed)


def _approved(agent: Agent) -> tuple[Proposal, ...]:
    """The chain up to its last proposal that has its approvals."""
    count = 0
    for position, approved in enumerate(agent.approved, 1):
        if approved:
            count = position
    return agent.chain[:count]


def _hash(*parts: str) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:12]


def _release(agent: Agent, proposals: tuple[Proposal, ...], stamp: Stamp) -> VersionReleased:
    last = proposals[-1]
    return VersionReleased(
        **stamp, change=last.id, digest=last.digest, previous=agent.live, proposals=ids(proposals)
    )


def _end_canary(
    agent: Agent, canary: Canary, stamp: Stamp, reason: str, evidence: dict[str, JsonValue] | None = None
) -> CanaryEnded:
    return CanaryEnded(
        **stamp,
        change=canary.change,
        digest=canary.digest,
        promoted=False,
        reason=reason,
        evidence=evidence,
        voided=[change for change in ids(agent.unreleased) if change != canary.change],
    )
