"""Chooses the words that would let a reader of descriptions tell which tool a request needs.

Words compete: one that draws a tool's own requests also draws its neighbour's, and each dilutes the rest.
So they are tried on a stand-in that costs nothing, TF-IDF retrieval, and only the outcome is run for real.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SUPPORT = 2
"""A word must come from this many of a tool's requests, or it would only memorise one."""
CANDIDATES = 150
SHARPNESS = 10.0
WORTH = 0.5
"""How much a word must lower the stand-in's loss, in nats over all requests."""
PASSES, WORDS_A_TURN = 8, 8


def words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))


class Lexicon:
    def __init__(self, descriptions: Sequence[str], requests: Sequence[tuple[set[str], int]]) -> None:
        """Each request is its words and the number of the tool that it needs."""
        self._described = [words(text) for text in descriptions]
        self._needs = np.array([tool for _, tool in requests])
        self._own = [Counter[str]() for _ in descriptions]
        places: dict[str, list[int]] = {}
        for number, (found, tool) in enumerate(requests):
            self._own[tool].update(found)
            for word in found:
                places.setdefault(word, []).append(number)
        self._places = {word: np.array(numbers) for word, numbers in places.items()}

    def telling(self, tool: int) -> list[str]:
        """The words that its description lacks, first those that best single out its requests."""
        own, total = self._own[tool], int((self._needs == tool).sum())
        enough = SUPPORT if total >= 2 * SUPPORT else 1
        lacking = [
            word for word, count in own.items() if count >= enough and word not in self._described[tool]
        ]
        return sorted(lacking, key=lambda word: (-(own[word] ** 2) / len(self._places[word]), word))

    def fit(self, room: Sequence[int]) -> list[list[str]]:
        """The words to add to each description, within `room` characters, chosen against one another."""
        added: list[list[str]] = [[] for _ in room]
        candidates = [self.telling(tool)[:CANDIDATES] for tool in range(len(room))]
        for _ in range(PASSES):
            mentions = Counter(
                word for tool, more in enumerate(added) for word in (*self._described[tool], *more)
            )
            odds = [self._odds(*self._match(tool, more, mentions)) for tool, more in enumerate(added)]
            total = np.sum(odds, axis=0)
            for tool, more in enumerate(added):
                rivals = np.maximum(total - odds[tool], 1)
                odds[tool] = self._improve(tool, more, candidates[tool], room[tool], mentions, rivals)
                total = rivals + odds[tool]
        return added

    def _improve(
        self,
        tool: int,
        more: list[str],
        candidates: list[str],
        room: int,
        mentions: Counter[str],
        rivals: Floats,
    ) -> Floats:
        """Add or take back a few words, with the other tools held still. Gives the tool's new odds."""
        mine = self._needs == tool
        match, length = self._match(tool, more, mentions)

        def loss(match: Floats, length: float) -> float:
            fit = SHARPNESS * match / np.sqrt(length)
            return float(np.log(rivals + np.exp(np.minimum(fit, 30))).sum() - fit[mine].sum())

        def step(word: str) -> tuple[float, float]:
            sign = -1 if word in more else 1
            weight = self._rarity(mentions[word] + (sign > 0))
            return sign * weight, max(length + sign * weight**2, 1e-6)

        odds = self._odds(match, length)
        chance = odds / (odds + rivals)
        slope, curve = chance - mine, chance * (1 - chance)
        fit = SHARPNESS * match / np.sqrt(length)
        drift, stiffness, pull = slope @ fit, curve @ fit**2, curve * fit

        def forecast(word: str) -> float:
            """The change in loss, to second order."""
            (weight, after), at = step(word), self._places[word]
            scale, lift = np.sqrt(length / after) - 1, SHARPNESS * weight / np.sqrt(after)
            first = scale * drift + lift * slope[at].sum()
            return float(
                first + scale * lift * pull[at].sum() + (scale**2 * stiffness + lift**2 * curve[at].sum()) / 2
            )

        current = loss(match, length)
        for word in islice(sorted(candidates, key=forecast), WORDS_A_TURN):
            weight, after = step(word)
            if weight > 0 and len(", ".join([*more, word])) > room:
                continue
            trial = match.copy()
            trial[self._places[word]] += weight
            if (lower := loss(trial, after)) < current - np.sign(weight) * WORTH:
                (more.append if weight > 0 else more.remove)(word)
                mentions[word] += 1 if weight > 0 else -1
                match, length, current = trial, after, lower
        return self._odds(match, length)

    def _match(self, tool: int, more: list[str], mentions: Counter[str]) -> tuple[Floats, float]:
        """How much of the description each request shares, and the description's squared length."""
        match, length = np.zeros(len(self._needs)), 1e-6
        for word in sorted({*self._described[tool], *more}):
            weight = self._rarity(mentions[word])
            length += weight**2
            if word in self._places:
                match[self._places[word]] += weight
        return match, length

    def _rarity(self, mentions: int) -> float:
        return float(np.log(1 + len(self._described) / mentions))

    @staticmethod
    def _odds(match: Floats, length: float) -> Floats:
        odds: Floats = np.exp(np.minimum(SHARPNESS * match / np.sqrt(length), 30))
        return odds
