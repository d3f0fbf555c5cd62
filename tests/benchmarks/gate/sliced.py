"""An edit with a large overall gain on a suite of many slices, one of which it may ruin."""

from math import inf
from random import Random
from typing import NamedTuple

from terret_gate import Policy
from terret_gate.statistics import Budget, Question, examine
from tests.benchmarks.gate.worlds import FAIL, PASS, finish, no_pause

BEFORE, AFTER = 0.35, 0.8


class Sliced(NamedTuple):
    """Each slice passes 35% of its cases. The edit lifts that to 80%, but in `unchanged` slices."""

    size: int
    deterministic: bool
    slices: int = 12
    first_slice: int | None = None
    """The number of cases in the slice that may be ruined, if not its even share."""
    unchanged: int = 0

    def judge(self, ruined, seed, max_runs=4000):
        random = Random(f"{self} {seed}")
        first = self.first_slice or self.size // self.slices
        sizes = [first] + [(self.size - first) // (self.slices - 1)] * (self.slices - 1)
        after = [0.0 if ruined else AFTER] + [BEFORE] * self.unchanged + [AFTER] * self.slices
        cases = {f"{part} {n}": [f"slice-{part}"] for part, size in enumerate(sizes) for n in range(size)}

        def passes(arm, case):
            part, place = map(int, case.split())
            luck = (place + 0.5) / sizes[part] if self.deterministic else random.random()
            return luck < (after[part] if arm == "candidate" else BEFORE)

        async def run(jobs):
            return [PASS if passes(job.arm, job.case) else FAIL for job in jobs]

        policy = Policy(max_runs=max_runs)
        question = Question(cases=cases, policy=policy, seed=seed, deterministic=self.deterministic)
        return finish(examine(question, run, Budget(max_runs, inf), pause=no_pause))


TWELVE_SLICES = {
    "120 cases, noisy": Sliced(120, False),
    "120 cases, noisy, five slices unchanged": Sliced(120, False, unchanged=5),
    "120 cases, deterministic": Sliced(120, True),
    "3,750 cases, noisy": Sliced(3750, False),
    "3,750 cases, deterministic": Sliced(3750, True),
    "3,750 cases, noisy, a slice of 6": Sliced(3750, False, first_slice=6),
    "3,750 cases, deterministic, a slice of 6": Sliced(3750, True, first_slice=6),
}
