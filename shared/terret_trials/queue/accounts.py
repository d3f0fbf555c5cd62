"""Caps that hold across workers and their restarts.

A process sends a call only against a lease that is already in the database. The lease has some slack, so most
calls wait for no write, and what they cost is written just behind them.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Row, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import DatabaseDown
from terret_runtime.database import Database, upsert
from terret_runtime.retry import keep_running
from terret_trials.gateway.budget import Budget
from terret_trials.queue.tables import spending
from terret_trials.runs import Cap

ACCOUNT_ROW = ""
"""The holder of an account's own row, which is locked while a lease is taken."""
WRITE_EVERY_S = 0.05
HEARTBEAT_S = 1.0
SILENCE_S = 10.0
"""A holder that has not written for this long is taken to be dead."""
SLACK_CALLS = 16
SLACK_SHARE = 0.25
"""A lease covers some more calls than are in flight, but only with this share of the money that is free."""
REMEMBERED_ACCOUNTS = 256


class LeasedBudget(Budget):
    """One process's part of an account."""

    def __init__(self, database: Database, cap: Cap) -> None:
        super().__init__(cap.usd)
        self._database = database
        self._cap = cap
        self._holder = secrets.token_hex(8)
        self._lease_usd = 0.0
        self._others_usd = 0.0
        """What other holders have leased."""
        self._others_unspent_usd = 0.0
        """The part of that which living holders may yet give back."""
        self._dearest_ceiling_usd = 0.0
        self._writing = asyncio.Lock()
        self._changed = asyncio.Event()
        self._renewed_at = 0.0
        self._users = 0
        self._writer: asyncio.Task[None] | None = None

    @property
    def left_usd(self) -> float:
        if self.is_closed:
            return 0
        return self._own_share_usd - self.paid_usd + self._others_unspent_usd

    @property
    def free_usd(self) -> float:
        return 0 if self.is_closed else self._own_share_usd - self._owed_usd

    @contextlib.asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """Keep the account up to date. On leaving, it has all that has been paid so far."""
        self._users += 1
        try:
            if not self._writer:
                self._writer = asyncio.create_task(keep_running(self._write_changes))
                await self._renew()
            yield
        finally:
            self._users -= 1
            await self._renew()
            if self._writer and not self._users:
                self._writer.cancel()
                self._writer = None

    async def reserve(self, usd: float) -> bool:
        self._dearest_ceiling_usd = max(self._dearest_ceiling_usd, usd)
        while usd and not self._covers(usd):
            with contextlib.suppress(DatabaseDown):
                await self._renew(wanted_usd=usd)
                if self._covers(usd):
                    break
                if usd > self.left_usd:
                    return False
            await self._wait_for_settlement()
        self._reservations.append(usd)
        self._changed.set()
        return True

    def charge(self, usd: float) -> None:
        super().charge(usd)
        self._changed.set()

    @property
    def _owed_usd(self) -> float:
        return self.paid_usd + self.reserved_usd

    @property
    def _own_share_usd(self) -> float:
        return self._cap.usd - self._cap.earlier_usd - self._others_usd

    def _covers(self, usd: float) -> bool:
        return self._owed_usd + usd <= self._lease_usd

    async def _wait_for_settlement(self) -> None:
        """Wait until a call of this process has ended, or it is time to look at those of others."""
        self._settled.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(HEARTBEAT_S / 4):
                await self._settled.wait()

    async def _write_changes(self) -> None:
        while self._users:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_S):
                    await self._changed.wait()
            is_due = time.monotonic() - self._renewed_at >= HEARTBEAT_S
            await asyncio.shield(self._renew() if is_due else self._record())
            await asyncio.sleep(WRITE_EVERY_S)
        self._writer = None

    async def _record(self) -> None:
        """Write what has been paid, and leave the lease as it is."""
        async with self._writing, self._database.write(alone=False) as sql:
            await self._store_row(sql, max(self._lease_usd, self._owed_usd))

    async def _renew(self, wanted_usd: float = 0) -> None:
        """Write what has been paid, and lease what is owed, `wanted_usd` if it is free, and some slack."""
        async with self._writing:
            if wanted_usd and self._covers(wanted_usd):
                return
            async with self._database.write(alone=False) as sql:
                account = self._cap.account
                await upsert(sql, spending, [{"account": account, "holder": ACCOUNT_ROW, "paid_usd": 0}])
                self._note_others((await sql.execute(select(spending).filter_by(account=account))).all())
                lease_usd = self._next_lease_usd(wanted_usd)
                self._lease_usd = min(self._lease_usd, lease_usd)  # calls go on during the write
                await self._store_row(sql, lease_usd)
            self._lease_usd = lease_usd
            self._renewed_at = time.monotonic()

    async def _store_row(self, sql: AsyncConnection, lease_usd: float) -> None:
        self._changed.clear()
        key = {"account": self._cap.account, "holder": self._holder}
        figures = {"paid_usd": self.paid_usd, "owed_usd": self._owed_usd, "leased_usd": lease_usd}
        await upsert(sql, spending, [key | figures | {"seen_at": time.time()}])

    def _note_others(self, rows: Sequence[Row[*tuple[Any, ...]]]) -> None:
        others = [row for row in rows if row.holder != self._holder]
        self.is_closed = any(row.closed for row in others)
        self._others_usd = sum(row.leased_usd for row in others)
        self._others_unspent_usd = sum(row.leased_usd - row.paid_usd for row in others if _is_alive(row))

    def _next_lease_usd(self, wanted_usd: float) -> float:
        if not self._users or wanted_usd > self.free_usd:
            return self._owed_usd
        slack_usd = min(SLACK_CALLS * self._dearest_ceiling_usd, SLACK_SHARE * (self.free_usd - wanted_usd))
        return self._owed_usd + wanted_usd + slack_usd


class Accounts:
    """A service's accounts, for its workers and for the service itself."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._budgets: LRUCache[Cap, LeasedBudget] = LRUCache(REMEMBERED_ACCOUNTS)

    @contextlib.asynccontextmanager
    async def budget(self, cap: Cap | None) -> AsyncIterator[Budget]:
        """The budget from which to pay for calls under a cap."""
        if cap is None:
            yield Budget()
            return
        budget = self._budgets.setdefault(cap, LeasedBudget(self._database, cap))
        async with budget.in_use():
            yield budget

    async def spent_usd(self, account: str) -> float:
        """What has been paid from an account. A call whose end nobody saw counts at its ceiling."""
        return float(sum(row.owed_usd for row in await self._rows(account)))

    async def close(self, account: str) -> None:
        """Stop all spending from an account, and wait a little for the calls that are in flight."""
        async with self._database.write(alone=False) as sql:
            await upsert(sql, spending, [{"account": account, "holder": ACCOUNT_ROW, "closed": True}])
        give_up_at = time.monotonic() + SILENCE_S
        while time.monotonic() < give_up_at:
            if not any(row.leased_usd > row.paid_usd and _is_alive(row) for row in await self._rows(account)):
                return
            await asyncio.sleep(2 * WRITE_EVERY_S)

    async def _rows(self, account: str) -> Sequence[Row[*tuple[Any, ...]]]:
        async with self._database.read() as sql:
            return (await sql.execute(select(spending).filter_by(account=account))).all()


def _is_alive(row: Row[*tuple[Any, ...]]) -> bool:
    return bool(time.time() - row.seen_at < SILENCE_S)
