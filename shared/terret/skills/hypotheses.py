"""The hypotheses of the Bayesian filter: each is a type of user and a favourite skill."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class UserType(NamedTuple):
    """How often a user rewards their favourite and the other skills, and how often the favourite changes."""

    prior: float
    hazard: float
    """The chance, at each reward, that the favourite changes."""
    loyalty: float = 0.0
    """The share of requests for which the user wants the favourite, and not a skill at random."""
    mean_rewards: tuple[float, float] | None = None
    """Instead, for noisy or graded rewards: their mean for the favourite and for the others."""


USER_TYPES = (
    UserType(0.35, 0.015, loyalty=0.98),
    UserType(0.2, 0.004, loyalty=0.75),
    UserType(0.2, 0.002, loyalty=0.5),
    UserType(0.17, 0.002, loyalty=0.25),
    UserType(0.05, 0.005, mean_rewards=(0.85, 0.2)),
    UserType(0.03, 0.005, mean_rewards=(0.9, 0.55)),
)
TYPE_HAZARD = 0.0005
"""The chance, at each reward, that the user's type changes too."""
MAX_CHANCE = 0.99


class Hypotheses(NamedTuple):
    """The filter's matrices. Hypotheses are ordered by user type, and then by favourite."""

    prior: Floats
    chances: Floats
    """Each skill's chance of a reward under each hypothesis."""
    moments: Floats
    """The chances, and under them their squares."""
    transitions: Floats
    """The chance of going from each hypothesis to each other."""


@lru_cache(64)
def hypotheses(skill_count: int) -> Hypotheses:
    """The hypotheses for a domain of so many skills."""
    favourite = np.eye(skill_count)
    any_skill = np.full((skill_count, skill_count), 1 / skill_count)
    prior = np.repeat([user_type.prior / skill_count for user_type in USER_TYPES], skill_count)
    transitions = np.outer(TYPE_HAZARD * prior, np.ones_like(prior))
    chances_by_type = []
    for number, user_type in enumerate(USER_TYPES):
        block = slice(number * skill_count, (number + 1) * skill_count)
        within_type = (1 - user_type.hazard) * favourite + user_type.hazard * any_skill
        transitions[block, block] += (1 - TYPE_HAZARD) * within_type
        if user_type.mean_rewards:
            chances_by_type.append(np.where(favourite, *user_type.mean_rewards))
        else:
            chances_by_type.append(user_type.loyalty * favourite + (1 - user_type.loyalty) * any_skill)
    chances = np.hstack(chances_by_type).clip(max=MAX_CHANCE)
    return Hypotheses(
        prior=prior.astype(np.float32),
        chances=chances.astype(np.float32),
        moments=np.vstack([chances, chances**2]).astype(np.float32),
        transitions=transitions.astype(np.float32),
    )
