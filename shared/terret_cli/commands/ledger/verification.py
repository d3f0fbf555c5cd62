"""Proof: `terret ledger verify`, `export` and `erase`."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from terret.errors import Invalid
from terret_cli.commands.base import Answer, command
from terret_cli.session import Session, connect

if TYPE_CHECKING:
    from terret.ledger.export import Finding, Trust

app = typer.Typer()
ledger = typer.Typer(help="What happened, and the proof of it.", no_args_is_help=True)
app.add_typer(ledger, name="ledger", rich_help_panel="Auditing")


@command(ledger)
def verify(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="An export or an evidence pack, checked offline.")
    ] = None,
    key: Annotated[Path | None, typer.Option(help="A verifier key that you got earlier.")] = None,
    checkpoint: Annotated[Path | None, typer.Option(help="A checkpoint that you kept earlier.")] = None,
) -> Answer:
    """Check an export, or else the running ledger, and name the first bad entry."""
    from terret.ledger.export import Trust, verify_export
    from terret.ledger.pack import verify_pack

    trust = Trust.read(key, checkpoint)
    if folder is None:
        with connect(audit=True) as session:
            return verify_running(session, trust)
    if not any((folder / name).exists() for name in ("entries.jsonl", "checkpoint")):
        raise Invalid(f"{folder} is not a folder with an entries.jsonl and a checkpoint. Unpack a ZIP first.")
    if (folder / "manifest").exists():
        return _answer(verify_pack(folder, trust), "The evidence pack")
    return _answer(verify_export(folder, trust), "The export")


def verify_running(session: Session, trust: "Trust | None" = None) -> Answer:
    """The service checks its own tables. Its entries are then checked here, without taking its word."""
    from terret.ledger.export import Finding, Trust, parse_keys, verify_stream
    from terret.ledger.notes import Note

    health = session.post("auditor", "/ledger/v1/verification")
    if not health["ok"]:
        return _answer(Finding(**health), "The ledger")
    signed, size = _signed(session)
    keys = parse_keys(signed["key"] + signed.get("witness", ""))
    with session.stream("auditor", "GET", "/ledger/v1/export", params={"size": size}) as response:
        lines = _lines(response.iter_bytes())
        return _answer(
            verify_stream(lines, Note.parse(signed["checkpoint"]), keys, trust or Trust()), "The ledger"
        )


@command(ledger)
def export(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> Answer:
    """Write every entry, with the checkpoint and key that verify them."""
    with connect(audit=True) as session:
        signed, size = _signed(session)
        folder.mkdir(parents=True, exist_ok=True)
        download(session, "/ledger/v1/export", folder / "entries.jsonl", size=size)
    forget_earlier(folder)
    for name, text in signed.items():
        (folder / name).write_bytes(text.encode())
    return Answer({"folder": folder, "size": size}, [f"Wrote {size:,} entries to {folder}."])


@command(ledger)
def erase(
    index: Annotated[int, typer.Argument(min=0, help="The entry, as `terret ledger log` numbers it.")],
    reason: Annotated[str, typer.Option(help="It is recorded, and can never be erased.")],
    ref: Annotated[str | None, typer.Option(help="A ticket.")] = None,
) -> Answer:
    """Erase an entry's body for good, on the record. Every proof still holds."""
    with connect(audit=True) as session:
        done = session.post("operator", f"/ledger/v1/entries/{index}/erase", {"reason": reason, "ref": ref})
    return Answer(done, [f"The body of entry {index} is erased. Entry {done['erased_by']} records it."])


def download(session: Session, path: str, target: Path, **params: object) -> None:
    """What was at `target` stays until all has arrived."""
    partial = target.with_name(f".{target.name}.partial")
    try:
        with session.stream("auditor", "GET", path, params=params) as response, partial.open("wb") as file:
            file.writelines(response.iter_bytes())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def forget_earlier(folder: Path) -> None:
    """Remove the files that only some exports and packs have, which would be taken for the new one's."""
    for name in ("witness", "manifest"):
        (folder / name).unlink(missing_ok=True)


def _signed(session: Session) -> tuple[dict[str, str], int]:
    """The small files of an export by name, and the size of the log."""
    from terret.ledger.notes import Checkpoint, Key, Note

    with session.stream("auditor", "GET", "/ledger/v1/checkpoint") as response:
        note = Note.parse(response.read().decode())
    keys = session.get("auditor", "/ledger/v1/keys")
    files = {"checkpoint": str(note), "key": "".join(f"{key}\n" for key in reversed(keys["ledger"]))}
    if keys["witness"] and note.signed_by([Key.parse(keys["witness"])]):
        files["witness"] = f"{keys['witness']}\n"
    return files, Checkpoint.parse(note.text).size


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """httpx's own `iter_lines` also breaks at U+2028, which a body may hold."""
    pending: list[bytes] = []
    for chunk in chunks:
        for piece in io.BytesIO(chunk):
            pending.append(piece)
            if piece.endswith(b"\n"):
                yield b"".join(pending)
                pending.clear()
    if pending:
        yield b"".join(pending)


def _answer(finding: "Finding", what: str) -> Answer:
    if not finding.ok:
        return Answer(asdict(finding), [f"{what} does not verify. {finding.error}"], yes=False)
    cosigned = ", cosigned by the gate" if finding.witnessed else ""
    verdict = "verifies" if finding.anchored else "is consistent"
    shown = [f"{what} {verdict}: {finding.size:,} entries under a signed checkpoint{cosigned}."]
    if scope := finding.scope:
        period = f"from {scope['since'] or 'the start'} to {scope['until'] or 'the checkpoint'}"
        if finding.open_since:
            period = f"from {scope['since'] or 'the start'} to the log's last entry, of {finding.open_since},"
        shown.append(f"No governance entry of {scope['agent'] or 'any agent'} {period} is left out.")
    if finding.erased:
        shown.append(f"Bodies erased on the record: {finding.erased:,}.")
    shown += [f"Entry {index} admits a loss of entries, and starts a new epoch." for index in finding.epochs]
    if not finding.anchored:
        anchors = "a --key" if scope else "a --key or a --checkpoint"
        shown.append(f"It is unanchored: give {anchors} that you kept, to show that it is the real one.")
    return Answer(asdict(finding), shown)
