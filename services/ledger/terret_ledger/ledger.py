"""The ledger's parts, and the work that it does by itself."""

import asyncio

from terret.api.operations import Problem
from terret.errors import Refused
from terret.events import Actor
from terret_ledger.chain import Chain, Entry
from terret_ledger.custody import Custody
from terret_ledger.live import Live
from terret_ledger.scan import scan
from terret_ledger.settings import LedgerSettings
from terret_ledger.shelf import Shelf
from terret_ledger.store import Head
from terret_ledger.writer import Writer
from terret_runtime.service import Runtime

PUBLISH_EVERY_S = 0.2
RESCAN_BROKEN_S = 30


class Ledger:
    def __init__(self, runtime: Runtime, settings: LedgerSettings) -> None:
        self._log, self._settings = runtime.log, settings
        shelf = Shelf(settings.checkpoint_dir or settings.data_dir / "checkpoints")
        self.chain = Chain(runtime)
        self.custody = Custody(runtime, settings, self.chain, shelf)
        self.writer = Writer(self.chain, self.custody)
        self.live = Live(self.chain, shelf, runtime.key("live"))

    async def erase(self, index: int, actor: Actor, reason: str, ref: str | None) -> int:
        """Erase an entry's body, and give the entry that records it. Doing so again changes nothing."""
        async with self._log.transaction() as transaction, self.writer.appending(transaction) as pen:
            [entry] = await self.chain.read(transaction.sql, self.chain.head, [index])
            if (record := entry.line.erased_by) is None:
                self._check_erasable(entry)
                record = pen.erase(entry.leaf, entry.body, actor, reason, ref)
        if self.chain.database.embedded:
            async with self.chain.database.read() as sql:
                await sql.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        await self.custody.publish()
        return record

    async def lead(self) -> None:
        """Notice a restored database before anything else is appended, and have each new head witnessed."""
        self.writer.has_looked_outside = False
        while True:
            head = await self.chain.refresh()
            if not self.chain.alarm and self._is_in_doubt(head):
                self.writer.has_looked_outside = False
                async with self._log.transaction() as transaction, self.writer.appending(transaction):
                    pass
            head, _ = await self.custody.publish(insist=True)
            await asyncio.sleep(PUBLISH_EVERY_S)
            await self._await_change(head, 60 if self.custody.is_witnessed(head) or not head.size else 1)

    async def follow(self) -> None:
        """Keep this replica's view, and its copy of each live version, fresh while nobody asks."""
        while True:
            head = await self.chain.refresh()
            await self.live.keep_copies()
            await asyncio.sleep(PUBLISH_EVERY_S / 4)
            await self._await_change(head)

    async def patrol(self) -> None:
        while True:
            await scan(self.chain)
            for waited in range(int(self._settings.scan_interval_s) or 1):
                await asyncio.sleep(min(1, self._settings.scan_interval_s))
                if self.chain.alarm and waited >= RESCAN_BROKEN_S:
                    break

    async def problems(self) -> list[Problem]:
        head, _ = await self.custody.publish(insist=True)
        if alarm := self.chain.alarm:
            remedy = (
                "Keep a copy of the database as evidence, and restore a backup: the ledger refills itself."
            )
            return [Problem(f"The chain is broken, so nothing is recorded or released. {alarm}", remedy)]
        if head.size and not self.custody.is_witnessed(head):
            return [
                Problem(
                    "The newest checkpoint is not cosigned.", "Check that the gate runs and reaches NATS."
                )
            ]
        return []

    def _is_in_doubt(self, head: Head) -> bool:
        if not self.writer.has_looked_outside or self.chain.forsaken:
            return True
        reply = self.custody.reply
        return reply is not None and (bool(reply.refusal) or (head.size > 0 and not head.witnessed))

    async def _await_change(self, head: Head, timeout: float | None = None) -> None:
        async def moved() -> bool:
            return await self.chain.refresh() != head

        await self._log.changed.until(moved, timeout)

    def _check_erasable(self, entry: Entry) -> None:
        if entry.leaf.source == "ledger":
            raise Refused("What the ledger records of itself cannot be erased.")
        if agent := self.chain.book.agents.get(entry.leaf.agent or ""):
            serving = agent.timeline[-1]
            needed = {serving.digest, serving.canary and serving.canary.digest}
            needed |= {one.digest for one in agent.changes.values() if one.state in ("proposed", "accepted")}
            if any(entry.leaf.index in agent.holders.get(digest or "", ()) for digest in needed):
                raise Refused(
                    "This entry holds a version that is live or may yet go live. Replace or decline it first."
                )
