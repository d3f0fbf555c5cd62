"""What is fixed about a question when it is first asked, so that it can be resumed and recomputed."""

from datetime import datetime, timedelta

from terret_gate.agent.state import Agent
from terret_gate.events import Asked, Terms
from terret_gate.statistics.question import METHOD
from terret_trials.runs import RUN_RULES

MOST_REUSED, MOST_GUIDES = 100, 5
YOUNG = timedelta(days=1)
"""Older runs of a provider that has since got worse would go on rejecting good candidates."""


def ask(agent: Agent, terms: Terms, seed: int, at: datetime, fresh: bool = False) -> Asked:
    """A question that is `fresh` reads no stored run and takes no attempt."""
    reuses, guides = [], []
    for inquiry in [] if fresh else agent.inquiries.values():
        other = inquiry.asked.terms
        if inquiry.asked.is_current and (other.suite, other.runner) == (terms.suite, terms.runner):
            if terms.baseline in (other.baseline, other.candidate):
                reuses.append(inquiry)
            if other.baseline != terms.baseline:
                guides.append(inquiry)
    return Asked(
        terms=terms,
        number=agent.judgements + 1,
        attempt=1 if fresh else min(agent.attempts + 1, terms.policy.attempts),
        share=1 if fresh else agent.share,
        seed=seed,
        reuses=[one.judgement for one in reuses[-MOST_REUSED:]],
        recent=[one.judgement for one in reuses[-MOST_REUSED:] if at - one.since < YOUNG],
        guides=[one.judgement for one in guides[-MOST_GUIDES:]],
        method=METHOD,
        rules=RUN_RULES,
    )
