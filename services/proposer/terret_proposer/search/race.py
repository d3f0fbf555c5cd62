"""Races many edits at once.

Each pair of runs splits the edits at random between two versions. So every run says something of every edit,
and thirty are measured for about the price of one.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from terret.api.proposer import Edit
from terret.errors import Refused
from terret_proposer.domain.values import Estimate, Plan
from terret_proposer.search.allocation import CaseAllocation
from terret_proposer.search.attribution import Attribution
from terret_proposer.search.edits import apply, collide
from terret_proposer.search.effects import EffectModel, Floats, regret
from terret_proposer.search.evaluator import DevEvaluator, PairJob, RunPair
from terret_proposer.search.health import failed
from terret_trials.surface.changes import check_change

WORTHWHILE_GAIN = 0.4
"""An edit leaves the race when it is unlikely to gain this many times the gate's `min_gain`."""
BUNDLED_GAIN = 0.36
"""An edit joins the bundle when it is expected to gain this many times `min_gain`."""
STANDALONE_GAIN = 3.0
"""An edit that surely gains this many times `min_gain` is judged alone, and carries nothing past the gate."""
UNLIKELY = 0.04
LIKELY = 0.8
SURE = 0.99
SMALLEST_STAGE = 24
"""In pairs of runs."""
MAX_SPLITS = 48
STAGE_BYTES = 8 * 2**20
"""Each version is stored, so the edits of a large harness are split in fewer ways."""
MIN_SAVING = 0.1
MAX_REGRET = 0.03
"""The share of its gain that a bundle may forgo, on average, because the race was cut short."""


class Version(NamedTuple):
    """A stored version, and the indices of the edits in it."""

    digest: str
    indices: Sequence[int]


class Split(NamedTuple):
    """Two versions by their digests, and the regression's row for a pair of their runs."""

    first: str
    second: str
    design: Floats


class Observation(NamedTuple):
    """A pair of runs, with its row of the regression and its case's weight."""

    design: Floats
    weight: float
    pair: RunPair

    @property
    def gain(self) -> float:
        """The first run's score, less the second's."""
        return self.pair.first.score - self.pair.second.score

    @property
    def added_usd(self) -> float:
        """The first run's cost, less the second's."""
        return self.pair.first.cost_usd - self.pair.second.cost_usd


class Race:
    """Measures edits in stages, and stops running those that cannot help. An edit is known by its index."""

    def __init__(
        self,
        evaluator: DevEvaluator,
        plan: Plan,
        files: Mapping[str, str],
        edits: Sequence[Edit],
        earlier: Sequence[Estimate | None],
        *,
        is_last: bool,
    ) -> None:
        """`is_last` says that the budget may pay for no other race, so nothing can wait for one."""
        self._is_last = is_last
        self.edits = edits
        self.gains = EffectModel(earlier, plan.min_gain)
        self.attribution = Attribution()
        self.met_blank_stage = False
        """Whether every run of some full stage scored 0, as when the agent catches an outage."""
        self._evaluator = evaluator
        self._recordings_read = Counter[str]()
        self._files = files
        self._surface = plan.surface
        self._min_gain = plan.min_gain
        self._costs = EffectModel([None] * len(edits), MIN_SAVING)
        self._rivals = [_rivals_of(edit, edits) for edit in edits]
        harness_size = sum(map(len, files.values()))
        self._max_splits = max(4, min(MAX_SPLITS, STAGE_BYTES // (1 + 2 * harness_size)))
        self._versions: dict[frozenset[int], Version] = {}
        self._allocation = CaseAllocation(evaluator.cases.usable(), evaluator.random)
        self._cases = self._allocation.draws()

    async def run(self, max_pairs: int, reserved_runs: Callable[[], int]) -> None:
        """Race until the result is clear. Spend up to `max_pairs`, and leave `reserved_runs()` unspent."""
        evaluator = self._evaluator
        spent_pairs = 0
        while not self._is_decided(has_run=spent_pairs > 0):
            wanted_pairs = max(SMALLEST_STAGE, spent_pairs // 5)
            affordable_pairs = (evaluator.budget.affordable_runs() - reserved_runs()) / 2
            size = int(min(wanted_pairs, max_pairs - spent_pairs, affordable_pairs))
            if size < 1:
                return
            contenders = self.contenders()
            await evaluator.progress.report(self._status(contenders, spent_pairs / max_pairs))
            chances = self.gains.chance_above(0)
            distinct_splits = [
                await self._draw_split(contenders, chances) for _ in range(min(size, self._max_splits))
            ]
            splits = list(islice(cycle(distinct_splits), size))
            pairs = await self._run_stage(splits)
            if size >= SMALLEST_STAGE and is_blank(pairs):
                self.met_blank_stage = True
            self.attribution.observe([split.design for split in splits], pairs)
            spent_pairs += size

    def contenders(self) -> list[int]:
        """The edits that may still be worth having."""
        chances = self.gains.chance_above(WORTHWHILE_GAIN * self._min_gain)
        return [index for index, chance in enumerate(chances) if chance > UNLIKELY]

    def bundle(self) -> list[int]:
        """All that probably help, strongest first, or the strongest alone if the gate will see it at once."""
        gains = self.gains.mean
        helpful = [index for index in _ranked(gains) if gains[index] >= BUNDLED_GAIN * self._min_gain]
        chosen = self._without_rivals(helpful)
        if chosen and self._stands_alone(chosen[0]):
            chosen = chosen[:1]
        _, fitting = self._apply_what_fits(chosen)
        return fitting

    def savers(self) -> list[int]:
        """Edits that were measured to lower the cost, and seem not to lower the score."""
        chance_dearer = self._costs.chance_above(0)
        chance_harmless = self.gains.chance_above(-self._min_gain / 2)
        cheapest_first = _ranked(-self._costs.mean)
        saving = [i for i in cheapest_first if chance_dearer[i] < 1 - SURE and chance_harmless[i] >= LIKELY]
        _, chosen = self._apply_what_fits(self._without_rivals(saving))
        cost_change = self._costs.estimate(self._weights(chosen))
        return chosen if cost_change.gain <= -MIN_SAVING else []

    def total_gain(self, indices: Sequence[int]) -> Estimate:
        """The gain of these edits together."""
        return self.gains.estimate(self._weights(indices))

    def edits_at(self, indices: Iterable[int]) -> list[Edit]:
        """These edits, in the order in which they are applied."""
        return [self.edits[index] for index in sorted(indices)]

    def _stands_alone(self, index: int) -> bool:
        least_gain = self.gains.mean[index] - 2 * self.gains.error[index]
        return not self._is_last and bool(least_gain >= STANDALONE_GAIN * self._min_gain)

    def _status(self, contenders: Sequence[int], share_spent: float) -> str:
        status = f"racing {len(contenders)} of {len(self.edits)} edits, {share_spent:.0%} of the way"
        bundle = self.bundle()
        if not bundle:
            return status
        total = self.total_gain(bundle)
        return (
            f"{status}, with {len(bundle)} ahead by {100 * total.gain:.1f} ± {100 * total.error:.1f} points"
        )

    def _is_decided(self, has_run: bool) -> bool:
        contenders = self.contenders()
        if self._optimistic_gain(contenders) < self._min_gain:
            return has_run or all(self.gains.evidence(index) for index in contenders)
        bundle = self.bundle()
        if not bundle:
            return False
        total = self.total_gain(bundle)
        has_clear_winner = self._stands_alone(bundle[0]) and total.gain - 3 * total.error >= self._min_gain
        chance_of_gain = self.gains.chance_above(0)
        if not has_clear_winner and any(chance_of_gain[index] < SURE for index in contenders):
            return False
        # No edit that is left out may turn out to be much better than one that displaced it.
        left_out = [index for index in contenders if index not in bundle]
        return all(
            self._regret(member, other) < MAX_REGRET * total.gain
            for other in left_out
            for member in bundle
            if has_clear_winner or other in self._rivals[member]
        )

    def _optimistic_gain(self, contenders: Sequence[int]) -> float:
        upper_bounds = self.gains.mean + 2 * self.gains.error
        best = self._without_rivals(index for index in _ranked(upper_bounds) if index in contenders)
        return float(sum(upper_bounds[best]))

    def _regret(self, chosen: int, other: int) -> float:
        return regret(self.gains.estimate(self._weights([chosen]) - self._weights([other])))

    async def _draw_split(self, contenders: Sequence[int], chances_of_gain: Floats) -> Split:
        random = self._evaluator.random
        sides: list[list[int]] = [[], []]
        while not any(sides):
            for index in random.sample(contenders, len(contenders)):
                # Until it surely helps, a rival often sits out, or none would meet the version that has none.
                rivals = self._rivals[index].intersection(contenders)
                if chances_of_gain[index] >= SURE or random.random() < 2 / (2 + len(rivals)):
                    random.choice(sides).append(index)
        first = await self._build_version(self._without_rivals(sides[0]))
        second = await self._build_version(self._without_rivals(sides[1]))
        return Split(
            first.digest, second.digest, self._weights(first.indices) - self._weights(second.indices)
        )

    async def _build_version(self, indices: Sequence[int]) -> Version:
        key = frozenset(indices)
        if key not in self._versions:
            files, fitting = self._apply_what_fits(indices)
            digest = await self._evaluator.save_version(files, self.edits_at(fitting))
            self._versions[key] = Version(digest, fitting)
        return self._versions[key]

    def _apply_what_fits(self, indices: Sequence[int]) -> tuple[Mapping[str, str], list[int]]:
        """The edited files, and the edits in them. Where they are too long together, the last give way."""
        for size in range(len(indices), 0, -1):
            try:
                files = apply(self.edits_at(indices[:size]), self._files)
                check_change(self._surface, self._files, files)
            except Refused:
                continue
            return files, list(indices[:size])
        return self._files, []

    async def _run_stage(self, splits: Sequence[Split]) -> list[RunPair | None]:
        """Run each split on a case, and learn from the pairs. A race asks for runs here alone."""
        jobs = []
        weights = []
        for split in splits:
            case = self._evaluator.cases.next_usable(self._cases, split.first, split.second)
            jobs.append(PairJob(split.first, split.second, case))
            weights.append(self._allocation.weights[case])
        pairs = await self._evaluator.run_pairs(jobs, self._recordings_read)
        rows = zip(splits, weights, pairs, strict=True)
        self._observe([Observation(split.design, weight, pair) for split, weight, pair in rows if pair])
        return pairs

    def _observe(self, rows: Sequence[Observation]) -> None:
        self.gains.observe([row.design for row in rows], [row.weight * row.gain for row in rows])
        if not self._evaluator.deterministic:  # whose repeats would tell nothing new
            for row in rows:
                self._allocation.observe(row.pair.first.case, row.gain)
        usd_per_run = self._evaluator.budget.unshared_usd_per_run
        if usd_per_run:
            priced = [row for row in rows if is_priced(row.pair)]
            cost_differences = [row.weight * row.added_usd / usd_per_run for row in priced]
            self._costs.observe([row.design for row in priced], cost_differences)

    def _without_rivals(self, indices: Iterable[int]) -> list[int]:
        """These edits, but for each that collides with an earlier one."""
        chosen: list[int] = []
        for index in indices:
            if self._rivals[index].isdisjoint(chosen):
                chosen.append(index)
        return chosen

    def _weights(self, indices: Sequence[int]) -> Floats:
        weights = np.zeros(len(self.edits))
        weights[list(indices)] = 1
        return weights


def is_blank(pairs: Iterable[RunPair | None]) -> bool:
    """Whether no run of these pairs scored anything."""
    return not any(pair.first.score or pair.second.score for pair in pairs if pair)


def is_priced(pair: RunPair) -> bool:
    """Whether both runs show their cost. One that fails reports none, which is no saving."""
    return not any(map(failed, pair))


def _rivals_of(edit: Edit, edits: Sequence[Edit]) -> set[int]:
    return {index for index, other in enumerate(edits) if other is not edit and collide(edit, other)}


def _ranked(values: Floats) -> list[int]:
    """The indices, from the greatest value down."""
    return [int(index) for index in np.argsort(-values, kind="stable")]
