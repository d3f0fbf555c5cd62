"""At its start, each replica checks its record before it writes to it."""

from terret_gate.application import GateService
from terret_gate.application.recovery import Recovery


async def compare_with_ledger(service: GateService, recovery: Recovery) -> None:
    """Compare the log with the ledger, and then let writes go on or be refused."""
    service.agreement.problem = await recovery.compare()
    service.agreement.established.set()
