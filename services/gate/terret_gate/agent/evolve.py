"""How each event changes an agent."""

from collections.abc import Collection
from dataclasses import replace

from terret.events import Event
from terret.events import gate as told
from terret.policy import Policy
from terret_gate.agent.state import Agent, Amendment, Canary, Emergency, Inquiry, Proposal, Release, id_of
from terret_gate.events import (
    AttemptForfeited,
    BudgetSpent,
    EmergenciesLapsed,
    JudgementEnded,
    JudgementStarted,
    PilotEnded,
    PilotRequested,
    RecheckRequested,
    RunsWrittenOff,
)


def evolve(agent: Agent, event: Event) -> Agent:
    for part in (_controls, _proposals, _judgements, _turn_down, _reviews, _releases):
        agent = part(agent, event)
    return agent


def _controls(agent: Agent, event: Event) -> Agent:
    match event:
        case told.AgentRegistered(controls=controls):
            return replace(agent, controls=controls, policy=Policy.model_validate(controls.policy))
        case told.ControlsProposed():
            return replace(
                agent, amendment=Amendment(event.change, event.actor, event.controls), declined=None
            )
        case told.ControlsWithdrawn():
            return replace(agent, amendment=None)
        case told.ControlsChanged(controls=controls):
            policy = Policy.model_validate(controls.policy)
            still_out = agent.out_of_budget and policy.budget_usd <= agent.policy.budget_usd
            agent = replace(agent, controls=controls, policy=policy, amendment=None, out_of_budget=still_out)
            return _requeue(agent, event.stale)
        case told.AllowanceRenewed():
            # Whatever led to a rejection may have been mended since, so none is replayed.
            inquiries = {
                key: inquiry._replace(closed=inquiry.closed or inquiry.rejected)
                for key, inquiry in agent.inquiries.items()
            }
            return replace(_restart_attempts(agent), inquiries=inquiries, spent_usd=0.0, out_of_budget=False)
        case AttemptForfeited():
            return replace(agent, attempts=agent.attempts + 1, share=1.0)
        case BudgetSpent():
            return replace(agent, out_of_budget=True)
    return agent


def _proposals(agent: Agent, event: Event) -> Agent:
    match event:
        case told.ProposalReceived():
            proposal = Proposal(
                event.proposal,
                tuple(event.authors),
                event.parent,
                event.digest,
                event.claim,
                event.summary,
                answered=event.campaign is None,
            )
            return replace(agent, queue=(*agent.queue, proposal))
        case told.ProposalRebased():
            rebased = replace(_queued(agent, event.proposal), parent=event.parent, digest=event.digest)
            return replace(agent, queue=(rebased, *agent.queue[1:]))
        case told.ProposalJudged(decision="accepted"):
            proposal = _queued(agent, event.proposal)
            anchor = proposal.digest if proposal.claim == "better" else agent.anchor
            chain = (*agent.chain, replace(proposal, anchor=anchor, answered=True))
            return replace(_restart_attempts(_dequeue(agent, event.proposal)), chain=chain)
        case told.ProposalJudged():
            return _dequeue(agent, event.proposal)
        case RecheckRequested() | PilotRequested():
            return replace(agent, queue=(*agent.queue, event))
        case PilotEnded():
            return _dequeue(agent, event.change)
        case told.VersionRechecked():
            # A recheck says that the model or the tools have changed, so earlier runs are out of date.
            return replace(_dequeue(agent, event.change), inquiries={} if event.evidence else agent.inquiries)
    return agent


def _judgements(agent: Agent, event: Event) -> Agent:
    match event:
        case JudgementStarted():
            return _start(agent, event)
        case RunsWrittenOff() if agent.judging:
            judging = event.taken_from(agent.judging)
            return replace(agent, judging=judging, spent_usd=agent.spent_usd + event.cost_usd)
        case JudgementEnded() if agent.judging:
            return _account(agent, agent.judging, event)
    return agent


def _start(agent: Agent, started: JudgementStarted) -> Agent:
    agent = replace(agent, judging=started, judgements=started.judgement, took_attempt=False)
    if isinstance(agent.queue[0], RecheckRequested):
        return agent
    terms = started.asked.terms
    inquiry = agent.inquiries[terms.key] if started.resumes else Inquiry(started.asked, started.at)
    if not terms.is_pilot and (inquiry.refunded or not started.resumes):
        agent = _take_attempt(agent)
    inquiry = inquiry._replace(judgement=started.judgement, refunded=False)
    return replace(agent, inquiries={**agent.inquiries, terms.key: inquiry})


def _take_attempt(agent: Agent) -> Agent:
    """The alpha that a refunded question left unused goes to this one, so that one cannot go on as well."""
    inquiries = {key: inquiry for key, inquiry in agent.inquiries.items() if not inquiry.refunded}
    return replace(agent, inquiries=inquiries, attempts=agent.attempts + 1, took_attempt=True, share=1.0)


def _restart_attempts(agent: Agent) -> Agent:
    return replace(agent, attempts=0, share=1.0, took_attempt=False, since=agent.judgements)


def _account(agent: Agent, started: JudgementStarted, ended: JudgementEnded) -> Agent:
    key = started.asked.terms.key
    inquiry = agent.inquiries.get(key)
    agent = replace(agent, judging=None)
    if inquiry is None or inquiry.judgement != started.judgement:  # a recheck
        return replace(agent, spent_usd=agent.spent_usd + ended.cost_usd)
    if ended.refunded:
        agent = replace(agent, attempts=max(0, agent.attempts - 1), share=ended.share_left)
    cost_usd = max(inquiry.cost_usd, ended.cost_usd)
    inquiries = dict(agent.inquiries)
    inquiries[key] = _concluded(inquiry, ended)._replace(cost_usd=cost_usd, refunded=ended.refunded)
    if ended.discarded:
        del inquiries[key]
    return replace(agent, inquiries=inquiries, spent_usd=agent.spent_usd + cost_usd - inquiry.cost_usd)


def _concluded(inquiry: Inquiry, ended: JudgementEnded) -> Inquiry:
    """A rejection that rests on the candidate's failures is not replayed, since their cause may pass."""
    verdict = ended.verdict
    if verdict is None:
        return inquiry
    rejected = verdict.decision == "rejected"
    had_failures = verdict.candidate is not None and verdict.candidate.failed > 0
    return inquiry._replace(concluded_runs=ended.runs, rejected=rejected, closed=rejected and had_failures)


def _turn_down(agent: Agent, event: Event) -> Agent:
    """Remember the versions that an event turns down, while their changes are still in the state."""
    match event:
        case told.ChangeDeclined():
            versions = _versions_of(agent, {event.change, *event.voided})
            if event.unjudged:
                versions.add(event.unjudged)
        case told.CanaryEnded(promoted=False):
            versions = _versions_of(agent, {event.change, *event.voided})
        case told.VersionRolledBack():
            versions = _versions_of(agent, set(event.voided))
            undone = set(event.undone)
            for release in agent.release.history():
                if undone.intersection(release.changes):
                    versions.update([release.digest, *release.steps])
        case _:
            return agent
    return replace(agent, turned_down=agent.turned_down | versions)


def _versions_of(agent: Agent, changes: Collection[str]) -> set[str]:
    proposed = {proposal.digest for proposal in agent.unreleased if proposal.id in changes}
    return proposed | {request.digest for change, request in agent.emergencies.items() if change in changes}


def _reviews(agent: Agent, event: Event) -> Agent:
    amendment = agent.amendment
    match event:
        case told.ChangeApproved() if amendment and event.change == amendment.id:
            approvers = amendment.approvers | {event.actor.name}
            return replace(agent, amendment=replace(amendment, approvers=approvers))
        case told.ChangeApproved():
            chain = (
                replace(one, approvers=one.approvers | {event.actor.name}) if one.id == event.change else one
                for one in agent.chain
            )
            return replace(agent, chain=tuple(chain))
        case told.ChangeDeclined() if amendment and event.change == amendment.id:
            return replace(agent, amendment=None, declined=amendment)
        case told.ChangeDeclined():
            return _without_emergencies(_unchain(agent, {event.change, *event.voided}), [event.change])
        case EmergenciesLapsed():
            return _without_emergencies(agent, event.changes)
        case told.EmergencyRequested():
            emergency = Emergency(event.actor, event.parent, event.digest, event.reason)
            return replace(agent, emergencies={**agent.emergencies, event.change: emergency})
        case told.FreezeSet():
            return replace(agent, frozen=event.frozen)
    return agent


def _releases(agent: Agent, event: Event) -> Agent:
    match event:
        case told.AgentRegistered():
            return _serve(agent, Release(event.digest, event.digest))
        case told.CanaryStarted():
            count = len(event.proposals)
            return replace(agent, canary=Canary(agent.chain[:count], agent.policy), chain=agent.chain[count:])
        case told.CanaryEnded():
            agent = replace(agent, canary=None, chain=agent.unreleased)
            return agent if event.promoted else _unchain(agent, {event.change, *event.voided})
        case told.VersionReleased(emergency=True):
            release = Release(event.digest, event.digest, (event.change,), agent.release)
            return _serve(_without_emergencies(_requeue(agent, event.stale), [event.change]), release)
        case told.VersionReleased():
            anchor = agent.chain[len(event.proposals) - 1].anchor
            steps = tuple(proposal.digest for proposal in agent.chain[: len(event.proposals)])
            release = Release(event.digest, anchor, tuple(event.proposals), agent.release, steps)
            return _serve(_unchain(agent, event.proposals), release)
        case told.VersionRolledBack():
            return _serve(_unchain(agent, event.voided), agent.find_earlier(event.digest))
    return agent


def _serve(agent: Agent, release: Release) -> Agent:
    return replace(agent, release=release, releases={**agent.releases, release.digest: release})


def _without_emergencies(agent: Agent, changes: Collection[str]) -> Agent:
    others = {change: one for change, one in agent.emergencies.items() if change not in changes}
    return replace(agent, emergencies=others)


def _queued(agent: Agent, change: str) -> Proposal:
    return next(one for one in agent.queue if isinstance(one, Proposal) and one.id == change)


def _dequeue(agent: Agent, change: str) -> Agent:
    return replace(agent, queue=tuple(one for one in agent.queue if id_of(one) != change))


def _unchain(agent: Agent, changes: Collection[str]) -> Agent:
    gone = set(changes)
    return replace(agent, chain=tuple(one for one in agent.chain if one.id not in gone))


def _requeue(agent: Agent, stale: Collection[str]) -> Agent:
    again = (replace(one, approvers=frozenset()) for one in agent.chain if one.id in stale)
    return replace(_unchain(agent, stale), queue=(*again, *agent.queue))
