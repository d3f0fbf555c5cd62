"""A check for every pull request: it fails only on proven harm, and says how much it could have missed."""

from terret.policy import Policy
from terret_gate.compare.comparison import Report, compare
from terret_gate.compare.files import Results

NO_HARM_PROVEN = "no harm proven"


def check_for_harm(
    baseline: Results, candidate: Results, policy: Policy, deterministic: bool = False
) -> Report:
    """Look for a loss. The burden of proof is the reverse of the gate's, so this never says `accepted`."""
    report = compare(baseline, candidate, policy, "no-worse", deterministic)
    if not report.cases:
        return report  # errors left nothing to check
    harmed = [
        name
        for name, found in report.slices.items()
        if found.high < 0 and (found.passed is False or name in policy.protected)
    ]
    if report.high < 0:
        changes: dict[str, object] = {"decision": "rejected", "why": "The candidate is worse."}
    elif harmed:
        changes = {"decision": "rejected", "why": f"The candidate harms the slice {harmed[0]!r}."}
    else:
        could_miss = max(0.0, -report.low)
        why = f"A loss of up to {could_miss:.3f} could have been missed. This is no accept by the gate."
        changes = {"decision": NO_HARM_PROVEN, "why": why, "could_miss": could_miss}
    return Report.model_validate(dict(report) | changes)
