"""From a proposal's arrival to its verdict. An agent's queue is judged in order, one at a time."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from pydantic import JsonValue

from terret import harness
from terret.api.gate.changes import Fault
from terret.errors import Throttled
from terret.events import Actor, Event
from terret.events.gate import (
    Claim,
    Decision,
    ProposalJudged,
    ProposalRebased,
    ProposalReceived,
    VersionRechecked,
)
from terret.policy import MAX_RUNS
from terret_gate.agent.command import Command, Stamp
from terret_gate.agent.state import Agent, Inquiry, Proposal, Queued, id_of
from terret_gate.events import (
    Asked,
    AttemptForfeited,
    BudgetSpent,
    FaultFound,
    JudgementEnded,
    JudgementStarted,
    PilotEnded,
    PilotRequested,
    RecheckRequested,
    RunsWrittenOff,
)
from terret_gate.statistics import Verdict

MAX_QUEUE = 1_000
RENEW = "A reviewer can renew with `terret renew`, or the held-out suite can be replaced."
NO_BUDGET = f"The gate is closed: its budget is spent. {RENEW}"
NO_ATTEMPTS = f"The gate is closed: its attempts are spent. {RENEW}"
TOO_SMALL = "The gate's budget is too small for one verdict. `terret plan` tells a reviewer what would do."
UNJUDGED = {
    "invalid": "It could not be judged: the runner, its scorer or the baseline fails. A reviewer sees how.",
    "unavailable": "It could not be judged: the runner or its provider stayed down.",
}
NOT_RECORDED = "Its files and its words were not recorded."
BROKE_ALONE = "Only this version broke it, so that took an attempt."


class Failure(NamedTuple):
    """Why a judgement ended with no verdict."""

    fault: Fault
    detail: str
    """It may tell where in the held-out suite the runner broke, so no author sees it."""
    support: float = 1.0
    """The evidence for the candidate by then. Under 1 it was losing."""
    candidates_own: bool = False
    would_recur: bool = False
    """Its stored runs would end it in the same way if they were replayed."""


def closed_reason(agent: Agent) -> str | None:
    """Why a proposal that arrives now can take no attempt. One that is being used may yet be an accept."""
    if not agent.affords_runs:
        return NO_BUDGET
    in_use = int(agent.judging is not None and agent.took_attempt)
    return NO_ATTEMPTS if agent.attempts - in_use >= agent.policy.attempts else None


@dataclass(frozen=True)
class Submit(Command):
    proposal: ProposalReceived

    def decide(self, agent: Agent) -> Iterator[Event]:
        if len(agent.queue) >= MAX_QUEUE and not self.proposal.campaign:
            raise Throttled(f"{MAX_QUEUE:,} proposals already wait for the gate. Try again later.")
        yield self.proposal


@dataclass(frozen=True)
class TurnAway(Command):
    """Drops a proposal on arrival. It is recorded as a copy of best, with none of its author's text."""

    proposal: ProposalReceived
    best: dict[str, str]
    reason: str
    forfeits: bool
    """Whether it costs an attempt."""

    def decide(self, agent: Agent) -> Iterator[Event]:
        change = self.proposal.proposal
        versions = {"parent": agent.best, "digest": agent.best}
        words = {"summary": NOT_RECORDED, "ref": None, "commit": None}
        yield self.proposal.model_copy(update={**versions, **words, "files": self.best})
        yield ProposalJudged(
            **self.stamp,
            proposal=change,
            parent=agent.best,
            digest=agent.best,
            decision="dropped",
            reason=self.reason,
        )
        if self.forfeits:
            yield AttemptForfeited(**self.stamp, change=change)


@dataclass(frozen=True)
class Recheck(Command):
    change: str
    actor: Actor
    against: str | None
    claim: Claim

    def decide(self, agent: Agent) -> Iterator[Event]:
        yield RecheckRequested(
            **self.stamp,
            change=self.change,
            actor=self.actor,
            digest=agent.live,
            against=agent.find_earlier(self.against).digest,
            claim=self.claim,
        )


@dataclass(frozen=True)
class Pilot(Command):
    change: str
    actor: Actor

    def decide(self, agent: Agent) -> Iterator[Event]:
        yield PilotRequested(**self.stamp, change=self.change, actor=self.actor)


@dataclass(frozen=True)
class Step(Command):
    """The next step for the head of the queue, worked out from `seen`. It lapses if that is out of date."""

    seen: Agent

    def decide(self, agent: Agent) -> Iterator[Event]:
        now, seen = (
            (one.queue[:1], one.best, one.anchor, one.controls, one.attempts, one.left_usd, one.judgements)
            for one in (agent, self.seen)
        )
        if now == seen:
            yield from self.take(agent)

    @abstractmethod
    def take(self, agent: Agent) -> Iterator[Event]: ...


@dataclass(frozen=True)
class Rebase(Step):
    files: dict[str, str]

    def take(self, agent: Agent) -> Iterator[Event]:
        yield ProposalRebased(
            **self.stamp,
            proposal=id_of(agent.queue[0]),
            parent=agent.best,
            digest=harness.digest(self.files),
            files=self.files,
        )


@dataclass(frozen=True)
class Drop(Step):
    reason: str
    forfeits: bool = False
    """Whether it costs an attempt."""

    def take(self, agent: Agent) -> Iterator[Event]:
        yield answer(agent.queue[0], self.stamp, "dropped", self.reason)
        if self.forfeits:
            yield AttemptForfeited(**self.stamp, change=id_of(agent.queue[0]))


@dataclass(frozen=True)
class Start(Step):
    asked: Asked
    """The question, should it be a new one."""
    shortfall: str | None
    """Why even the whole budget is too small for a verdict on a new question, if it is."""
    enough_left: bool

    def take(self, agent: Agent) -> Iterator[Event]:
        head, terms = agent.queue[0], self.asked.terms
        known = None if isinstance(head, RecheckRequested) else agent.resumable(terms)
        takes_attempt = isinstance(head, Proposal) and (known is None or known.refunded)
        if not agent.affords_runs:
            yield answer(head, self.stamp, "dropped", NO_BUDGET)
        elif takes_attempt and not agent.open:
            yield answer(head, self.stamp, "dropped", NO_ATTEMPTS)
        elif not known and self.shortfall:
            yield FaultFound(**self.stamp, change=id_of(head), fault="invalid", detail=self.shortfall)
            yield answer(head, self.stamp, "dropped", TOO_SMALL)
        elif not known and not self.enough_left:
            yield BudgetSpent(**self.stamp)
            yield answer(head, self.stamp, "dropped", NO_BUDGET)
        else:
            inquiry = known or Inquiry(self.asked, self.at)
            yield JudgementStarted(
                **self.stamp,
                change=id_of(head),
                judgement=agent.judgements + 1,
                asked=inquiry.asked.model_copy(update={"terms": terms}),
                editable=agent.controls.editable,
                max_runs=min(inquiry.concluded_runs + agent.policy.max_runs, MAX_RUNS),
                max_usd=inquiry.cost_usd + agent.left_usd,
            )


@dataclass(frozen=True)
class WriteOff(Command):
    """The judgement under way goes on with that much less to spend."""

    judgement: int
    cost_usd: float

    def decide(self, agent: Agent) -> Iterator[Event]:
        if agent.judging and agent.is_judging(self.judgement) and self.cost_usd > 0:
            yield RunsWrittenOff(**self.stamp, change=agent.judging.change, cost_usd=self.cost_usd)


@dataclass(frozen=True)
class End(Command):
    """The judgement under way has stopped: with a verdict, on a fault, or because it is no longer needed."""

    judgement: int
    runs: int
    cost_usd: float
    verdict: Verdict | None = None
    failure: Failure | None = None
    protection: Sequence[str] = ()
    """What confined its runs."""

    def decide(self, agent: Agent) -> Iterator[Event]:
        started = agent.judging
        if started is None or started.judgement != self.judgement:
            return
        ended = JudgementEnded(
            **self.stamp, change=started.change, runs=self.runs, cost_usd=self.cost_usd, verdict=None
        )
        if not agent.still_asks(started):
            yield self._overtaken(agent, started, ended)
        elif self.failure:
            yield from self._fail(agent, started, ended, self.failure)
        elif self.verdict:
            yield ended.model_copy(update={"verdict": self.verdict})
            recorded = evidence(started, self.verdict) | {"protection": " and ".join(self.protection)}
            yield answer(agent.queue[0], self.stamp, self.verdict.decision, self.verdict.why, recorded)
            if self.verdict.limit == "budget_usd":
                yield BudgetSpent(**self.stamp)
        else:
            yield ended
            if started.asked.terms.is_pilot:
                yield PilotEnded(**self.stamp, change=started.change, dropped=False, reason="It has run.")

    def _overtaken(self, agent: Agent, started: JudgementStarted, ended: JudgementEnded) -> Event:
        """A judgement that an upgrade cut short starts afresh, and so has its attempt back."""
        if not started.asked.is_current:
            return ended.model_copy(update={"refunded": agent.took_attempt, "discarded": True})
        return ended.model_copy(update={"discarded": bool(self.failure and self.failure.candidates_own)})

    def _fail(
        self, agent: Agent, started: JudgementStarted, ended: JudgementEnded, failure: Failure
    ) -> Iterator[Event]:
        head = agent.queue[0]
        blame = ""
        if failure.candidates_own:
            # Run again, a candidate that breaks the runner when it is about to fail would get a second try.
            yield ended.model_copy(update={"discarded": True})
            blame = f" {BROKE_ALONE}" if isinstance(head, Proposal) else ""
        else:
            yield ended.model_copy(update=self._refund(agent, started, failure))
        yield FaultFound(
            **self.stamp, change=started.change, fault=failure.fault, detail=failure.detail + blame
        )
        yield answer(head, self.stamp, "dropped", UNJUDGED[failure.fault] + blame)

    def _refund(self, agent: Agent, started: JudgementStarted, failure: Failure) -> dict[str, object]:
        """Give the attempt back, with as much of its alpha as the evidence so far has left unused.

        A useless candidate with support s is still accepted with a chance of at most s times alpha. Whoever
        takes the attempt next gets just that, so a fault is no second try for a candidate that was losing.
        """
        can_resume = failure.fault == "unavailable" and self.runs > 0
        return {
            "refunded": agent.took_attempt,
            "share_left": started.asked.share * min(1.0, failure.support),
            "discarded": failure.would_recur or (agent.took_attempt and not can_resume),
        }


def answer(
    queued: Queued,
    stamp: Stamp,
    decision: Decision,
    reason: str,
    evidence: dict[str, JsonValue] | None = None,
) -> Event:
    if isinstance(queued, Proposal):
        return ProposalJudged(
            **stamp,
            proposal=queued.id,
            parent=queued.parent,
            digest=queued.digest,
            decision=decision,
            reason=reason,
            evidence=evidence,
        )
    if isinstance(queued, PilotRequested):
        return PilotEnded(**stamp, change=queued.change, dropped=True, reason=reason)
    return VersionRechecked(
        **stamp,
        change=queued.change,
        actor=queued.actor,
        digest=queued.digest,
        against=queued.against,
        decision=decision,
        reason=reason,
        evidence=evidence,
    )


def evidence(started: JudgementStarted, verdict: Verdict) -> dict[str, JsonValue]:
    """The verdict as it is recorded: with what it was measured on, and without its course run by run."""
    terms = started.asked.terms
    policy = msgspec.json.encode(terms.policy.model_dump(mode="json"), order="sorted")
    return {
        **verdict.model_dump(mode="json", exclude={"path": True, "slices": {"__all__": {"path"}}}),
        "attempt": started.asked.attempt,
        "pooled": started.resumes,
        "suite": terms.suite,
        "runner": terms.runner,
        "policy": hashlib.sha256(policy).hexdigest(),
    }
