"""The evidence pack: a report as a ZIP, with the entries and signatures that prove it."""

import asyncio
from hashlib import sha256
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from terret.ledger.entry import Line, encode
from terret.ledger.notes import Note
from terret.ledger.pack import Manifest
from terret_ledger.chain.checkpoints import CheckpointSigner
from terret_ledger.chain.view import Chain
from terret_ledger.report.contents import Report
from terret_ledger.report.page import render_page
from terret_ledger.report.spreadsheets import changes_csv, exceptions_csv


async def write_pack(chain: Chain, signer: CheckpointSigner, report: Report, target: IO[bytes]) -> None:
    """Write the pack, which `terret ledger verify` checks once it is unpacked."""
    files = {
        "report.html": await render_page(chain, report),
        "changes.csv": changes_csv(report.changes, report.state),
        "exceptions.csv": exceptions_csv(report),
    }
    hashes = {name: sha256(data).hexdigest() for name, data in files.items()}
    with ZipFile(target, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("entries.jsonl", "w", force_zip64=True) as file:
            hashes["entries.jsonl"] = await _write_entries(chain, report, file)
        manifest = Manifest(report.scope, report.checkpoint.text, hashes, report.proves_completeness)
        files |= _signature_files(signer, manifest, report.checkpoint)
        for name, data in files.items():
            await asyncio.to_thread(archive.writestr, name, data)


async def _write_entries(chain: Chain, report: Report, file: IO[bytes]) -> str:
    """Write each entry with its proof. Gives the SHA-256 of all that was written."""
    digest = sha256()
    async for page in chain.reader.read_pages(report.head, report.whole_entries | report.leaf_entries):
        for leaf, line in page:
            shown = line if leaf.index in report.whole_entries else Line(line.leaf, proof=line.proof)
            text = encode(shown) + b"\n"
            file.write(text)
            digest.update(text)
    return digest.hexdigest()


def _signature_files(signer: CheckpointSigner, manifest: Manifest, checkpoint: Note) -> dict[str, bytes]:
    files = {
        "manifest": str(signer.sign(str(manifest))),
        "checkpoint": str(checkpoint),
        "key": "".join(f"{key}\n" for key in reversed(signer.keys)),
    }
    is_cosigned = len(checkpoint.signatures) > len(signer.keys)
    if signer.witness_reply and is_cosigned:
        files["witness"] = f"{signer.witness_reply.key}\n"
    return {name: text.encode() for name, text in files.items()}
