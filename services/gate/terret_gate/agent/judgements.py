"""From a proposal's arrival to its verdict. An agent's queue is judged in order, one at a time."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from pydantic import JsonValue

from terret import harness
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
from terret_gate.agent.command import Command, Stamp
from terret_gate.agent.state import Agent, Inquiry, Proposal, Queued, id_of
from terret_gate.events import (
    Asked,
    BudgetSpent,
    Fault,
    FaultFound,
    JudgementEnded,
    JudgementStarted,
    PilotEnded,
    PilotRequested,
    RecheckRequested,
    RunsWrittenOff,
)
from terret_gate.judging import Verdict
from terret_gate.policy import MAX_RUNS

MAX_QUEUE = 1_000
RENEW = "A reviewer can renew with `terret renew`, or the held-out suite can be replaced."
NO_BUDGET = f"The gate is closed: its budget is spent. {RENEW}"
NO_ATTEMPTS = f"The gate is closed: its attempts are spent. {RENEW}"
TOO_SMALL = "The gate's budget is too small for one verdict. `terret plan` tells a reviewer what would do."
UNJUDGED = {
    "invalid": "It could not be judged: the runner or its scorer is broken. A reviewer can see how.",
    "unavailable": "It could not be judged: the runner or its provider stayed down.",
}
BROKE_ALONE = "Only this version broke it, so that took an attempt."


class Failure(NamedTuple):
    fault: Fault
    detail: str
    """It may tell where in the held-out suite the runner broke, so no author sees it."""
    candidates_own: bool = False


@dataclass(frozen=True)
class Submit(Command):
    proposal: ProposalReceived

    def decide(self, agent: Agent) -> Iterator[Event]:
        if len(agent.queue) >= MAX_QUEUE and not self.proposal.campaign:
            raise Throttled(f"{MAX_QUEUE:,} proposals already wait for the gate. Try again later.")
        yield self.proposal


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

    def take(self, agent: Agent) -> Iterator[Event]:
        yield answer(agent.queue[0], self.stamp, "dropped", self.reason)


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
        if not agent.affords_runs:
            yield answer(head, self.stamp, "dropped", NO_BUDGET)
        elif not known and not agent.open and isinstance(head, Proposal):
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
        needed = agent.still_asks(started)
        verdict, failure = (self.verdict, self.failure) if needed else (None, None)
        # Run again, a candidate that breaks the runner whenever it is about to fail would get a second try.
        forfeited = bool(self.failure and self.failure.candidates_own)
        refunded = bool(failure and not forfeited and self._refunds(agent, started, failure.fault))
        if not started.asked.is_current:
            refunded = not started.resumes
        yield JudgementEnded(
            **self.stamp,
            change=started.change,
            runs=self.runs,
            cost_usd=self.cost_usd,
            verdict=verdict,
            refunded=refunded,
            discarded=refunded or forfeited,
        )
        if failure:
            blame = f" {BROKE_ALONE}" * (forfeited and isinstance(agent.queue[0], Proposal))
            detail = failure.detail + blame
            yield FaultFound(**self.stamp, change=started.change, fault=failure.fault, detail=detail)
            yield answer(agent.queue[0], self.stamp, "dropped", UNJUDGED[failure.fault] + blame)
        elif verdict:
            recorded = evidence(started, verdict) | {"protection": " and ".join(self.protection)}
            yield answer(agent.queue[0], self.stamp, verdict.decision, verdict.why, recorded)
            if verdict.limit == "budget_usd":
                yield BudgetSpent(**self.stamp)
        elif needed and started.asked.terms.is_pilot:
            yield PilotEnded(**self.stamp, change=started.change, dropped=False, reason="It has run.")

    def _refunds(self, agent: Agent, started: JudgementStarted, fault: Fault) -> bool:
        """Evidence that an outage cut short is kept, and so is its attempt."""
        took_one = isinstance(agent.queue[0], Proposal) and started.asked.number == started.judgement
        return took_one and (fault == "invalid" or not self.runs)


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
