"""Every replica's task: checks all history, again and again."""

import time

from terret_ledger.application import LedgerService
from terret_runtime.tasks import run_every

RESCAN_BROKEN_S = 30


async def periodic_verify(service: LedgerService, interval_s: float) -> None:
    """Verify at each interval, and sooner while the chain is broken, so that a repair is noticed."""
    verified_at: float | None = None

    async def verify_if_due() -> None:
        nonlocal verified_at
        pause_s = min(interval_s, RESCAN_BROKEN_S) if service.chain.alarm else interval_s
        if verified_at is None or time.monotonic() - verified_at >= pause_s:
            await service.verify()
            verified_at = time.monotonic()

    await run_every(min(1, interval_s), verify_if_due)
