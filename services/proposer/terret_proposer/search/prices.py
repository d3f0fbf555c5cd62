"""Keeps track of which versions have shown what a run of them costs."""

from collections import Counter
from collections.abc import Iterable, Sequence

from terret_trials.runs import Run

MOST_TRIES = 8
"""An edit whose runs keep failing never shows a price. After this many it runs in batches like any other."""


class PriceCheck:
    """A version's price is known once each of its edits has been in a run that finished.

    A race runs most versions once or twice, so checking each whole version would make its runs one by one.
    """

    def __init__(self) -> None:
        self._edits: dict[str, frozenset[str]] = {}
        self._priced: set[str] = set()
        self._tries = Counter[str]()

    def describe(self, digest: str, edit_ids: Iterable[str]) -> None:
        self._edits[digest] = frozenset(edit_ids)

    def batch_size(self, digests: Sequence[str]) -> int:
        """How many of these runs may start together: up to and including the first of unknown price."""
        unknown = (number for number, digest in enumerate(digests, 1) if self._unpriced(digest))
        return next(unknown, len(digests))

    def observe(self, runs: Iterable[Run]) -> None:
        for run in runs:
            for part in self._unpriced(run.harness):
                self._tries[part] += 1
                shows_price = not (run.failure or run.provider_failure or run.cached)
                if shows_price or self._tries[part] >= MOST_TRIES:
                    self._priced.add(part)

    def _unpriced(self, digest: str) -> frozenset[str]:
        """A version that was not made from edits stands for itself."""
        return self._edits.get(digest, frozenset([digest])) - self._priced
