"""The default estimator: a Bayesian filter over which skill is the favourite, and how firmly.

After each reward the favourite may change, so no hypothesis is ever ruled out and a change is soon seen.
Rewards that the filter did not expect are kept as surprises, with a sketch of their query's words. They
adjust the chances of similar queries, but only as far as that has predicted this user better than the filter.
"""

import math
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from terret.skills.habit import Habit, Query
from terret.skills.hypotheses import MAX_CHANCE, USER_TYPES, Floats, hypotheses
from terret.skills.sketch import SKETCH_BYTES, sketch_of

POPULAR_FACTOR = 1.2
"""What being other users' favourite does to a skill's odds. It sets the order of the first tries and no more,
since whatever is tried first gathers votes for that reason alone.
"""
FIRST_NAMED_FACTOR = 1.3
"""What naming a skill does to its odds before there is a favourite."""
NAMED_AGAIN_FACTOR = 2.0
"""What naming a skill twice running does. Naming it once does nothing: it is exceptions that need a name."""
SETTLED_CHANCE = 0.9
"""With such a chance there is nothing to explore, and a reward is no news."""

MAX_SURPRISES = 24
MIN_SURPRISE = 0.2
SURPRISE_LOG_ODDS = 4.0
"""How far a complete surprise moves the log odds of its skill, for the same words."""
WORDS_PER_SHARED_WORD = 5
"""A surprise counts if it shares one in so many of the query's words."""
FILTER_SHARE = 0.15
"""The filter's share in an adjusted forecast, which bounds what one misleading surprise costs the rest."""

# The log odds that a habit depends on the query.
INITIAL_DEPENDENCE = -0.5
MIN_USED_DEPENDENCE = -1.5
MAX_DEPENDENCE = 4.0

NO_SKILL = -1


class Surprise(NamedTuple):
    """A reward that was not expected."""

    sketch: int
    skill_index: int
    error: float
    """The reward, less its forecast."""


class _Forecast(NamedTuple):
    """Each skill's chance of a reward, without the surprises and with them."""

    sketch: int
    plain: list[float]
    adjusted: list[float]


class Bayes(Habit):
    """A posterior over the user's type and favourite skill."""

    __slots__ = ("_cached", "_hypotheses", "dependence", "graded", "last_named", "posterior", "surprises")
    estimator = "bayes"

    def __init__(self, keys: tuple[int, ...], votes: Sequence[int]) -> None:
        super().__init__(keys, votes)
        self._hypotheses = hypotheses(len(keys))
        self._cached: _Forecast | None = None
        self.posterior = self._hypotheses.prior
        """It is replaced and never changed in place, since habits share the prior."""
        if any(votes):
            self._multiply_odds(1 + (POPULAR_FACTOR - 1) * np.array(votes) / max(votes))
        self.surprises: list[Surprise] = []
        self.dependence = INITIAL_DEPENDENCE
        self.last_named = NO_SKILL
        self.graded = False
        """Whether the user has given a middling reward."""

    @staticmethod
    def digest(query: str) -> bytes:
        """The sketch of the query's words."""
        return sketch_of(query).to_bytes(SKETCH_BYTES)

    def reads_queries(self) -> bool:
        """Whether the habit may depend on the query."""
        return self.dependence > MIN_USED_DEPENDENCE

    def chances(self, query: Query) -> list[float]:
        """The filter's chances, moved towards the adjusted ones as far as those are trusted."""
        if not self.reads_queries():
            return self._plain_chances()
        trust = 1 / (1 + math.exp(-self.dependence))
        forecast = self._forecast(sketch_of(query))
        return [
            plain + trust * (adjusted - plain)
            for plain, adjusted in zip(forecast.plain, forecast.adjusted, strict=True)
        ]

    def scores(self, query: Query, chances: list[float], exploration: float, random: Random) -> list[float]:
        """Each chance plus `exploration` standard deviations."""
        if self.graded and exploration and 0 in self.tries and sum(self.tries) % 2:
            # A middling reward does not tell whether another skill would earn more, so each gets a try.
            return [chance + (0 if tries else 1) for chance, tries in zip(chances, self.tries, strict=True)]
        if exploration <= 1 and max(chances) > SETTLED_CHANCE:
            return chances
        means, squares = self._hypotheses.moments.dot(self.posterior).reshape(2, -1).tolist()
        scores = []
        for chance, mean, square in zip(chances, means, squares, strict=True):
            deviation = abs(square - mean * mean) ** 0.5
            # The jitter breaks ties, and spreads the tries that are made before any reward has come.
            jitter = 0.99 + 0.02 * random.random()
            scores.append(chance + (exploration + 1e-4) * jitter * deviation)
        return scores

    def learn(self, index: int, reward: float, query: Query, confidence: float) -> None:
        """Take one step of the filter."""
        self.count(index, reward)
        chances = self._hypotheses.chances[index]
        expected = float(chances.dot(self.posterior))
        if abs(reward - expected) > 1 - SETTLED_CHANCE:
            self._learn_from_words(sketch_of(query), index, reward, confidence)
        elif MIN_USED_DEPENDENCE < self.dependence < 1:  # a habit that needs no words is spared their cost
            self.dependence -= 0.5
        if reward == 1:
            joint = self.posterior * chances
            evidence = expected
        else:
            likelihood = 1 - confidence * chances if reward == 0 else _likelihood_of_grade(chances, reward)
            joint = self.posterior * likelihood
            evidence = float(joint.sum())
            self.graded |= 0 < reward < SETTLED_CHANCE
        self._set_posterior(self._hypotheses.transitions.dot(joint) / evidence)
        self.last_named = NO_SKILL

    def learn_forced(self, index: int, reward: float, query: Query, users_name_favourites: bool) -> None:
        """Move the odds a little if the skill failed, was named again, or there is no favourite yet."""
        factor = 1.0
        if reward < 0.5 or index == self.last_named:
            factor = NAMED_AGAIN_FACTOR ** (2 * reward - 1)
        elif self.vote is None:
            factor = FIRST_NAMED_FACTOR if users_name_favourites else 1 / FIRST_NAMED_FACTOR
        if factor != 1:
            factors = np.ones(len(self.keys))
            factors[index] = factor
            self._multiply_odds(factors)
            self._set_posterior(self._hypotheses.transitions.dot(self.posterior))
        self.count(index, reward)
        self.last_named = index

    def _set_posterior(self, posterior: Floats) -> None:
        self.posterior = posterior
        self._cached = None

    def _multiply_odds(self, factors: NDArray[Any]) -> None:
        """Multiply the odds that each skill is the favourite."""
        weights = (self.posterior.reshape(len(USER_TYPES), -1) * factors).ravel()
        self._set_posterior((weights / weights.sum()).astype(np.float32))

    def _plain_chances(self) -> list[float]:
        chances: list[float] = self._hypotheses.chances.dot(self.posterior).tolist()
        return chances

    def _forecast(self, sketch: int) -> _Forecast:
        """The forecast for a query. It is cached, since the one made for a choice often serves its reward."""
        if self._cached is None or self._cached.sketch != sketch:
            plain = self._plain_chances()
            self._cached = _Forecast(sketch, plain, self._adjust(plain, sketch))
        return self._cached

    def _adjust(self, plain: list[float], sketch: int) -> list[float]:
        """Apply the surprises of similar queries. To want one skill more is to want the others less."""
        adjusted = plain.copy()
        size = sketch.bit_count()
        min_shared = math.ceil(size / WORDS_PER_SHARED_WORD) or 1
        for other, index, error in self.surprises:
            shared = (sketch & other).bit_count()
            if shared >= min_shared:
                overlap = shared * shared / (size * other.bit_count())
                adjusted[index] *= math.exp(SURPRISE_LOG_ODDS * error * overlap)
        scale = sum(plain) / sum(adjusted)
        return [min(scale * chance, MAX_CHANCE) for chance in adjusted]

    def _learn_from_words(self, sketch: int, index: int, reward: float, confidence: float) -> None:
        """Score the adjusted forecast against the plain one, and keep the reward if it was a surprise."""
        forecast = self._forecast(sketch)
        plain = forecast.plain[index]
        adjusted = forecast.adjusted[index]
        mixed = FILTER_SHARE * plain + (1 - FILTER_SHARE) * adjusted
        gain_if_rewarded = math.log(mixed / plain)
        gain_if_not = math.log((1 - confidence * mixed) / (1 - confidence * plain))
        gain = reward * gain_if_rewarded + (1 - reward) * gain_if_not
        self.dependence = min(max(self.dependence + gain, -MAX_DEPENDENCE), MAX_DEPENDENCE)
        error = reward - adjusted
        if sketch and abs(error) > MIN_SURPRISE:
            self.surprises.append(Surprise(sketch, index, round(100 * error) / 100))
            del self.surprises[:-MAX_SURPRISES]

    def _reorder(self, old_indexes: list[int | None]) -> None:
        """A new skill gets a share that is the larger, the less sure the favourite is."""
        old_weights = self.posterior.reshape(len(USER_TYPES), -1)
        certainty = old_weights.sum(axis=0).max()
        self._hypotheses = hypotheses(len(old_indexes))
        weights = self._hypotheses.prior.reshape(len(USER_TYPES), -1) * (1.05 - certainty)
        for new, old in enumerate(old_indexes):
            if old is not None:
                weights[:, new] = old_weights[:, old]
        self._set_posterior((weights / weights.sum()).ravel())
        self.last_named = NO_SKILL
        self.surprises = [
            Surprise(sketch, old_indexes.index(old), error)
            for sketch, old, error in self.surprises
            if old in old_indexes
        ]

    def _dump_estimate(self) -> Any:
        surprises = [
            (sketch.to_bytes(SKETCH_BYTES), index, round(100 * error))
            for sketch, index, error in self.surprises
        ]
        posterior = self.posterior.astype("<f4").tobytes()
        return posterior, surprises, self.dependence, self.last_named, self.graded

    def _load_estimate(self, stored: Any) -> None:
        posterior, surprises, self.dependence, self.last_named, self.graded = stored
        self._set_posterior(np.frombuffer(posterior, "<f4").astype(np.float32))
        self.surprises = [
            Surprise(int.from_bytes(sketch), index, percent / 100) for sketch, index, percent in surprises
        ]


def _likelihood_of_grade(chances: Floats, reward: float) -> Floats:
    """The likelihood of a graded reward. It is less noisy than a yes or no, so it counts as a few."""
    observations = 1 + 8 * reward * (1 - reward)
    likelihood = (chances**reward * (1 - chances) ** (1 - reward)) ** observations
    return likelihood.astype(np.float32)
