"""How much of the gate each role may see."""

from terret.api.gate.changes import Change
from terret_runtime.principals import Principal, Role

EVIDENCE_ROLES: tuple[Role, ...] = ("reviewer", "auditor")
CONTROLS_ROLES: tuple[Role, ...] = ("reviewer", "operator", "auditor")


def sees_evidence(caller: Principal) -> bool:
    """Whether the caller may see what was measured on held-out cases."""
    return not caller.roles.isdisjoint(EVIDENCE_ROLES)


def sees_controls(caller: Principal) -> bool:
    """Whether the caller may see the policy, the runner and the suite's outline."""
    return not caller.roles.isdisjoint(CONTROLS_ROLES)


def visible_part(change: Change, caller: Principal) -> Change:
    """The change as the caller may see it. An author learns why it failed only if nothing was measured."""
    replaced: dict[str, object] = {}
    if not sees_controls(caller):
        replaced |= {"controls": None, "replaces": None, "fault_detail": None}
    elif change.fault_detail:
        replaced["reason"] = change.fault_detail
    if not sees_evidence(caller) and change.decision not in (None, "dropped"):
        decision = "accepted" if change.decision == "accepted" else "not accepted"
        replaced |= {"decision": decision, "reason": None, "evidence": None}
    return change.model_copy(update=replaced)
