"""Which question the gate asks next, and which earlier evidence that may use.

A question is whether one candidate meets its claim against one baseline, under one set of controls.
A judgement is one try at answering it. Asked again on the same terms, a question goes on from its evidence.
"""

from datetime import datetime, timedelta

from terret.events.gate import Claim, Controls
from terret_gate.domain.events import JudgementStarted, QuestionRecord, QuestionTerms
from terret_gate.domain.state import Agent, Pilot, Proposal, QuestionState, Recheck
from terret_gate.statistics.question import METHOD
from terret_trials.runs import RUN_RULES

MOST_REUSED = 100
MOST_GUIDES = 5
RECENT = timedelta(days=1)
"""Older runs of a provider that has since got worse would go on rejecting good candidates."""


def terms_against_best(agent: Agent, candidate: str, claim: Claim) -> QuestionTerms:
    """The terms on which a candidate would be judged now."""
    return QuestionTerms(
        candidate=candidate,
        baseline=agent.best,
        anchor=agent.best if claim == "better" else agent.anchor,
        claim=claim,
        suite=agent.controls.suite,
        runner=agent.controls.runner,
        policy=agent.policy.model_dump(mode="json"),
    )


def next_terms(agent: Agent) -> QuestionTerms | None:
    """The terms for the head of the queue, unless that is a proposal that must first be rebased."""
    match agent.queue:
        case [Recheck() as recheck, *_]:
            return _terms_of_recheck(agent, recheck)
        case [Pilot(), *_]:
            return terms_against_best(agent, agent.best, "better")
        case [Proposal(controls=Controls() as controls) as proposal, *_]:
            return _terms_with_code(agent, proposal, controls.runner)
        case [Proposal() as proposal, *_] if proposal.parent == agent.best:
            return terms_against_best(agent, proposal.digest, proposal.claim)
    return None


def new_question(
    agent: Agent, terms: QuestionTerms, seed: int, at: datetime, fresh: bool = False
) -> QuestionRecord:
    """Fix all that a verdict depends on. A `fresh` question reads no stored run and takes no attempt."""
    comparable = [] if fresh else _with_comparable_runs(agent, terms)
    reused = []
    guides = []
    for question in comparable:
        earlier = question.record.terms
        if terms.baseline in (earlier.baseline, earlier.candidate) and not question.outdated:
            reused.append(question)
        if terms.baseline != earlier.baseline:
            guides.append(question)
    reused = reused[-MOST_REUSED:]
    number = agent.judgements + 1
    return QuestionRecord(
        terms=terms,
        number=number,
        attempt=1 if fresh else min(agent.attempts + 1, agent.policy.attempts),
        share=1 if fresh else agent.alpha_share,
        seed=seed,
        reuses=[question.judgement for question in reused],
        recent=[question.judgement for question in reused if at - question.first_asked < RECENT],
        guides=[question.judgement for question in guides[-MOST_GUIDES:]],
        method=METHOD,
        rules=RUN_RULES,
        recordings=_recordings_to_continue(agent, reused, seed, at) or number,
    )


def resumable_question(agent: Agent, terms: QuestionTerms) -> QuestionState | None:
    """The earlier question whose evidence a judgement on these terms goes on from, if there is one."""
    question = agent.questions.get(terms.key)
    if question and question.record.is_current and not question.closed:
        return question
    return None


def is_still_needed(agent: Agent, started: JudgementStarted) -> bool:
    """Whether a judgement that is under way is still the one that the head of the queue calls for."""
    terms = next_terms(agent)
    return (
        terms is not None
        and started.asked.is_current
        and terms.key == started.asked.terms.key
        and terms.read_policy() == started.asked.terms.read_policy()
        and agent.queue[0].id == started.change
        and agent.controls.editable == started.editable
    )


def _recordings_to_continue(agent: Agent, reused: list[QuestionState], seed: int, at: datetime) -> int | None:
    """The last judgement's list of recordings, if that is young and the judgement had a verdict.

    One without a verdict may have recorded an outage. The seed changes with the baseline and with alpha.
    """
    latest = next((question for question in reused if question.judgement == agent.judgements), None)
    if latest is None or not latest.concluded_runs or latest.record.seed != seed:
        return None
    first = latest.record.recordings
    is_young = any(
        question.record.number == first and at - question.first_asked < RECENT for question in reused
    )
    return first if is_young else None


def _terms_of_recheck(agent: Agent, recheck: Recheck) -> QuestionTerms:
    terms = terms_against_best(agent, recheck.digest, recheck.claim)
    policy = terms.policy | {"attempts": 1}  # it takes no attempt, so all of alpha is its own
    return terms.model_copy(update={"baseline": recheck.against, "anchor": recheck.against, "policy": policy})


def _terms_with_code(agent: Agent, proposal: Proposal, runner: str) -> QuestionTerms:
    terms = terms_against_best(agent, proposal.digest, proposal.claim)
    anchor = agent.live if proposal.claim == "better" else agent.live_release.anchor
    return terms.model_copy(update={"baseline": agent.live, "anchor": anchor, "candidate_runner": runner})


def _with_comparable_runs(agent: Agent, terms: QuestionTerms) -> list[QuestionState]:
    return [
        question
        for question in agent.questions.values()
        if question.record.is_current
        and question.record.terms.suite == terms.suite
        and question.record.terms.runner == terms.runner
    ]
