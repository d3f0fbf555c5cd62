"""The leader's task that tells the ledger which roles this service honours."""

import asyncio
import time
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress

from terret.errors import Unavailable
from terret_runtime.grants import GrantReport
from terret_runtime.messaging.bus import Bus
from terret_runtime.messaging.topology import grant_report
from terret_runtime.web.auth import Authenticator

LOOK_EVERY_S = 1
REPEAT_EVERY_S = 60
"""A ledger that was restored from a backup learns the present grants from the next repeat."""


async def report_grants(authenticator: Authenticator, send: Callable[[GrantReport], Awaitable[None]]) -> None:
    """Report each set of grants that the service comes to honour, in order, once the ledger answers."""
    unreported = authenticator.grant_changes
    unreported.clear()  # those were for the last leader to report
    repeat_at = 0.0
    while True:
        authenticator.reload_tokens()
        if not unreported and time.monotonic() >= repeat_at:
            unreported.append(GrantReport(grants=authenticator.grants))
        with suppress(Unavailable):
            while unreported:
                await send(unreported[0])
                unreported.popleft()
                repeat_at = time.monotonic() + REPEAT_EVERY_S
        await asyncio.sleep(LOOK_EVERY_S)


async def send_to_ledger(bus: Bus, report: GrantReport) -> None:
    """Send a report, and wait until it is recorded."""
    message = zlib.compress(report.model_dump_json(exclude_none=True).encode())
    if not await bus.ask(grant_report(bus.service).subject, message):
        raise Unavailable("The ledger records nothing now.")
