"""The one way to append. It checks the last entry first, and notices a database that was restored."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import Text, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import Unavailable
from terret.ledger.merkle import hash_leaf
from terret.ledger.notes import Checkpoint
from terret.ledger.verify import Broken, read_leaf
from terret.ledger.witness import WitnessRequest
from terret.model import new_id, now
from terret_ledger.chain.batch import ERASED_BEFORE_RESTORE, LEDGER, EntryBatch
from terret_ledger.chain.checkpoints import CheckpointSigner
from terret_ledger.chain.head import Head
from terret_ledger.chain.store import EntryRow
from terret_ledger.chain.view import Chain
from terret_ledger.domain.records import EpochStarted, KeysChanged
from terret_ledger.tables import entries
from terret_runtime.eventlog.transaction import Transaction

logger = logging.getLogger("terret.ledger")

WAITS_FOR_WITNESS = "The ledger waits for the gate to say which checkpoint it saw last."


class ChainWriter:
    """Appends batches of entries."""

    def __init__(self, chain: Chain, signer: CheckpointSigner) -> None:
        self._chain = chain
        self._signer = signer
        self.checked_for_restore = False
        """Whether the log was compared with the checkpoints that are kept outside the database."""

    @asynccontextmanager
    async def appending(self, transaction: Transaction) -> AsyncIterator[EntryBatch]:
        """A batch that is stored when the block ends. A transaction can have only one."""
        chain = self._chain
        head = await self._verified_head(transaction.sql)
        batch = EntryBatch(head, chain.redactor, chain.state.erased_events)
        must_check = not self.checked_for_restore or not head.size or chain.checkpoint_before_restore
        if must_check:
            await self._check_for_restore(transaction.sql, head, batch)
            self._record_new_keys(head, batch)
        if self._signer.witness_reply:
            batch.witnessed = True
        yield batch
        new_head = batch.head
        await chain.store.append(transaction.sql, batch.rows, batch.erasures, new_head)

        def after_commit() -> None:
            chain.last_written = new_head
            if must_check:
                self.checked_for_restore = True
                chain.checkpoint_before_restore = None

        transaction.after_commit.append(after_commit)

    async def _verified_head(self, sql: AsyncConnection) -> Head:
        chain = self._chain
        head = await chain.refresh_in(sql)
        if not chain.alarm:
            try:
                _check_last_row(head, await chain.store.last_row(sql))
            except Broken as alarm:
                chain.reader.set_alarm(alarm)
        if chain.alarm:
            raise Unavailable(f"The ledger appends nothing while its chain is broken. {chain.alarm}")
        return head

    async def _check_for_restore(self, sql: AsyncConnection, head: Head, batch: EntryBatch) -> None:
        """Begin a new epoch if the log does not extend a checkpoint that was signed for it."""
        signer = self._signer
        try:
            await signer.ask_witness(WitnessRequest())
        except Unavailable:
            if head.witnessed:
                raise Unavailable(WAITS_FOR_WITNESS) from None
        notes = signer.known_checkpoints()
        if self._chain.checkpoint_before_restore:
            notes.append(str(self._chain.checkpoint_before_restore))
        abandoned = [note for note in dict.fromkeys(notes) if not await signer.accounts_for(sql, head, note)]
        if abandoned or not head.origins:
            # An origin that was never used cannot be that of a checkpoint which this log contradicts.
            is_first_log = signer.witness_reply is not None and not notes
            batch.origins += (signer.log_name if is_first_log else f"{signer.log_name}/{new_id()}",)
        if abandoned:
            await self._start_epoch(sql, head, batch, abandoned)

    def _record_new_keys(self, head: Head, batch: EntryBatch) -> None:
        keys = self._signer.keys
        if head.keys and head.keys != keys:
            batch.add_record(KeysChanged(at=now(), before=list(head.keys), keys=list(keys)))
        batch.keys = keys

    async def _start_epoch(
        self, sql: AsyncConnection, head: Head, batch: EntryBatch, abandoned: list[str]
    ) -> None:
        signed_size = max(Checkpoint.parse(note).size for note in abandoned)
        lost = (head.size if head.size < signed_size else 0, signed_size - 1)
        logger.critical("The database lacks entries %d to %d as they were signed. A new epoch begins.", *lost)
        to_erase = sorted(self._signer.known_erasures().difference(batch.erased_events))
        origin = batch.origins[-1]
        batch.add_record(
            EpochStarted(at=now(), origin=origin, abandoned=abandoned, lost=lost, erased=to_erase)
        )
        batch.erased_events = {*batch.erased_events, *to_erase}
        if to_erase:
            event_name = entries.c.source + ":" + entries.c.sequence.cast(Text)
            restored = await sql.scalars(select(entries.c.position).where(event_name.in_(to_erase)))
            for leaf, line in await self._chain.reader.read(sql, head, restored.all()):
                if line.body:
                    batch.erase(leaf, bytes(line.body), LEDGER, ERASED_BEFORE_RESTORE)


def _check_last_row(head: Head, row: EntryRow | None) -> None:
    stored_size = row.position + 1 if row else 0
    if stored_size < head.size:
        raise Broken(stored_size, "is missing.")
    if stored_size > head.size:
        raise Broken(head.size, "is past the sealed head.")
    if row:
        if hash_leaf(row.leaf).hex() != head.previous:
            raise Broken(row.position, "was changed: it is not the tail of the last checkpoint.")
        read_leaf(row.line(), row.position)
