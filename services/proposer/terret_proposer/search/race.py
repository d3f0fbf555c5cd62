"""Races many edits at once, and confirms the winners.

Each pair of runs deals the edits out between two versions. So every run says something of every edit, and
thirty are measured for about the price of one.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, islice
from math import sqrt
from statistics import fmean, pvariance
from typing import NamedTuple

import numpy as np

from terret.api.proposer import Edit
from terret.errors import Refused
from terret_proposer.edits import Estimate, apply, collide
from terret_proposer.report import Plan
from terret_proposer.search.effects import Effects, Floats, regret
from terret_proposer.search.lab import Lab, failed
from terret_trials.runs import Run
from terret_trials.surface.changes import check_change

# Gains are in units of the gate's `min_gain`.
WORTH = 0.4
"""An edit leaves the race when it is unlikely to gain this much."""
VISIBLE = 3.0
"""An edit that gains this much is judged alone, so that it carries nothing else past the gate."""
UNLIKELY, LIKELY, SURE = 0.05, 0.8, 0.99
CLARITY = 12
"""CLARITY / gain² pairs measure a gain to about a sixth of itself."""
SMALLEST_STAGE, MOST_DEALS = 24, 48
STAGE_BYTES = 8 * 2**20
"""Each version is stored, so a large harness is dealt out in fewer ways."""
SAVING = 0.1
REGRET = 0.03
"""The share of its gain that a bundle may forgo, on average, because the race was cut short."""


class Confirmation(NamedTuple):
    gain: float
    error: float
    saving: float
    """As a share of the parent's cost, measured."""
    pairs: int


class Race:
    def __init__(
        self, lab: Lab, plan: Plan, files: Mapping[str, str], entrants: Sequence[tuple[Edit, Estimate | None]]
    ) -> None:
        self._lab, self._files, self._surface, self._unit = lab, files, plan.surface, plan.min_gain
        self.edits = [edit for edit, _ in entrants]
        self.gains = Effects([earlier for _, earlier in entrants], self._unit)
        self._costs = Effects([None] * len(entrants), SAVING)
        self._rivals = [
            {other for other, rival in enumerate(self.edits) if rival is not edit and collide(edit, rival)}
            for edit in self.edits
        ]
        self._most_deals = max(4, min(MOST_DEALS, STAGE_BYTES // (1 + 2 * sum(map(len, files.values())))))
        self._built: dict[tuple[int, ...], tuple[str, tuple[int, ...]]] = {}
        self.met_blank_stage = False
        """Whether every run of some full stage scored 0, as when the agent catches an outage."""

    async def run(self, allowance: int, reserve: int) -> None:
        """Spend up to `allowance` pairs, and leave `reserve` runs of the budget."""
        lab, drawn = self._lab, 0
        cases = lab.cases()
        while not self._is_decided(drawn):
            running = self.running()
            size = max(SMALLEST_STAGE, drawn // 5)
            if (size := int(min(size, allowance - drawn, (lab.purse.affordable() - reserve) / 2))) < 1:
                return
            await lab.journal.show(f"racing {len(running)} of {len(self.edits)} edits")
            deals = [await self._deal(running) for _ in range(min(size, self._most_deals))]
            dealt = list(islice(cycle(deals), size))
            pairs = await lab.pairs([(one, other, next(cases)) for one, other, _ in dealt])
            self._observe(
                [(design, *pair) for (_, _, design), pair in zip(dealt, pairs, strict=True) if pair]
            )
            self.met_blank_stage |= size >= SMALLEST_STAGE and _is_blank(pairs)
            drawn += size

    def running(self) -> list[int]:
        chances = self.gains.chance_above(WORTH * self._unit)
        return [index for index, chance in enumerate(chances) if chance > UNLIKELY]

    def bundle(self) -> list[int]:
        """All that probably help, strongest first, or the strongest alone if the gate will see it at once."""
        gains, likely = self.gains.mean, self.gains.chance_above(0) >= LIKELY
        chosen = self._compatible(i for i in _ranked(gains) if likely[i] and gains[i] >= self._unit / 5)
        return self._fitting(chosen[:1] if chosen and self._stands_alone(chosen[0]) else chosen)[1]

    def savers(self) -> list[int]:
        """Edits that were measured to lower the cost, and seem not to lower the score."""
        dearer, harmless = self._costs.chance_above(0), self.gains.chance_above(-self._unit / 2)
        saving = (i for i in _ranked(-self._costs.mean) if dearer[i] < 1 - SURE and harmless[i] >= LIKELY)
        chosen = self._fitting(self._compatible(saving))[1]
        return chosen if self._costs.of(self._weights(chosen)).gain <= -SAVING else []

    def total(self, indices: Sequence[int]) -> Estimate:
        return self.gains.of(self._weights(indices))

    def _stands_alone(self, index: int) -> bool:
        return bool(self.gains.mean[index] >= VISIBLE * self._unit)

    def _is_decided(self, drawn: int) -> bool:
        running, gains = self.running(), self.gains
        hope = gains.mean + 2 * gains.error
        if sum(hope[self._compatible(i for i in _ranked(hope) if i in running)]) < self._unit:
            return not running or drawn > 0 or all(gains.evidence(index) for index in running)
        if not (bundle := self.bundle()):
            return False
        total, sure = self.total(bundle), gains.chance_above(0)
        enough = self._stands_alone(bundle[0]) and total.gain - 3 * total.error >= self._unit
        if not enough and any(sure[index] < SURE for index in running):
            return False
        # No edit that is left out may turn out to be much better than one that displaced it.
        leads = (
            gains.of(self._weights([member]) - self._weights([other]))
            for other in running
            for member in bundle
            if other not in bundle and (enough or other in self._rivals[member])
        )
        return all(regret(lead) < REGRET * total.gain for lead in leads)

    async def _deal(self, running: Sequence[int]) -> tuple[str, str, Floats]:
        random, sides = self._lab.random, (list[int](), list[int]())
        while not any(sides):
            for index in random.sample(running, len(running)):
                # Rivals often sit out, or none of them would ever meet the version that has none.
                if random.random() < 2 / (2 + len(self._rivals[index].intersection(running))):
                    random.choice(sides).append(index)
        (one, first), (other, second) = [await self._build(self._compatible(side)) for side in sides]
        return one, other, self._weights(first) - self._weights(second)

    async def _build(self, indices: Sequence[int]) -> tuple[str, tuple[int, ...]]:
        if (key := tuple(sorted(indices))) not in self._built:
            files, kept = self._fitting(indices)
            digest = await self._lab.save(files, [self.edits[index] for index in kept])
            self._built[key] = (digest, tuple(kept))
        return self._built[key]

    def _fitting(self, indices: Sequence[int]) -> tuple[Mapping[str, str], list[int]]:
        """Edits that are each sound may together be too long, so the last ones give way."""
        for size in range(len(indices), 0, -1):
            try:
                files = self.applied(indices[:size])
                check_change(self._surface, self._files, files)
                return files, list(indices[:size])
            except Refused:
                continue
        return self._files, []

    def applied(self, indices: Iterable[int]) -> dict[str, str]:
        return apply([self.edits[index] for index in sorted(indices)], self._files)

    def _observe(self, rows: Sequence[tuple[Floats, Run, Run]]) -> None:
        designs = [design for design, _, _ in rows]
        self.gains.observe(designs, [one.score - other.score for _, one, other in rows])
        if usual := self._lab.purse.usd_per_run:
            priced = [(design, one, other) for design, one, other in rows if _is_priced((one, other))]
            differences = [(one.cost_usd - other.cost_usd) / usual for _, one, other in priced]
            self._costs.observe([design for design, _, _ in priced], differences)

    def _compatible(self, indices: Iterable[int]) -> list[int]:
        chosen: list[int] = []
        for index in indices:
            if self._rivals[index].isdisjoint(chosen):
                chosen.append(index)
        return chosen

    def _weights(self, indices: Sequence[int]) -> Floats:
        weights = np.zeros(len(self.edits))
        weights[list(indices)] = 1
        return weights


async def confirm(lab: Lab, parent: str, digest: str, size: int, expected: Estimate | None) -> Confirmation:
    """Measure a version against its parent on fresh runs, and weigh that with what the race `expected`."""
    if lab.deterministic and size >= lab.size:
        size = lab.size
    elif expected and expected.gain > 0:  # a large gain shows in few runs
        size = min(size, max(SMALLEST_STAGE, int(CLARITY / expected.gain**2)))
    size = max(size, 1)
    pairs = [
        pair for pair in await lab.pairs([(digest, parent, c) for c in islice(lab.cases(), size)]) if pair
    ]
    if _is_blank(pairs):
        return Confirmation(0, 0, 0, 0)
    differences = [new.score - old.score for new, old in pairs]
    gain, variance = fmean(differences), (pvariance(differences) + 0.5 / len(pairs)) / len(pairs)
    if lab.deterministic:
        variance *= 1 - len(pairs) / lab.size
    if expected:
        # Edits may not add up, so the race counts for less the more it promised, and for nothing if belied.
        doubt = expected.error**2 + (expected.gain / 4) ** 2
        if abs(gain - expected.gain) < 3 * sqrt(variance + doubt):
            gain += (expected.gain - gain) * variance / (variance + doubt)
    before, after = (sum(pair[side].cost_usd for pair in pairs if _is_priced(pair)) for side in (1, 0))
    return Confirmation(gain, sqrt(variance), 1 - after / before if before else 0, len(pairs))


def _is_blank(pairs: Iterable[tuple[Run, Run] | None]) -> bool:
    return not any(run.score for pair in pairs if pair for run in pair)


def _is_priced(pair: tuple[Run, Run]) -> bool:
    """A run that fails reports no cost, which is no saving."""
    return not any(map(failed, pair))


def _ranked(values: Floats) -> list[int]:
    return [int(index) for index in np.argsort(-values, kind="stable")]
