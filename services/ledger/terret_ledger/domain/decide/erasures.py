"""Which entries an operator may erase."""

from terret.errors import Refused
from terret.ledger.entry import LEDGER_SOURCE, Leaf
from terret_ledger.domain.state import GovernanceState


def check_erasable(state: GovernanceState, leaf: Leaf) -> None:
    """Refuse the ledger's own entries, and those with files that are served or may yet be."""
    if leaf.source == LEDGER_SOURCE:
        raise Refused("What the ledger records of itself cannot be erased.")
    agent = state.agents.get(leaf.agent or "")
    if agent is None:
        return
    serving = agent.timeline[-1]
    needed = {serving.digest}
    if serving.canary:
        needed.add(serving.canary.digest)
    for change in state.changes.values():
        is_pending = change.kind in ("proposal", "emergency") and change.state in ("proposed", "accepted")
        if change.agent == agent.name and change.digest and is_pending:
            needed.add(change.digest)
    if any(leaf.index in (agent.versions.get(digest) or ()) for digest in needed):
        raise Refused(
            "This entry holds a version that is live or may yet go live. Replace or decline it first."
        )
