"""What the gate shows people, and how much of it each may see."""

from terret.api.gate.changes import (
    Change,
)
from terret_runtime.web.principals import Principal


def sees_evidence(caller: Principal) -> bool:
    return not caller.roles.isdisjoint(("reviewer", "auditor"))


def sees_controls(caller: Principal) -> bool:
    return sees_evidence(caller) or "operator" in caller.roles


def seen_by(change: Change, caller: Principal) -> Change:
    """An author learns whether it was accepted, and why only where nothing was measured."""
    shown: dict[str, object] = (
        {} if sees_controls(caller) else {"controls": None, "replaces": None, "fault_detail": None}
    )
    if change.fault_detail and sees_controls(caller):
        shown["reason"] = change.fault_detail
    if not sees_evidence(caller) and change.decision not in (None, "dropped"):
        decision = "accepted" if change.decision == "accepted" else "not accepted"
        shown |= {"decision": decision, "reason": None, "evidence": None}
    return change.model_copy(update=shown)
