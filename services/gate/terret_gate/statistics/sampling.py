"""Which cases to run next. Each way of drawing turns a pair into an unbiased estimate of the mean gain."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import log, sqrt
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Draw(NamedTuple):
    """Some cases, and all that was fixed before they were drawn."""

    cases: list[int]
    weights: list[float]
    """How much likelier each case was than under an even draw."""
    guesses: list[float]
    """The gain that was expected of each."""
    centre: float = 0.0
    """The mean of the guesses over all that could have been drawn."""
    low: float = -1.0
    high: float = 1.0
    odds: Floats | None = None
    """The weight of every case that could have been drawn, where they differ."""


def evenly(cases: list[int]) -> Draw:
    """A draw in which every case was equally likely."""
    return Draw(cases, [1.0] * len(cases), [0.0] * len(cases))


class CaseEstimates:
    """What is known of each case so far. It steers draws, which changes a test's speed but not its level."""

    def __init__(self, size: int) -> None:
        self.guesses = np.zeros(size)
        """The gain expected of each case."""
        self.noise = np.full(size, _noise(0, 0, 0, 0))
        """How far a pair is expected to stray from that."""
        self._seen: defaultdict[int, _CaseSums] = defaultdict(_CaseSums)

    def add_scores(self, case: int, scores: Sequence[float]) -> None:
        """Take runs of either arm."""
        seen = self._seen[case]
        for score in scores:
            seen.runs += 1
            seen.passes += score
            seen.squares += score * score
        self.noise[case] = _noise(seen.runs, seen.passes, seen.squares, seen.guess)

    def add_gain(self, case: int, gain: float) -> None:
        """Take a pair's gain. None is expected of a case until its gains stand out from their noise."""
        seen = self._seen[case]
        seen.pairs += 1
        seen.gains += gain
        seen.gain_squares += gain * gain
        excess = seen.gains**2 - 2 * seen.gain_squares
        seen.guess = excess / seen.gains / seen.pairs if excess > 0 else 0.0
        self.guesses[case] = seen.guess


@dataclass(slots=True)
class _CaseSums:
    """Running sums for one case."""

    runs: int = 0
    passes: float = 0.0
    squares: float = 0.0
    pairs: int = 0
    gains: float = 0.0
    gain_squares: float = 0.0
    guess: float = 0.0


def _noise(runs: int, passes: float, squares: float, guess: float) -> float:
    """A pair's standard deviation. The prior is a quarter of a pass and of a failure."""
    mean = (passes + 0.25) / (runs + 0.5)
    variance = (squares + 0.25) / (runs + 0.5) - mean * mean
    return sqrt(max(2 * variance * (runs + 0.5) / (runs + 1.5) - guess * guess / 2, 0) + 0.03 / (runs + 1))


class DistinctSampler:
    """Draws each case once, in a random order: a sample of the cases that the suite stands for."""

    def __init__(self, scope: Sequence[int], random: Random) -> None:
        self._left = list(scope)
        self._random = random

    def draw(self, count: int, stake: float) -> Draw:
        """Draw cases that were not drawn before."""
        left = self._left
        drawn = []
        for _ in range(min(count, len(left))):
            place = int(self._random.random() * len(left))
            drawn.append(left[place])
            left[place] = left[-1]
            left.pop()
        return evenly(drawn)


class EvenSampler:
    """Draws cases again and again, all alike."""

    def __init__(self, scope: Sequence[int], random: Random) -> None:
        self._scope = scope
        self._random = random

    def draw(self, count: int, stake: float) -> Draw:
        """Draw cases with replacement."""
        return evenly(self._random.choices(self._scope, k=count))


class ExponentialClocks:
    """Independent weighted draws: each case has a random clock, which runs at the speed of its weight.

    Two questions with one seed then draw each case about as often, whatever their weights did on the way.
    So the baseline runs that the first one stored are the ones that the second one needs.
    """

    def __init__(self, size: int, random: Random) -> None:
        self._random = random
        self._waits: list[list[float]] = []
        self._rung = [0] * size
        self._left = np.array([self._wait(case) for case in range(size)])

    def ring(self, count: int, speeds: Floats) -> list[int]:
        """The cases whose clocks ring next, in order."""
        times = self._left / speeds
        rung = []
        now = 0.0
        for _ in range(count):
            case = int(times.argmin())
            now = times[case]
            self._rung[case] += 1
            times[case] += self._wait(case) / speeds[case]
            rung.append(case)
        self._left = (times - now) * speeds
        return rung

    def _wait(self, case: int) -> float:
        if self._rung[case] == len(self._waits):
            self._waits.append([-log(1 - self._random.random()) for _ in self._rung])
        return self._waits[self._rung[case]][case]


class NoiseWeightedSampler:
    """Draws cases again and again, the noisy ones most."""

    def __init__(self, scope: Sequence[int], random: Random, estimates: CaseEstimates) -> None:
        self._scope = np.array(scope)
        self._clocks = ExponentialClocks(len(scope), random)
        self._estimates = estimates

    def draw(self, count: int, stake: float) -> Draw:
        """Draw cases by their noise, with weights that a bet of this stake can bear."""
        scope = self._scope
        size = len(self._scope)
        guesses = self._estimates.guesses[scope]
        noise = self._estimates.noise[scope]
        # A steady case may still have broken, so it is drawn often enough that the stake can bear it.
        odds = np.maximum(noise * (size / noise.sum()), min(1.0, 1.25 * stake) * (1 + np.abs(guesses)))
        odds *= size / odds.sum()
        drawn = np.array(self._clocks.ring(count, odds))
        centre = float(guesses.sum()) / size
        return Draw(
            cases=scope[drawn].tolist(),
            weights=odds[drawn].tolist(),
            guesses=guesses[drawn].tolist(),
            centre=centre,
            low=centre - float(((1 + guesses) / odds).max()),
            high=centre + float(((1 - guesses) / odds).max()),
            odds=odds,
        )
