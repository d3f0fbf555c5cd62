"""Signs checkpoints, and keeps them where the database cannot take them back: a folder, and the gate."""

import asyncio
import logging
import time
from contextlib import nullcontext, suppress
from hashlib import sha256

import msgspec
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import Invalid, Unavailable
from terret.ledger.entry import Line, encode
from terret.ledger.notes import Checkpoint, Note, Signer
from terret.ledger.witness import Reply, Request
from terret.model import now
from terret_ledger import metrics
from terret_ledger.chain import Chain
from terret_ledger.settings import LedgerSettings
from terret_ledger.shelf import Shelf
from terret_ledger.store import Head
from terret_runtime.messaging.topology import WITNESS
from terret_runtime.service import Runtime

logger = logging.getLogger("terret.ledger")
SILENCE_S = 10
PATIENCE_S = (0.1, 0.2, 0.4, 1.5)
"""A question to a gate that is not listening yet is lost with no sign, so it is soon asked again."""


class Custody:
    def __init__(self, runtime: Runtime, settings: LedgerSettings, chain: Chain, shelf: Shelf) -> None:
        self._bus, self._chain, self._shelf = runtime.bus, chain, shelf
        self.name = settings.log_name or f"terret/{sha256(runtime.key('name')).hexdigest()[:12]}"
        self._signers = [
            Signer(self.name, runtime.key(f"signing {key.get_secret_value()}"))
            for key in settings.signing_keys
        ]
        self.keys = tuple(str(signer.key) for signer in self._signers)
        self.reply: Reply | None = None
        """The witness's last."""
        self._signed = self._cosigned = Note("", [])
        self._turn, self._silent_until = asyncio.Lock(), 0.0

    def sign(self, text: str) -> Note:
        return Note(text, [signer.sign(text) for signer in reversed(self._signers)])

    async def checkpoint(self, head: Head) -> Note:
        """Sign a committed head. It is in the folder before anyone sees it."""
        text = str(head.checkpoint)
        if known := next((note for note in (self._cosigned, self._signed) if note.text == text), None):
            return known
        note = self.sign(text)
        await asyncio.to_thread(self._shelve, head, str(note).encode(), set(self._chain.book.erased))
        self._signed = note
        return note

    async def publish(self, insist: bool = False) -> tuple[Head, Note]:
        """The newest checkpoint, cosigned if the witness agrees. Few callers wait for one that is silent."""
        asks = insist or time.monotonic() > self._silent_until
        async with self._turn if asks else nullcontext():
            head = await self._chain.refresh()
            note = await self.checkpoint(head)
            if asks and head.size and not self._chain.alarm and not self.is_witnessed(head):
                with suppress(Unavailable):
                    note = await self._witness(head, note)
            return head, note

    def is_witnessed(self, head: Head) -> bool:
        return self._cosigned.text == str(head.checkpoint)

    async def ask(self, request: Request) -> Reply:
        for patience in PATIENCE_S:
            with suppress(Unavailable):
                answer = await self._bus.ask(WITNESS.subject, encode(request), patience)
                self.reply, self._silent_until = msgspec.json.decode(answer, type=Reply), 0.0
                return self.reply
        self._silent_until = time.monotonic() + SILENCE_S
        raise Unavailable("The gate does not answer as a witness.")

    def remembered(self) -> tuple[list[str], set[str]]:
        """The checkpoints and the erasures that the folder and the witness know of."""
        kept = self._shelf.read("checkpoint")
        notes = [kept.decode(errors="replace")] if kept and (old := _parse(kept)) and old.size else []
        erased = set((self._shelf.read("erased") or b"").decode(errors="replace").split())
        if self.reply and self.reply.memory.checkpoint:
            notes.append(self.reply.memory.checkpoint)
            erased.update(self.reply.memory.erased)
        return notes, erased

    async def accounts_for(self, head: Head, note: str, sql: AsyncConnection | None = None) -> bool:
        """Whether the log extends this checkpoint, or has admitted that it does not."""
        old = Checkpoint.parse(note)
        return self._admission(old) is not None or await self._chain.contains(head, old, sql)

    async def _witness(self, head: Head, note: Note) -> Note:
        for _ in range(2):  # another replica may have been there since
            seen = (self.reply or await self.ask(Request())).memory
            request = Request(str(note), sorted(self._chain.book.erased - {*seen.erased}))
            if seen.checkpoint:
                old = Checkpoint.parse(seen.checkpoint)
                request.proof = await self._chain.descent(head, min(old.size, head.size))
                request.epoch = await self._epoch(head, old)
            if cosignature := (reply := await self.ask(request)).cosignature:
                self._cosigned = Note(note.text, [*note.signatures, cosignature])
                metrics.witnessed.set(head.size)
                return self._cosigned
        logger.warning("The witness did not cosign. %s", reply.refusal)
        return note

    async def _epoch(self, head: Head, old: Checkpoint) -> Line | None:
        if (index := self._admission(old)) is None or index >= head.size:
            return None
        async with self._chain.database.read() as sql:
            return (await self._chain.read(sql, head, [index]))[0].line

    def _admission(self, old: Checkpoint) -> int | None:
        epochs = self._chain.book.epochs.items()
        return next((index for index, epoch in epochs if old in map(Checkpoint.parse, epoch.abandoned)), None)

    def _shelve(self, head: Head, note: bytes, erased: set[str]) -> None:
        def is_older(kept: bytes) -> bool:
            if not (old := _parse(kept)) or not old.size:
                return True
            if old.origin == head.checkpoint.origin:
                return old.size < head.size
            return old.origin in head.origins or self._admission(old) is not None

        try:
            if erased:
                erased |= self.remembered()[1]
                self._shelf.put("erased", "".join(f"{event}\n" for event in sorted(erased)).encode())
            for name in ("checkpoint", f"daily/{now():%Y-%m-%d}.checkpoint"):
                self._shelf.put(name, note, is_older)
        except OSError as error:
            raise Unavailable(f"The folder for checkpoints cannot be written: {error.strerror}.") from error


def _parse(kept: bytes) -> Checkpoint | None:
    try:
        return Checkpoint.parse(kept.decode(errors="replace"))
    except Invalid:
        logger.error("A file in the folder for checkpoints is damaged, and is passed over.")
        return None
