"""The one way to append. It checks the tail first, and never goes on from a log that was cut back."""

import logging
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from typing import Any

import msgspec
from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import Unavailable
from terret.events import Actor
from terret.ledger.entry import UNTALLIED, Leaf, canonical, commit, encode, timestamp
from terret.ledger.merkle import Tree, hash_leaf
from terret.ledger.notes import Checkpoint
from terret.ledger.verify import Broken, read_leaf
from terret.ledger.witness import Request
from terret.model import new_id, now
from terret_ledger.chain import Chain
from terret_ledger.custody import Custody
from terret_ledger.erasure import Redactor
from terret_ledger.events import BodyErased, EpochStarted, KeysChanged, OwnEvent
from terret_ledger.store import Head
from terret_ledger.tables import entries
from terret_runtime.eventlog.transaction import Transaction

logger = logging.getLogger("terret.ledger")
ITSELF = Actor(name="ledger", machine=True)
AGAIN = "It was erased before the log was restored."


def _spelt(statement: str) -> dict[str, str]:
    """By dialect. PostgreSQL numbers its parameters."""
    numbers = count(1)
    return {"sqlite": statement, "postgresql": re.sub(r"\?", lambda _: f"${next(numbers)}", statement)}


_COLUMNS = [column.name for column in entries.c if column.name != "erased_by"]
# In the driver's own words, since SQLAlchemy's work on them would double the cost of an append.
_INSERT = _spelt(f"INSERT INTO entries ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})")
_MOVE = _spelt("INSERT INTO head VALUES (1, ?) ON CONFLICT (id) DO UPDATE SET sealed = excluded.sealed")
_erase = (
    entries.update()
    .where(entries.c.position == bindparam("index"))
    .values(body=None, salt=None, erased_by=bindparam("by"))
)


class Pen:
    """The entries of one transaction, chained as they are added."""

    def __init__(self, head: Head, redactor: Redactor) -> None:
        self._redactor, self.to_erase = redactor, set[str]()
        self.origins, self.keys, self.witnessed = head.origins, head.keys, head.witnessed
        self._tree, self._previous, self._tally = Tree(head.size, head.peaks), head.previous, head.tally
        self._time = max(head.time, timestamp(now()))
        self.rows: list[tuple[Any, ...]] = []
        self.erasures: list[dict[str, int]] = []

    def add(self, source: str, sequence: int, type: str, agent: str, body: dict[str, Any]) -> None:
        leaf = self._chain(source, sequence, type, agent, body)
        if self.to_erase and f"{source}:{sequence}" in self.to_erase:
            self.erase(leaf, body, ITSELF, AGAIN)

    def note(self, event: OwnEvent, agent: str | None = None, erases: int | None = None) -> Leaf:
        return self._chain("ledger", None, event.type, agent, event.model_dump(mode="json"), erases)

    def erase(
        self, leaf: Leaf, body: dict[str, Any], actor: Actor, reason: str, ref: str | None = None
    ) -> int:
        event, facts = f"{leaf.source}:{leaf.sequence}", self._redactor.facts(body)
        record = BodyErased(
            at=now(), entry=leaf.index, event=event, actor=actor, reason=reason, ref=ref, facts=facts
        )
        index = self.note(record, leaf.agent, leaf.index).index
        self.erasures.append({"index": leaf.index, "by": index})
        return index

    @property
    def head(self) -> Head:
        size, peaks = self._tree.size, tuple(self._tree.peaks)
        return Head(
            self.origins, size, peaks, self._previous, self._time, self._tally, self.keys, self.witnessed
        )

    def _chain(
        self,
        source: str,
        sequence: int | None,
        type: str,
        agent: str | None,
        body: dict[str, Any],
        erases: int | None = None,
    ) -> Leaf:
        index, time, salt, data = self._tree.size, self._time, os.urandom(16).hex(), canonical(body)
        self._tally += (governs := source != UNTALLIED)
        leaf = Leaf(
            index,
            self._previous,
            time,
            type,
            agent,
            source,
            sequence,
            self._tally,
            commit(salt, data),
            erases,
        )
        nodes = self._tree.add(node := hash_leaf(text := encode(leaf)))
        self._previous, tally = node.hex(), self._tally if governs else None
        self.rows.append((index, nodes, time, type, agent, source, sequence, tally, erases, text, salt, data))
        return leaf


class Writer:
    def __init__(self, chain: Chain, custody: Custody) -> None:
        self._chain, self._custody = chain, custody
        self.has_looked_outside = False
        """Whether the log was compared with the checkpoints that are kept outside the database."""

    @asynccontextmanager
    async def appending(self, transaction: Transaction) -> AsyncIterator[Pen]:
        """Once in a transaction, before anything else is written to the chain."""
        chain, sql = self._chain, transaction.sql
        head = await chain.follow(sql)
        if not chain.alarm:
            await self._check_tail(sql, head)
        if chain.alarm:
            raise Unavailable(f"The ledger appends nothing while its chain is broken. {chain.alarm}")
        pen = Pen(head, chain.redactor)
        pen.to_erase = chain.book.erased
        if looks := not (self.has_looked_outside and head.size) or chain.forsaken is not None:
            await self._look_outside(sql, head, pen)
        pen.witnessed |= self._custody.reply is not None
        yield pen
        if pen.rows:
            await sql.exec_driver_sql(_INSERT[sql.dialect.name], pen.rows)
        if pen.erasures:
            await sql.execute(_erase, pen.erasures)
        if (written := pen.head).size:
            await sql.exec_driver_sql(_MOVE[sql.dialect.name], (chain.seal.close(written),))

        def committed() -> None:
            chain.written = written
            if looks:
                self.has_looked_outside, chain.forsaken = True, None

        transaction.after_commit.append(committed)

    async def _check_tail(self, sql: AsyncConnection, head: Head) -> None:
        row, last = await self._chain.lookups.tail(sql), head.size - 1
        try:
            if (index := row.position if row else -1) != last:
                raise Broken(
                    min(index, last) + 1, "is missing." if index < last else "is past the sealed head."
                )
            if row and hash_leaf(row.leaf).hex() != head.previous:
                raise Broken(last, "was changed: it is not the tail of the last checkpoint.")
            if row:
                read_leaf(row.line, last)
        except Broken as alarm:
            self._chain.sound(alarm)

    async def _look_outside(self, sql: AsyncConnection, head: Head, pen: Pen) -> None:
        custody = self._custody
        try:
            await custody.ask(Request())
        except Unavailable:
            if head.witnessed:
                raise Unavailable(
                    "The ledger waits for the gate to say which checkpoint it saw last."
                ) from None
        notes, erased = custody.remembered()
        if self._chain.forsaken:
            notes.append(str(self._chain.forsaken))
        abandoned = [note for note in dict.fromkeys(notes) if not await custody.accounts_for(head, note, sql)]
        if abandoned or not head.origins:
            # An origin that was never used cannot be that of a checkpoint which this log contradicts.
            is_first = custody.reply is not None and not notes
            pen.origins += (custody.name if is_first else f"{custody.name}/{new_id()}",)
        if abandoned:
            await self._start_epoch(sql, head, pen, abandoned, erased)
        if head.keys and head.keys != custody.keys:
            pen.note(KeysChanged(at=now(), before=list(head.keys), keys=list(custody.keys)))
        pen.keys = custody.keys

    async def _start_epoch(
        self, sql: AsyncConnection, head: Head, pen: Pen, abandoned: list[str], erased: set[str]
    ) -> None:
        size = max(Checkpoint.parse(note).size for note in abandoned)
        lost = (head.size if head.size < size else 0, size - 1)
        logger.critical("The database lacks entries %d to %d as they were signed. A new epoch begins.", *lost)
        due = erased - pen.to_erase
        pen.note(
            EpochStarted(at=now(), origin=pen.origins[-1], abandoned=abandoned, lost=lost, erased=sorted(due))
        )
        pen.to_erase = pen.to_erase | due
        if due:
            name = entries.c.source + ":" + entries.c.sequence.cast(entries.c.source.type)
            present = await sql.scalars(select(entries.c.position).where(name.in_(due)))
            for leaf, line in await self._chain.read(sql, head, present.all()):
                if line.body:
                    pen.erase(leaf, msgspec.json.decode(line.body), ITSELF, AGAIN)
