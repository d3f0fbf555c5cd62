"""Keeps track of which versions have shown what a run of them costs."""

from collections import Counter
from collections.abc import Iterable, Sequence

from terret_proposer.search.health import failed
from terret_trials.runs import Run

MAX_TRIES = 8
"""An edit whose runs keep failing never shows a price. After this many it runs in batches like any other."""


class PriceCheck:
    """Knows which versions have a price: those whose edits have each been in a run that finished.

    A race runs most versions once or twice, so checking each whole version would make its runs one by one.
    """

    def __init__(self) -> None:
        self._edits: dict[str, frozenset[str]] = {}
        self._priced: set[str] = set()
        self._tries = Counter[str]()

    def add_version(self, digest: str, edit_ids: Iterable[str]) -> None:
        """Note which edits a version is made of."""
        self._edits[digest] = frozenset(edit_ids)

    def batch_size(self, digests: Sequence[str]) -> int:
        """How many of these runs may start together: up to and including the first of unknown price."""
        for count, digest in enumerate(digests, 1):
            if self._unpriced(digest):
                return count
        return len(digests)

    def observe(self, runs: Iterable[Run]) -> None:
        """Note the prices that these runs show."""
        for run in runs:
            shows_price = not (failed(run) or run.cached)
            for part in self._unpriced(run.harness):
                self._tries[part] += 1
                if shows_price or self._tries[part] >= MAX_TRIES:
                    self._priced.add(part)

    def _unpriced(self, digest: str) -> frozenset[str]:
        """A version's edits that have no price yet. A version with no known edits counts as one edit."""
        return self._edits.get(digest, frozenset([digest])) - self._priced
