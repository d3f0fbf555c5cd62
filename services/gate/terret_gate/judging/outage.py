"""How long a judgement waits while no run works."""

import asyncio
import logging
import time

from terret.errors import Invalid
from terret_gate.settings import GateSettings

logger = logging.getLogger("terret.gate")

PROVIDER_DOWN = "The runner reports that its provider is down."
RUNS_CRASH = (
    "Runs crash or time out, whichever the version. Check the provider's key and quota, [runner] and "
    "[runner.heldout]. The errors are not shown, since they may quote held-out cases."
)


class StaysDown(Exception):
    """A provider or a runner's URL has been down for too long."""


class KeepsCrashing(Invalid):
    """Every version's runs have crashed or timed out for too long."""


class Outage:
    """The time since a judgement last made a run that worked, and what is known of the cause."""

    def __init__(self, settings: GateSettings, change: str) -> None:
        self._settings = settings
        self._change = change
        self._since = 0.0
        self.cause: str | None = None
        """None while runs work."""

    @property
    def lasted_s(self) -> float:
        """How long the outage has lasted, or 0 while runs work."""
        return time.monotonic() - self._since if self.cause else 0.0

    def end(self) -> None:
        """Note that a run has worked."""
        self.cause = None

    async def wait(self, seconds: float, cause: str, ever_answered: bool) -> None:
        """Pause, or raise once the patience for this cause has run out."""
        if self.cause is None:
            logger.warning("The judgement of %s is paused: %s", self._change, cause)
            self._since = time.monotonic()
        self.cause = cause
        patience = self._settings.longest_outage_s
        if cause == RUNS_CRASH:
            patience = min(patience, self._settings.longest_crashing_s)
        if not ever_answered:
            # An address that has never answered is more likely wrong than down.
            patience = min(patience, self._settings.first_answer_s)
        left = patience - self.lasted_s
        if left <= 0:
            error = KeepsCrashing if cause == RUNS_CRASH else StaysDown
            raise error(f"On the held-out side, nothing could be run for {patience:g} s: {cause}")
        await asyncio.sleep(min(seconds, left))
