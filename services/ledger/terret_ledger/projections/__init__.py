"""The governance state, which each replica builds in memory so that no edit of a table can change it."""

from collections.abc import Iterable

from terret_ledger.descriptions.entries import describe_entry
from terret_ledger.domain import governance
from terret_ledger.domain.commands import CheckEntry
from terret_ledger.domain.erasure import Redactor
from terret_ledger.domain.events import BreachFound, EntryChecked
from terret_ledger.domain.state import GovernanceEntry
from terret_ledger.projections.catalog import Catalog


class GovernanceProjection:
    """The governance state, and a catalog of the same entries to search in."""

    def __init__(self, redactor: Redactor) -> None:
        self._decider = governance(redactor)
        self.state = self._decider.initial
        self.catalog = Catalog()

    def add(self, entries: Iterable[GovernanceEntry]) -> None:
        """Check and fold the log's next governance entries: all of them, or on an error none."""
        state = self.state
        checked = []
        for entry in entries:
            findings = self._decider.decide(state, CheckEntry.of(entry))
            after = self._decider.fold(state, findings)
            faults = [finding.breach.what for finding in findings if isinstance(finding, BreachFound)]
            description = describe_entry(entry, state, after, faults)
            checked += [(finding, description) for finding in findings if isinstance(finding, EntryChecked)]
            state = after
        self.catalog.add(checked)
        self.state = state
