"""At its start, each replica compares the gate's log with the ledger before it writes to the log."""

from terret_gate.application import GateService
from terret_gate.application.judgements import expire_outdated_verdicts
from terret_gate.application.recovery import Recovery


async def compare_with_ledger(service: GateService, recovery: Recovery) -> None:
    """Compare the log with the ledger, expire what an upgrade has outdated, and let writes go on."""
    service.agreement.problem = await recovery.compare()
    if service.agreement.problem is None:
        await expire_outdated_verdicts(service)
    service.agreement.established.set()
