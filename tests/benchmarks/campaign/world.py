"""A simulated agent whose pass rates are known, and one source of edits that every optimiser draws from."""

from functools import lru_cache
from itertools import cycle
from random import Random
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

SIDE = 60
DEV, HELDOUT, UNSEEN = slice(0, SIDE), slice(SIDE, 2 * SIDE), slice(2 * SIDE, 2 * SIDE + 2_000)
USD_PER_RUN = 0.13
FIRST_LINE = "You are an agent.\n"

GOOD = (0.03, 0.03, 0.05, 0.10)
DEV_ONLY = 0.10
HARMFUL_SHARE, HARM = 0.45, (-0.08, -0.02)
KINDS = ("flaky", "spread", "flips")


def unchanged(rates):
    return rates


class Shipped(NamedTuple):
    versions: list[str]
    """The prompts that the optimiser adopted on the way to its last, the first one included."""
    claimed: float


class World:
    """A harness is a prompt, and an edit adds a line to it. A line's words say nothing of its effect."""

    def __init__(self, seed, edits=40):
        self.seed, self.runs = seed, 0
        self._chance, self._numbers = Random(f"runs {seed}"), np.random.default_rng(seed)
        self._start = np.clip(self._numbers.beta(0.39, 0.18, UNSEEN.stop), 1e-4, 1 - 1e-4)
        chance = Random(seed)
        gains = [*GOOD, *(chance.uniform(*HARM) for _ in range(round(HARMFUL_SHARE * edits)))]
        effects = [(gain, self._effect(chance.choice(KINDS), gain)) for gain in gains]
        effects.append((0.0, self._on_dev(self._effect("spread", DEV_ONLY))))
        effects += [(0.0, unchanged)] * (edits - len(effects))
        chance.shuffle(effects)
        words = ("".join(chance.choices(ascii_lowercase, k=7)) for _ in range(4 * edits))
        self.lines = [" ".join(next(words) for _ in range(4)) + "\n" for _ in effects]
        self._effects = dict(zip(self.lines, effects, strict=True))
        self._source = cycle(self.lines)
        self.rates = lru_cache(256)(self._rates)

    def next_edit(self, prompt):
        """The source goes round its edits in one order, and passes over those that the prompt has."""
        return next(line for line in self._source if line not in prompt)

    def run(self, prompt, case):
        self.runs += 1
        return float(self._chance.random() < self.rates(prompt, UNSEEN.start)[case])

    def truth(self, prompt):
        """The pass rate on cases that no optimiser has seen."""
        return float(self._rates(prompt, UNSEEN.stop)[UNSEEN].mean())

    def idle_edits(self, prompt):
        """How many of its edits the prompt would do as well without."""
        truth = self.truth(prompt)
        lines = [line for line in self.lines if line in prompt]
        return sum(self.truth(prompt.replace(line, "")) >= truth - 1e-9 for line in lines)

    def _rates(self, prompt, cases):
        rates = self._start[:cases]
        for line, (_, effect) in self._effects.items():
            rates = effect(rates) if line in prompt else rates
        return rates

    def _effect(self, kind, gain):
        """It shifts flaky cases, moves all by a share of their way, or flips whole cases."""
        goal, lots = float(gain > 0), self._numbers.random(UNSEEN.stop)

        def moved(rates, size):
            if kind == "flaky":
                odds = np.exp(np.sign(gain) * 20 * size) * rates
                return odds / (odds + 1 - rates)
            if kind == "spread":
                return rates + size * (goal - rates)
            return np.where(lots[: len(rates)] < size, abs(goal - 1e-4), rates)

        low, high = 0.0, 1.0
        for _ in range(16):
            size = (low + high) / 2
            short = abs((moved(self._start, size) - self._start)[UNSEEN].mean()) < abs(gain)
            low, high = (size, high) if short else (low, size)
        return lambda rates: moved(rates, size)

    @staticmethod
    def _on_dev(effect):
        return lambda rates: np.concatenate([effect(rates)[DEV], rates[DEV.stop :]])


class TangledWorld(World):
    """The same, but edits repeat each other, interact, and cost a little for their length.

    Of the edits that did nothing, four now each repeat a good one, and add nothing beside it. Two help only
    together. One undoes the second best edit, in either wording. Two others clash with a good edit each.
    """

    TOGETHER = 0.04
    CLASH = -0.04
    LOSS_PER_LINE = 0.003
    """As a share of the pass rate."""

    def __init__(self, seed, edits=40):
        super().__init__(seed, edits)
        chance = Random(f"tangle {seed}")
        good = sorted(
            (line for line in self.lines if self._effects[line][0] > 0),
            key=lambda line: self._effects[line][0],
        )
        idle = [line for line in self.lines if self._effects[line][1] is unchanged]
        chance.shuffle(idle)
        self._repeats = {idle.pop(): line for line in good}
        self._undoer = idle.pop()
        self._undone = good[-2]
        self._joint = [((idle.pop(), idle.pop()), self._effect(chance.choice(KINDS), self.TOGETHER))]
        for line in chance.sample(good, 2):
            self._joint.append(((idle.pop(), line), self._effect(chance.choice(KINDS), self.CLASH)))

    def _rates(self, prompt, cases):
        lines = [line for line in self.lines if line in prompt]
        meant = {self._repeats.get(line, line) for line in lines}
        if self._undoer in meant:
            meant.discard(self._undone)
        rates = super()._rates(meant, cases)
        for together, effect in self._joint:
            if meant.issuperset(together):
                rates = effect(rates)
        return rates * (1 - self.LOSS_PER_LINE) ** len(lines)
