"""An export on disk: `entries.jsonl`, `checkpoint`, `key`, and the `witness`'s key if it cosigned.

One that resumes from an index also has `frontier.json`, the hashes that stand for the entries before it.
"""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from terret.api.ledger import Frontier
from terret.errors import Invalid, explain
from terret.ledger.merkle import Tree
from terret.ledger.notes import Checkpoint, Key, Note
from terret.ledger.verify import Broken, verify_lines

FRONTIER_FILE = "frontier.json"
MAX_NOTE_BYTES = 2**16
MAX_LINE_BYTES = 2**28


@dataclass(frozen=True)
class Trust:
    """What the auditor had before, from elsewhere than the export. Without it, anyone could have made one."""

    keys: Sequence[Key] = ()
    earlier: Checkpoint | None = None

    @classmethod
    def read(cls, key: Path | None, checkpoint: Path | None) -> "Trust":
        """The keys and the earlier checkpoint in these files."""
        with _errors_naming(key):
            keys = parse_keys(_read_text(key)) if key else []
        with _errors_naming(checkpoint):
            return cls(keys, Checkpoint.parse(_read_text(checkpoint)) if checkpoint else None)


@dataclass
class Finding:
    """The result of a verification."""

    ok: bool = False
    size: int = 0
    start: int = 0
    """The first entry of an export that resumes."""
    anchored: bool = False
    witnessed: bool = False
    origin: str | None = None
    entry: int | None = None
    """The first that is at fault."""
    error: str | None = None
    erased: int = 0
    epochs: list[int] = field(default_factory=list)
    scope: dict[str, str | None] | None = None
    """What an evidence pack is complete for."""
    complete: bool = True
    """False for a team's pack, where only the ledger's signature says that nothing is left out."""
    open_since: str | None = None
    """Where the pack's period runs past the log's last entry: that entry's time. More may have followed."""

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Set `ok` if the block ends well, and otherwise note its error."""
        try:
            yield
            self.ok = True
        except Broken as fault:
            self.entry = fault.entry
            self.error = str(fault)
        except FileNotFoundError as error:
            self.error = f"{error.filename} is missing."
        except Invalid as error:
            self.error = str(error)


def parse_keys(text: str) -> list[Key]:
    """The keys in a text, of which there must be at least one."""
    return [Key.parse(word) for word in text.split() or [""]]


def check_signatures(note: Note, own: Sequence[Key], trust: Trust, finding: Finding) -> Checkpoint:
    """The note's checkpoint, if every key that came with it has signed it, and one that is trusted."""
    checkpoint = Checkpoint.parse(note.text)
    finding.size = checkpoint.size
    finding.origin = checkpoint.origin
    witnesses = [key for key in (*own, *trust.keys) if key.is_witness]
    trusted = [key for key in trust.keys if key not in witnesses]
    if all(key.is_witness for key in own) or len(note.signed_by(own)) < len(own):
        raise Broken(None, "The checkpoint is not signed by the keys that came with it.")
    if trusted and not note.signed_by(trusted):
        raise Broken(None, "The checkpoint is not signed by the given key.")
    if len(note.signed_by(witnesses)) < len(witnesses):
        raise Broken(None, "The checkpoint is not cosigned by the given witness.")
    finding.witnessed = bool(witnesses)
    finding.anchored = bool(trusted or (trust.earlier and trust.earlier.size))
    return checkpoint


def verify_stream(
    lines: Iterable[bytes], note: Note, own: Sequence[Key], trust: Trust, start: Tree | None = None
) -> Finding:
    """Check a log's lines, all or those after `start`, against a signed checkpoint and its keys."""
    finding = Finding(start=start.size if start else 0)
    with finding.checking():
        checkpoint = check_signatures(note, own, trust, finding)
        verifier = verify_lines(lines, checkpoint, trust.earlier, start)
        finding.erased = verifier.erased
        finding.epochs = verifier.epochs
    return finding


def verify_export(folder: Path, trust: Trust) -> Finding:
    """Check the export in a folder."""
    unreadable = Finding()
    with unreadable.checking(), (folder / "entries.jsonl").open("rb") as file:
        note, own = read_signed(folder)
        return verify_stream(lines_of(file), note, own, trust, _read_frontier(folder / FRONTIER_FILE))
    return unreadable


def _read_frontier(path: Path) -> Tree | None:
    if not path.exists():
        return None
    try:
        frontier = Frontier.model_validate_json(_read_text(path))
    except ValidationError as error:
        raise Invalid(f"{path}: {explain(error)}") from None
    if len(frontier.peaks) != frontier.size.bit_count():
        raise Invalid(f"{path}: these are not the hashes of {frontier.size:,} entries.")
    return Tree(frontier.size, map(bytes.fromhex, frontier.peaks))


def read_signed(folder: Path) -> tuple[Note, list[Key]]:
    """The checkpoint, and the keys that came with it."""
    with _errors_naming(folder / "checkpoint"):
        note = read_note(folder / "checkpoint")
        Checkpoint.parse(note.text)
    keys = []
    for path in (folder / "key", *folder.glob("witness")):
        with _errors_naming(path):
            keys += parse_keys(_read_text(path))
    return note, keys


def read_note(path: Path) -> Note:
    """The signed note in a file."""
    return Note.parse(_read_text(path))


def lines_of(file: BinaryIO) -> Iterator[bytes]:
    """A file's lines, without a byte order mark, and cut at the longest that is read."""
    if first := file.readline(MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8):
        yield first
    yield from iter(partial(file.readline, MAX_LINE_BYTES), b"")


def _read_text(path: Path) -> str:
    """A note's file, without the line ends and spaces that mail and editors change."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_NOTE_BYTES)
    if "\0" in text:
        raise Invalid("This is not UTF-8 text. Save it as UTF-8.")
    return "".join(f"{line.strip()}\n" for line in text.strip().split("\n"))


@contextmanager
def _errors_naming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from None
