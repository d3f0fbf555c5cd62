"""Holds back the gate's writes until its log is known to agree with the ledger."""

import asyncio
import time
from contextlib import suppress

from terret.api.operations import Problem
from terret.errors import DatabaseDown, Refused

GRACE_S = 3.0
"""For how long after a start a command that only stops things waits for the ledger."""
WAIT_S = 10.0
"""How long any other write waits for it, before it fails."""

LEDGER_SILENT = Problem(
    "The ledger has not answered since the gate started, so the gate only rolls back, freezes and declines.",
    "Start the ledger. If it runs, NATS may have an older release's accounts: "
    "run `terret secrets` again, and apply what it writes.",
)


class Disagrees(Refused, DatabaseDown):
    """The gate's log is not the one that the ledger has recorded. Background work waits, as in an outage."""


class LedgerAgreement:
    """What is known of whether the gate's log is the one that the ledger has recorded.

    A gate cannot tell by itself that it was restored from a backup, so it asks at each start.
    """

    def __init__(self) -> None:
        self.problem: Problem | None = None
        """How the two are known to disagree."""
        self.established = asyncio.Event()
        """Set while nothing is left to compare."""
        self.established.set()
        self._grace_ends = 0.0

    def require(self) -> None:
        """Make writes wait until the comparison is `established`."""
        self.established.clear()
        self._grace_ends = time.monotonic() + GRACE_S

    async def allow_write(self) -> None:
        """Wait for the comparison, and raise unless it found that the logs agree."""
        await self._wait(WAIT_S)
        if not self.established.is_set():
            raise DatabaseDown(f"{LEDGER_SILENT.problem} {LEDGER_SILENT.remedy}")

    async def allow_stop(self) -> None:
        """Raise only if the logs are known to disagree, so that a rollback never needs the ledger."""
        await self._wait(self._grace_ends - time.monotonic())

    async def problems(self) -> list[Problem]:
        """A check for `terret doctor`."""
        if self.problem:
            return [self.problem]
        if not self.established.is_set() and time.monotonic() > self._grace_ends:
            return [LEDGER_SILENT]
        return []

    async def _wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.established.wait()
        if self.problem:
            raise Disagrees(f"{self.problem.problem} {self.problem.remedy}")
