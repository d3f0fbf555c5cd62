"""A cap on spending. The most that a call can cost is reserved before it is sent."""

import asyncio
from math import inf


class Budget:
    """A cap that the calls of one process share."""

    def __init__(self, cap_usd: float = inf) -> None:
        self.cap_usd = cap_usd
        self.paid_usd = 0.0
        self.is_closed = False
        """Whether whoever set the cap wants no more runs."""
        self._reservations: list[float] = []
        self._settled = asyncio.Event()

    @property
    def reserved_usd(self) -> float:
        """The most that the calls in flight can cost."""
        return sum(self._reservations)

    @property
    def left_usd(self) -> float:
        """What is left if the calls in flight cost nothing."""
        return self.cap_usd - self.paid_usd

    @property
    def free_usd(self) -> float:
        """What is left if the calls in flight cost all that they can."""
        return self.left_usd - self.reserved_usd

    async def reserve(self, usd: float) -> bool:
        """Set money aside, waiting for calls in flight where they hold it. False if it cannot be had."""
        while usd and usd > self.free_usd:
            if usd > self.left_usd:
                return False
            self._settled.clear()
            await self._settled.wait()
        self._reservations.append(usd)
        return True

    def settle(self, reserved_usd: float, paid_usd: float) -> None:
        """End a reservation, and count what was paid."""
        self._reservations.remove(reserved_usd)
        self.charge(paid_usd)

    def charge(self, usd: float) -> None:
        """Count money that has been paid."""
        self.paid_usd += usd
        self._settled.set()
