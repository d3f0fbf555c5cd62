"""How likely it is that a user wants each value of an aspect: a Bayes filter with change points.

A belief holds the odds of each value against indifference. Each update first allows for a change of habit,
which keeps the odds finite, so that new evidence can always overturn old.
"""

from terret_preferences.domain.aspects import ASPECTS

Belief = dict[str, float]

PRIOR = 0.3
FAMILIAR_PRIOR = 0.8
"""The odds of a value that is inferred for the same user in another scope."""
CHANGE = 0.005
"""The chance that a habit changes between two pieces of work."""

# How much likelier each reaction is from a user who wants a value than from one who is indifferent.
CORRECTED_TO = 4.0
CORRECTED_FROM = 0.1
CHOSEN = 1.9  # whoever is made to choose chooses something, so a choice says less
PASSED_OVER = 0.2
LET_STAND = 0.75  # the user reacted and asked for no change, but the draft may have suited them anyway
NOT_MISSED = 0.72  # the same, from a user who used to correct drafts that lacked the instruction


def prior(aspect: str) -> Belief:
    """The belief before any evidence."""
    return dict.fromkeys(ASPECTS[aspect].values, PRIOR)


def after_observation(belief: Belief, wanted: str, *, forced: bool, familiar: bool = False) -> Belief:
    """The belief after a sign that the user wants a value."""
    floor = FAMILIAR_PRIOR if familiar else PRIOR / 2  # a habit can begin at any time
    belief = belief | {wanted: max(belief[wanted], floor)}
    if forced:
        return _update(belief, wanted, CHOSEN, PASSED_OVER)
    return _update(belief, wanted, CORRECTED_TO, CORRECTED_FROM)


def after_no_correction(belief: Belief, held: str | None, *, applied: bool) -> Belief:
    """The belief after a reaction that asked for no change.

    That says nothing for a value that was applied, since an indifferent user would react the same.
    """
    return _update(belief, held, 1.0 if applied else NOT_MISSED, LET_STAND)


def chance(belief: Belief, value: str) -> float:
    """The probability that the user wants a value."""
    return belief[value] / (1 + sum(belief.values()))


def is_faded(belief: Belief) -> bool:
    """Whether every value has become so unlikely that the belief is not worth keeping."""
    return max(belief.values()) < PRIOR / 10


def _update(belief: Belief, subject: str | None, subject_ratio: float, other_ratio: float) -> Belief:
    redrawn = CHANGE / (1 - CHANGE) * (1 + sum(belief.values())) / (1 + PRIOR * len(belief))
    updated = {}
    for value, odds in belief.items():
        after_change = (odds + redrawn * PRIOR) / (1 + redrawn)
        updated[value] = after_change * (subject_ratio if value == subject else other_ratio)
    return updated
