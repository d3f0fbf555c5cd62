"""The texts that a file's bytes may stand for: in each encoding, unpacked, or as a spreadsheet."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from terret.errors import Invalid
from terret_trials.suites.records import SPREADSHEETS

MAX_UNPACKED_BYTES = 32 * 2**20
ZIP = b"PK\x03\x04"
PARQUET = b"PAR1"
COMPRESSED: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
UNPACKING_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
)


def possible_texts(path: Path, data: bytes) -> Iterator[str]:
    """The texts that a file may be: as it is, unpacked, and as a spreadsheet's cells."""
    for part in _unpacked(data):
        if part.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            yield part.decode("utf-16", "replace")
        # Without its NULs, UTF-16 that has no byte order mark reads as its Latin letters.
        part = part.replace(b"\0", b"")
        text = part.decode(errors="replace")
        yield text
        if "\ufffd" in text:
            yield part.decode("cp1252", "replace")
    if path.suffix.lower() in SPREADSHEETS:
        from terret_trials.suites.spreadsheets import read_sheets

        with contextlib.suppress(Invalid):
            for grid in read_sheets(path, data, as_shown=True).values():
                yield "\n".join("\t".join(row) for row in grid)


def parquet_rows(file: IO[bytes]) -> Iterator[bytes]:
    """A Parquet file's rows as JSON Lines, a batch at a time. Raises `ValueError` for a broken file."""
    from arro3.io import read_parquet, write_ndjson

    try:
        for batch in read_parquet(file):
            rows = io.BytesIO()
            write_ndjson(batch, rows)
            yield rows.getvalue()
    except (GeneratorExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # arro3 panics on a broken file, and a panic is no `Exception`
        raise ValueError("it is not valid Parquet") from error


def _unpacked(data: bytes) -> Iterator[bytes]:
    yield data
    with contextlib.suppress(*UNPACKING_ERRORS):
        if data.startswith(ZIP):
            remaining = MAX_UNPACKED_BYTES
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                for name in archive.namelist():
                    member = archive.open(name).read(remaining)
                    remaining -= len(member)
                    yield member
        elif data.startswith(PARQUET):
            yield from parquet_rows(io.BytesIO(data))
        elif data[:2] in COMPRESSED:
            yield COMPRESSED[data[:2]](io.BytesIO(data)).read(MAX_UNPACKED_BYTES)
