"""All that the gate's decisions about one agent depend on. Files and evidence stay in the log."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from terret.errors import Invalid, Refused
from terret.events import Actor
from terret.events.gate import Claim, Controls
from terret.policy import Policy
from terret_gate.events import Asked, JudgementStarted, PilotRequested, RecheckRequested, Terms
from terret_trials.surface.rules import Editable


@dataclass(frozen=True)
class Proposal:
    id: str
    authors: tuple[Actor, ...]
    parent: str
    digest: str
    claim: Claim
    summary: str
    answered: bool
    """False while a campaign waits to hear of it."""
    anchor: str = ""
    """Once it is accepted: the last version up to it that was accepted as better."""
    approvers: frozenset[str] = frozenset()


Queued = Proposal | RecheckRequested | PilotRequested


@dataclass(frozen=True)
class Amendment:
    """A change of the controls that waits for approval."""

    id: str
    author: Actor
    controls: Controls
    approvers: frozenset[str] = frozenset()


class Emergency(NamedTuple):
    author: Actor
    parent: str
    digest: str
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class Release:
    digest: str
    anchor: str
    changes: tuple[str, ...] = ()
    before: "Release | None" = None
    steps: tuple[str, ...] = ()
    """The versions of its proposals."""

    def history(self) -> list["Release"]:
        """This release and those that it stands on, newest first."""
        releases = [self]
        while before := releases[-1].before:
            releases.append(before)
        return releases


class Canary(NamedTuple):
    proposals: tuple[Proposal, ...]
    policy: Policy

    @property
    def change(self) -> str:
        return self.proposals[-1].id

    @property
    def digest(self) -> str:
        return self.proposals[-1].digest


class Inquiry(NamedTuple):
    """A question, and what it has used so far."""

    asked: Asked
    since: datetime
    judgement: int = 0
    """Its latest."""
    cost_usd: float = 0.0
    concluded_runs: int = 0
    """The runs behind its latest verdict."""
    rejected: bool = False
    closed: bool = False
    """The same terms make a new question. Its runs of the baseline can still be reused."""
    refunded: bool = False
    """An outage gave its attempt back. It can resume, and take that again, until another question does."""


NOTHING = Release("", "")


@dataclass(frozen=True)
class Agent:
    controls: Controls = field(
        default_factory=lambda: Controls(approvals=1, policy={}, editable=[], suite="", runner="")
    )
    policy: Policy = field(default_factory=Policy)
    amendment: Amendment | None = None
    declined: Amendment | None = None

    # A proposal moves from the queue to the chain, perhaps to a canary, and into a release.
    queue: tuple[Queued, ...] = ()
    chain: tuple[Proposal, ...] = ()
    canary: Canary | None = None
    release: Release = NOTHING
    releases: Mapping[str, Release] = field(default_factory=dict)
    """Every version that has been live."""
    emergencies: Mapping[str, Emergency] = field(default_factory=dict)
    turned_down: frozenset[str] = frozenset()
    """The versions that were declined, rolled back or voided."""
    frozen: bool = False

    judging: JudgementStarted | None = None
    judgements: int = 0
    inquiries: Mapping[str, Inquiry] = field(default_factory=dict)
    """By the key of their terms: those whose evidence still counts."""
    attempts: int = 0
    took_attempt: bool = False
    """Whether the judgement under way took one of them."""
    share: float = 1.0
    """The part of the next attempt's alpha that is unused."""
    since: int = 0
    """How many judgements there had been when the attempts last started again."""
    spent_usd: float = 0.0
    out_of_budget: bool = False

    @property
    def registered(self) -> bool:
        return self.release is not NOTHING

    @property
    def surface(self) -> list[Editable]:
        return [Editable.model_validate(rule) for rule in self.controls.editable]

    @property
    def live(self) -> str:
        return self.release.digest

    @property
    def unreleased(self) -> tuple[Proposal, ...]:
        """The accepted proposals that lead from live to best."""
        return (*self.canary.proposals, *self.chain) if self.canary else self.chain

    @property
    def best(self) -> str:
        return self._tip.digest

    @property
    def anchor(self) -> str:
        return self._tip.anchor

    @property
    def left_usd(self) -> float:
        return max(0.0, self.policy.budget_usd - self.spent_usd)

    @property
    def affords_runs(self) -> bool:
        return not self.out_of_budget and (self.left_usd > 0 or not self.spent_usd)

    @property
    def open(self) -> bool:
        """The last attempt does not close the gate until it has failed."""
        return self.judging is not None or (self.affords_runs and self.attempts < self.policy.attempts)

    @property
    def approved(self) -> list[bool]:
        """For each proposal of the chain, whether it has the approvals that its release needs.

        Whatever the policy, it takes a person to release what was turned down, or anything built on that.
        """
        needed = self.policy.approvals
        approved = []
        for proposal in self.chain:
            if proposal.digest in self.turned_down:
                needed = max(needed, 1)
            approved.append(len(proposal.approvers) >= needed)
        return approved

    @property
    def awaiting(self) -> list[str]:
        """The changes that wait for a reviewer."""
        proposals = [
            proposal.id for proposal, approved in zip(self.chain, self.approved, strict=True) if not approved
        ]
        return [*proposals, *([self.amendment.id] if self.amendment else []), *self.emergencies]

    def find_earlier(self, start: str | None) -> Release:
        """The version once live whose digest starts so, or else the one before live."""
        before = [release for release in self.release.history() if release.digest != self.live]
        if start is None:
            if not before:
                raise Refused("No version was live before this one.")
            return before[0]
        found = [digest for digest in self.releases if digest.startswith(start)]
        if len(found) != 1:
            raise Invalid(f"{start} names {'more than one' if found else 'no'} version that has been live.")
        if found == [self.live]:
            raise Refused(f"{start} is the live version.")
        return next((release for release in before if release.digest == found[0]), self.releases[found[0]])

    def terms(self, candidate: str, claim: Claim, against: str | None = None) -> Terms:
        baseline = against or self.best
        return Terms(
            candidate=candidate,
            baseline=baseline,
            anchor=baseline if against or claim == "better" else self.anchor,
            claim=claim,
            suite=self.controls.suite,
            runner=self.controls.runner,
            policy=self.policy,
        )

    def next_terms(self) -> Terms | None:
        """The question at the head of the queue, unless that is a proposal that must first be rebased."""
        match self.queue:
            case [RecheckRequested() as recheck, *_]:
                # It takes no attempt, so all of alpha is its own.
                alone = {"policy": self.policy.model_copy(update={"attempts": 1})}
                return self.terms(recheck.digest, recheck.claim, recheck.against).model_copy(update=alone)
            case [PilotRequested(), *_]:
                return self.terms(self.best, "better")
            case [Proposal() as proposal, *_] if proposal.parent == self.best:
                return self.terms(proposal.digest, proposal.claim)
        return None

    def resumable(self, terms: Terms) -> Inquiry | None:
        """The earlier question whose evidence a question on these terms goes on from, if there is one."""
        inquiry = self.inquiries.get(terms.key)
        return inquiry if inquiry and inquiry.asked.is_current and not inquiry.closed else None

    def is_judging(self, judgement: int) -> bool:
        return self.judging is not None and self.judging.judgement == judgement

    def still_asks(self, started: JudgementStarted) -> bool:
        """Whether a judgement that is under way is still the one that is needed."""
        return (
            started.asked.is_current
            and self.next_terms() == started.asked.terms
            and id_of(self.queue[0]) == started.change
            and self.controls.editable == started.editable
        )

    @property
    def _tip(self) -> Proposal | Release:
        return self.unreleased[-1] if self.unreleased else self.release


def id_of(queued: Queued) -> str:
    return queued.id if isinstance(queued, Proposal) else queued.change


def ids(proposals: tuple[Proposal, ...]) -> list[str]:
    return [proposal.id for proposal in proposals]
