"""Fetching the ledger's entries with their signed checkpoint, to verify them here or to keep them."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple
from zipfile import ZipFile

from terret.files import atomic_writer
from terret.ledger.export import FRONTIER_FILE, Finding, Trust, parse_keys, verify_stream
from terret.ledger.notes import Checkpoint, Key, Note
from terret_cli.api.ledger import LedgerApi

OPTIONAL_FILES = ("witness", "manifest", FRONTIER_FILE)
"""Only some exports and packs have these. One that an earlier left would be taken for the new one's."""


class SignedCheckpoint(NamedTuple):
    """The newest checkpoint, and the keys that verify it, each as the text of its file in an export."""

    note: Note
    keys: str
    witness_key: str
    """Empty unless the gate has cosigned this checkpoint."""

    @property
    def size(self) -> int:
        """How many entries it covers."""
        return Checkpoint.parse(self.note.text).size


def verify_running(ledger: LedgerApi, trust: Trust) -> Finding:
    """Have the service check its own tables. Its entries are then checked here, without taking its word."""
    health = ledger.verify()
    if not health.ok:
        return Finding(size=health.size, entry=health.entry, error=health.error)
    signed = _fetch_checkpoint(ledger)
    keys = parse_keys(signed.keys + signed.witness_key)
    with ledger.export(signed.size) as chunks:
        return verify_stream(_lines(chunks), signed.note, keys, trust)


def write_export(ledger: LedgerApi, folder: Path, start: int = 0) -> int:
    """Write an export from `start`, and give the log's size. An earlier one stays until all has arrived."""
    frontier = ledger.frontier(start) if start else None
    signed = _fetch_checkpoint(ledger)
    folder.mkdir(parents=True, exist_ok=True)
    with ledger.export(signed.size, start) as chunks, atomic_writer(folder / "entries.jsonl") as file:
        file.writelines(chunks)
    _remove_optional_files(folder)
    (folder / "checkpoint").write_bytes(str(signed.note).encode())
    (folder / "key").write_bytes(signed.keys.encode())
    if signed.witness_key:
        (folder / "witness").write_bytes(signed.witness_key.encode())
    if frontier:
        (folder / FRONTIER_FILE).write_text(frontier.model_dump_json())
    return signed.size


def write_pack(
    ledger: LedgerApi, folder: Path, agent: str | None, since: str | None, until: str | None
) -> list[str]:
    """Write a period's evidence pack, and give the names of its files."""
    with TemporaryFile() as download:
        with ledger.evidence_pack(agent, since, until) as chunks:
            download.writelines(chunks)
        _remove_optional_files(folder)
        with ZipFile(download) as archive:
            archive.extractall(folder)
            return archive.namelist()


def _remove_optional_files(folder: Path) -> None:
    for name in OPTIONAL_FILES:
        (folder / name).unlink(missing_ok=True)


def _fetch_checkpoint(ledger: LedgerApi) -> SignedCheckpoint:
    note = Note.parse(ledger.checkpoint())
    keys = ledger.keys()
    newest_first = "".join(f"{key}\n" for key in reversed(keys.ledger))
    is_cosigned = keys.witness and note.signed_by([Key.parse(keys.witness)])
    return SignedCheckpoint(note, newest_first, f"{keys.witness}\n" if is_cosigned else "")


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Split at line feeds alone. httpx's own `iter_lines` also breaks at U+2028, which a body may hold."""
    pending: list[bytes] = []
    for chunk in chunks:
        for piece in io.BytesIO(chunk):
            pending.append(piece)
            if piece.endswith(b"\n"):
                yield b"".join(pending)
                pending.clear()
    if pending:
        yield b"".join(pending)
