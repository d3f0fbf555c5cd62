"""Files of records as people save them: CSV and TSV, spreadsheets, JSON and JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from terret.errors import Invalid, TooLarge

MAX_BYTES = 256 * 2**20
MAX_TITLE_ROWS = 50
SEPARATORS = ",\t;|"
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")

Row = tuple[int, list[str]]


class Record(NamedTuple):
    place: str
    """Where a person finds it, such as "line 7"."""
    fields: dict[str, Any]
    """By the names that the file uses. A table's cells are text."""


def normalize_name(name: str) -> str:
    """One spelling for "Expected Output", "expected-output" and "expectedOutput"."""
    return re.sub(r"[\W_]+", "", name.casefold())


def read_records(
    path: Path, names: Collection[str], encoding: str | None = None, *, as_shown: bool = False
) -> list[Record]:
    """Read every record. A table's header is the row near the top that has most of `names`.

    A spreadsheet's numbers come by their values, or `as_shown` by their formats.
    """
    known = {normalize_name(name) for name in names}
    data = _read(path)
    if path.suffix.lower() in SPREADSHEETS or data.startswith(b"PK\x03\x04"):
        return _spreadsheet(path, data, known, as_shown)
    text = _decode(path, data, encoding)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _json(path, text)
    return _separated(path, text, known)


def _decode(path: Path, data: bytes, encoding: str | None) -> str:
    """Unicode shows itself. Code pages do not, so one is stated and never guessed."""
    try:
        text = data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(
            f"{path}, line {line}: this is not {encoding or 'UTF-8'} text, and a guess at its encoding could "
            'change its letters. Save it as UTF-8 ("CSV UTF-8" in Excel), or state a suite\'s encoding, '
            'as in encodings = { dev = "windows-1252" } under [suites], or with --encoding.'
        ) from None
    if encoding and data.decode(errors="ignore").encode() == data != text.encode() and b"\0" not in data:
        raise Invalid(f"{path} is UTF-8, but its encoding is stated as {encoding}. Take that statement out.")
    return text


def _read(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise TooLarge(f"{path} is {size / 2**20:.0f} MiB; the limit is {MAX_BYTES // 2**20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.") from None


def _json(path: Path, text: str) -> list[Record]:
    lines = [(n, line) for n, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()]
    if not lines:
        return []
    first = lines[0][1].strip()
    if first.startswith("{") and first != "{" and (first.endswith("}") or path.suffix.lower() != ".json"):
        items = [(f"line {n}", _parse(path, line, n)) for n, line in lines]
    else:
        items = [("line 1", _parse(path, text, 1))]
    if len(items) == 1 and (listed := _listed(items[0][1], path)) is not None:
        items = [(f"item {n}", item) for n, item in enumerate(listed, 1)]
    for place, item in items:
        if not isinstance(item, dict):
            raise Invalid(f"{path}, {place}: this is not a JSON object with named fields.")
    return [Record(*item) for item in items]


def _listed(document: Any, path: Path) -> list[Any] | None:
    """The document's records: itself, or the one list of objects that it wraps."""
    if isinstance(document, dict) and path.suffix.lower() == ".json":
        lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        return lists[0] if len(lists) == 1 else None
    return document if isinstance(document, list) else None


def _parse(path: Path, text: str, line: int) -> Any:
    try:
        return msgspec.json.decode(text)
    except RecursionError:
        raise TooLarge(f"{path}, line {line}: the JSON is nested too deeply.") from None
    except msgspec.DecodeError as error:
        cause, _, offset = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
        line += text.rstrip().encode()[: int(offset[:-1]) if offset else None].count(b"\n")
        raise Invalid(f"{path}, line {line}: this is not valid JSON ({cause.lower()}).") from None


def _separated(path: Path, text: str, known: set[str]) -> list[Record]:
    csv.field_size_limit(MAX_BYTES)

    def rows(separator: str, **dialect: Any) -> Iterator[Row]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, **dialect)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise Invalid(
                f'{path}, line {line}: a quote is left open, or is not doubled ("") inside a quoted cell.'
            ) from None

    headers = {separator: _header(rows(separator), known) for separator in SEPARATORS}
    order = sorted(SEPARATORS, key=lambda separator: separator != "\t" or path.suffix.lower() != ".tsv")
    separator = max(order, key=lambda separator: _likeness(headers[separator][1], known))
    header = headers[separator]
    spaced = any(name.startswith(" ") for name in header[1])
    try:
        table = list(rows(separator, strict=True, skipinitialspace=spaced))
    except Invalid:
        if separator != "\t":
            raise
        table = list(rows(separator, quoting=csv.QUOTE_NONE))  # in plain TSV, a quote is only a character
    return _records(path, "line", _header(table, known), table)


def _spreadsheet(path: Path, data: bytes, known: set[str], as_shown: bool) -> list[Record]:
    from terret_trials.suites.spreadsheets import read_sheets

    grids = read_sheets(path, data, as_shown=as_shown)
    sheets = {name: list(enumerate(grid, 1)) for name, grid in grids.items()}
    likeness = {name: _likeness(_header(rows, known)[1], known)[0] for name, rows in sheets.items()}
    best = [name for name in sheets if likeness[name] == max(likeness.values())]
    if len(best) > 1 and likeness[best[0]]:
        raise Invalid(f"{path} has a table on each of the sheets {', '.join(best)}. Save one by itself.")
    return _records(path, "row", _header(sheets[best[0]], known), sheets[best[0]])


def _likeness(cells: list[str], known: set[str]) -> tuple[int, int]:
    return len(known.intersection(map(normalize_name, cells))), sum(1 for cell in cells if cell.strip())


def _header(rows: Iterable[Row], known: set[str]) -> Row:
    top = list(islice((row for row in rows if any(map(str.strip, row[1]))), MAX_TITLE_ROWS))
    # A title may be one known word, so a row of several cells comes first.
    wide = [row for row in top[:5] if min(_likeness(row[1], known)) and _likeness(row[1], known)[1] > 1]
    return max([*wide, *top], key=lambda row: _likeness(row[1], known)[0], default=(0, []))


def _records(path: Path, unit: str, header: Row, rows: list[Row]) -> list[Record]:
    start, names = header[0], [name.strip() for name in header[1]]
    named = [normalize_name(name) or name for name in names if name]
    if repeated := next(
        (name for name in names if name and named.count(normalize_name(name) or name) > 1), None
    ):
        raise Invalid(f"{path}, {unit} {start}: two columns are named {repeated!r}.")
    padded = any(name.strip() and name != name.rstrip() for name in header[1])
    records = []
    for number, cells in rows:
        if number <= start or cells == header[1] or not any(map(str.strip, cells)):
            continue
        if any(map(str.strip, cells[len(names) :])):
            raise Invalid(
                f"{path}, {unit} {number}: there are {len(cells)} cells under {len(names)} column names. "
                "Put quotes around a cell that holds the separator."
            )
        cells = [cell.strip() if padded else cell for cell in cells] + [""] * (len(names) - len(cells))
        fields = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        records.append(Record(f"{unit} {number}", fields))
    return records
