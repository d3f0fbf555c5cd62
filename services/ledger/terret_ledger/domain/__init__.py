"""The controls, as the ledger checks them by itself. Nothing here does any I/O."""

from terret_ledger.domain.commands import CheckEntry
from terret_ledger.domain.decide import decide
from terret_ledger.domain.erasure import Redactor
from terret_ledger.domain.evolve import evolve
from terret_ledger.domain.state import GovernanceState
from terret_runtime.eventlog.decider import Decider


def governance(redactor: Redactor) -> Decider[GovernanceState, CheckEntry]:
    """The decider of governance entries. It has no snapshots, because the ledger trusts no table."""
    return Decider(GovernanceState(redactor), decide, evolve)
