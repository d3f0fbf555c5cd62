"""A provider's rate limit, shared by all the runs of a worker."""

import asyncio
import contextlib
import random
import time
from collections.abc import Mapping

FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 60.0


class RateLimit:
    """Once one call is told to wait, all calls to that model wait."""

    def __init__(self) -> None:
        self._closed_until = 0.0
        self._backoff_s = FIRST_WAIT_S

    @property
    def wait_s(self) -> float:
        """How long calls must still wait."""
        return max(0.0, self._closed_until - time.monotonic())

    async def wait(self) -> None:
        """Wait until calls may go again. They leave in random order, so that no run is always last."""
        while self.wait_s:  # noqa: ASYNC110  (another call may have put it off)
            await asyncio.sleep(self.wait_s * random.uniform(1, 1.2))

    def close(self, headers: Mapping[str, str]) -> None:
        """Hold calls back for as long as a reply's headers ask, or else with exponential backoff."""
        wait_s = _asked_wait_s(headers)
        if wait_s is None:
            if self.wait_s:
                return  # this call left before the limit was known
            wait_s = self._backoff_s
            self._backoff_s = min(2 * wait_s, LONGEST_WAIT_S)
        self._closed_until = max(self._closed_until, time.monotonic() + min(wait_s, LONGEST_WAIT_S))

    def note_success(self) -> None:
        """Start the backoff anew."""
        self._backoff_s = FIRST_WAIT_S


def _asked_wait_s(headers: Mapping[str, str]) -> float | None:
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.0, unit_s * float(headers[name]))
    return None
