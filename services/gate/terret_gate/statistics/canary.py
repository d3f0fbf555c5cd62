"""The test for a canary: bets on users' outcomes in production, and on how many users give one."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import dropwhile
from math import exp, log, log1p
from typing import NamedTuple

from terret.api.gate.verdicts import CanaryDecision, CanaryVerdict
from terret.errors import Invalid
from terret.policy import CanaryPolicy, Policy
from terret_gate.statistics.bets import MAX_LOSS, Comparison
from terret_gate.statistics.wording import change

OUTAGE_ZEROS = 10
"""After this many zeros in a row, from either version, further zeros are taken for an outage."""
MEAN_SQUARES = {1.6: 0.15, 0.8: 0.4, 0.4: 0.3, 0.2: 0.15}
"""Guesses at the mean squared score, with their weights. Each gives a stake; the first is a cautious one."""
REPORTING_RATIOS = (0.9, 0.7, 0.4, 0.1)
"""Guesses at how often the new version's users give an outcome, relative to the others."""
MISMATCH_SHARE = 0.1
"""The risk of a false sample-ratio mismatch, as a share of alpha."""


class Arrival(NamedTuple):
    """One user's first outcome with one version."""

    is_canary: bool
    score: float
    at_s: float
    """When it reached the gate, in seconds from the canary's start."""


def judge_canary(arrivals: Sequence[Arrival], policy: Policy, age_s: float) -> CanaryVerdict:
    """Weigh the outcomes so far, in order of arrival, of a canary that has run for `age_s`.

    However often this is called, a version that loses the margin is promoted with a chance of at most alpha,
    whether it loses it in scores or in users who leave without giving one.
    """
    if not all(0 <= arrival.score <= 1 for arrival in arrivals):
        raise Invalid("A user's score must be a number from 0 to 1.")
    counted = _without_outages(arrivals)
    canary = [arrival.score for arrival in counted if arrival.is_canary]
    live = [arrival.score for arrival in counted if not arrival.is_canary]
    comparison = _compare_scores(canary, live, policy)

    terms = policy.canary
    loss = f"A loss of {100 * terms.margin:g} points"
    expected = round(len(live) * terms.share / (1 - terms.share))
    turnout = f"{len(canary):,} of its users gave an outcome, where its share would give {expected:,}"
    measured = turnout
    if comparison.pairs:
        measured = f"over {comparison.pairs:,} users {change(*comparison.estimate())}; {turnout}"
    silent_s = age_s - (counted[-1].at_s if counted else 0)

    decision: CanaryDecision = "roll back"
    if comparison.passed is False:
        why = f"The new version is worse: {measured}."
    elif comparison.passed and _hidden_loss_wealth(canary, live, terms) >= -log(policy.alpha):
        decision = "promote"
        why = f"{loss} is ruled out: {measured}."
    elif _mismatch_wealth(arrivals, terms, age_s) >= -log(MISMATCH_SHARE * policy.alpha):
        why = f"The new version's users leave, or their outcomes are lost: {turnout}."
    elif expected >= terms.max_users:
        why = f"{loss} could not be ruled out: {measured}."
    elif silent_s >= terms.max_silence_s:
        silence = timedelta(seconds=round(silent_s))
        why = f"{loss} could not be ruled out, and no outcome that counts has come for {silence}: {measured}."
    else:
        decision = "wait"
        why = f"More outcomes are needed: {measured}." if counted else "More outcomes are needed."
    skipped = len(arrivals) - len(counted)
    if skipped:
        why += f" {skipped:,} zeros in a row were taken for an outage, and left out."
    return CanaryVerdict(
        **dict(comparison.finding()),
        decision=decision,
        why=why,
        canary_users=len(canary),
        live_users=len(live),
    )


def _without_outages(arrivals: Iterable[Arrival]) -> list[Arrival]:
    """Leave out the stretches in which everyone scores 0, which would make any two versions look alike."""
    counted = []
    zeros = 0
    for arrival in arrivals:
        zeros = 0 if arrival.score else zeros + 1
        if zeros <= OUTAGE_ZEROS:
            counted.append(arrival)
    return counted


def _compare_scores(canary: Sequence[float], live: Sequence[float], policy: Policy) -> Comparison:
    """Compare the users who gave an outcome. Each of the canary's meets the next few of the others."""
    share = policy.canary.share
    comparison = Comparison(-policy.canary.margin, 0.0, policy.alpha, policy.alpha)
    start = 0
    for users, score in enumerate(canary[: policy.canary.max_users], 1):
        end = max(start + 1, round(users * (1 - share) / share))
        if end > len(live) or comparison.passed is False:
            break
        comparison.observe(score - sum(live[start:end]) / (end - start), -1, 1)
        comparison.mark(users)
        start = end
    return comparison


def _hidden_loss_wealth(canary: Sequence[float], live: Sequence[float], terms: CanaryPolicy) -> float:
    """The log wealth of a bet that the margin is not lost, even if each missing user would have scored 0.

    Scores are weighted by the share that was assigned, so a user who is missing adds nothing to their side.
    The stakes are fixed, so outcomes that come late are worth as much as any.
    """
    share = terms.share
    gains = [score / share for score in canary] + [(terms.margin - score) / (1 - share) for score in live]
    wealths = []
    for mean_square, weight in MEAN_SQUARES.items():
        stake = (1 - share) * min(terms.margin * share / mean_square, MAX_LOSS)
        wealths.append(log(weight) + sum(log1p(stake * gain) for gain in gains))
    return _log_sum(wealths)


def _mismatch_wealth(arrivals: Sequence[Arrival], terms: CanaryPolicy, age_s: float) -> float:
    """The log wealth of a bet that fewer of the canary's users give an outcome than its share would.

    It counts from the canary's first outcome, since agents may learn of a canary late. The others' outcomes
    count only once the canary's have had `late_s` to catch up.
    """
    since_first = list(dropwhile(lambda arrival: not arrival.is_canary, arrivals)) or arrivals
    canary = sum(arrival.is_canary for arrival in since_first)
    live = sum(not arrival.is_canary and arrival.at_s <= age_s - terms.late_s for arrival in since_first)
    wealths = [
        canary * log(ratio) - (canary + live) * log1p(terms.share * (ratio - 1)) for ratio in REPORTING_RATIOS
    ]
    return _log_sum(wealths) - log(len(wealths))


def _log_sum(logs: Sequence[float]) -> float:
    largest = max(logs)
    return largest + log(sum(exp(value - largest) for value in logs))
