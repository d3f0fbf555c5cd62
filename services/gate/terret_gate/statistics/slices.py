"""Looks at every slice before an accept, since a large gain is proven in too few pairs to show harm."""

from collections.abc import Callable
from functools import cache
from math import log

from terret_gate.statistics.evidence import Evidence

COVERED = log(8)
"""The support at which a slice has been looked at enough. A ruined one gets there about once in 100."""
SUSPECT = 0.1
"""A slice that looks this much worse than allowed is looked at further, whatever its support."""
ALARMING = log(20)
"""The doubt at which a slice holds up an accept, if the budget ends before its harm is proven."""
MOST_PAIRS = 120
"""That one slice gets beyond its share of the suite's draws."""


class SliceCheck:
    """Draws more pairs from each unprotected slice until it has been seen enough."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        protected = evidence.question.policy.protected
        self._slices = {name: found for name, found in evidence.slices.items() if name not in protected}
        self._last_pair = {name: found.pairs + MOST_PAIRS for name, found in self._slices.items()}
        stored = evidence.question.stored
        self._passed_before = {
            name
            for name in self._slices
            if any(run.score for case in evidence.members[name] for run in stored.get(evidence.ids[case], ()))
        }

    async def run(self, report: Callable[[], None]) -> None:
        """Draw from each slice until it is covered, its harm is proven, or the budget ends."""
        evidence = self._evidence
        sampler = cache(evidence.sampler)
        waiting = list(self._slices)
        while not evidence.vetoed and not evidence.limit:
            waiting = sorted(filter(self._needs_pairs, waiting), key=self._urgency)
            if not waiting:
                return
            size = evidence.round_size(evidence.meter.runs // 2)
            each = min(8, max(2, size // len(waiting)))
            chosen = waiting[: max(1, size // each)]
            await evidence.advance_slices({name: sampler(name) for name in chosen}, each)
            evidence.vetoed = next((name for name in chosen if self._slices[name].harm_is_proven), None)
            report()

    def uncovered(self) -> list[str]:
        """The slices on which a large loss is not ruled out."""
        return [name for name in self._slices if not self._is_covered(name)]

    def alarming(self) -> str | None:
        """A slice that looks harmed, and that the budget left undecided."""
        names = [name for name in self.uncovered() if self._slices[name].log_doubt >= ALARMING]
        return names[0] if names and self._evidence.limit else None

    def _is_covered(self, name: str) -> bool:
        found = self._slices[name]
        if found.exact is not None:
            return found.passed is not None
        return found.log_support >= COVERED

    def _needs_pairs(self, name: str) -> bool:
        found = self._slices[name]
        if found.exact is not None or found.pairs >= self._last_pair[name] or found.never_runs:
            return False
        # A slice that scored little has little to lose, but may have lost all of it.
        wiped_out = not found.candidate_total and (found.gain < 0 or name in self._passed_before)
        return wiped_out or found.gain < found.target - SUSPECT or not self._is_covered(name)

    def _urgency(self, name: str) -> tuple[bool, bool, int]:
        """Slices that look harmed come first, and then those that have been seen least."""
        found = self._slices[name]
        return found.gain >= found.floor, self._is_covered(name), found.pairs
