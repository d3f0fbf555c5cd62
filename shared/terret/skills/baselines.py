"""The two estimators of Gan, Tang and Liu (arXiv 2606.05828)."""

import hashlib
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terret.skills.habit import Habit, Query

QUERY_FEATURES = 64


class Frequency(Habit):
    """Tries each skill once, and then takes the one with the best mean reward."""

    __slots__ = ()
    estimator = "frequency"

    def chances(self, query: Query) -> list[float]:
        """Each skill's mean reward."""
        return [rewards / (tries or 1) for rewards, tries in zip(self.rewards, self.tries, strict=True)]

    def scores(self, query: Query, chances: list[float], exploration: float, random: Random) -> list[float]:
        """The chances, with untried skills first and ties broken at random."""
        untried_bonus = 2 if exploration else 0
        return [
            chance + 1e-9 * random.random() + (0 if tries else untried_bonus)
            for chance, tries in zip(chances, self.tries, strict=True)
        ]


class LinUcb(Habit):
    """A ridge regression for each skill on the query's hashed words, with α = `exploration`.

    The paper adds 16 features for the skill's name and 16 for the domain's. Within one regression both are
    constant and of length 1, so a single feature of √2 gives the same scores as the 32.
    """

    __slots__ = ("inverses", "sums")
    estimator = "linucb"

    def __init__(self, keys: tuple[int, ...], votes: Sequence[int]) -> None:
        super().__init__(keys, votes)
        self.inverses = np.tile(np.eye(QUERY_FEATURES + 1), (len(keys), 1, 1))
        self.sums = np.zeros((len(keys), QUERY_FEATURES + 1))

    @staticmethod
    def digest(query: str) -> bytes:
        """The signed counts of the query's hashed words."""
        counts = np.zeros(QUERY_FEATURES)
        for word in query.lower().encode(errors="replace").split():
            *_, sign, bucket = hashlib.md5(word, usedforsecurity=False).digest()
            counts[bucket % QUERY_FEATURES] += -1 if sign % 2 else 1
        return counts.clip(-127, 127).astype(np.int8).tobytes()

    def reads_queries(self) -> bool:
        """Always, since the words are its features."""
        return True

    def chances(self, query: Query) -> list[float]:
        """Each regression's prediction."""
        solved = self.inverses @ _features(query)
        predictions = (solved * self.sums).sum(axis=1)
        return list(predictions.clip(0, 1).tolist())

    def scores(self, query: Query, chances: list[float], exploration: float, random: Random) -> list[float]:
        """Each prediction's upper confidence bound."""
        features = _features(query)
        solved = self.inverses @ features
        predictions = (solved * self.sums).sum(axis=1)
        bounds = predictions + exploration * np.sqrt(solved @ features)
        return list(bounds.tolist())

    def learn(self, index: int, reward: float, query: Query, confidence: float) -> None:
        """Update one regression, by the Sherman-Morrison formula."""
        self.count(index, reward)
        features = _features(query)
        solved = self.inverses[index] @ features
        self.inverses[index] -= np.outer(solved, solved) / (1 + solved @ features)
        self.sums[index] += reward * features

    def _reorder(self, old_indexes: list[int | None]) -> None:
        untried = LinUcb((0,), ())
        rows = [len(self.sums) if old is None else old for old in old_indexes]
        self.inverses = np.concatenate([self.inverses, untried.inverses])[rows]
        self.sums = np.concatenate([self.sums, untried.sums])[rows]

    def _dump_estimate(self) -> Any:
        return self.inverses.astype("<f8").tobytes(), self.sums.astype("<f8").tobytes()

    def _load_estimate(self, stored: Any) -> None:
        inverses, sums = stored
        self.inverses[:] = np.frombuffer(inverses, "<f8").reshape(self.inverses.shape)
        self.sums[:] = np.frombuffer(sums, "<f8").reshape(self.sums.shape)


def _features(query: Query) -> NDArray[np.float64]:
    digest = LinUcb.digest(query) if isinstance(query, str) else query
    padded = digest[:QUERY_FEATURES].ljust(QUERY_FEATURES, b"\0")
    counts = np.frombuffer(padded, np.int8).astype(float)
    return np.append(counts / (np.linalg.norm(counts) or 1), np.sqrt(2))
