"""A spreadsheet's cells as text."""

import io
import re
import warnings
from collections.abc import Iterator
from datetime import date, time
from decimal import ROUND_HALF_UP, Context, Decimal
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from terret.errors import Invalid

Grid = list[list[str]]

# The parts of a number format, from ECMA-376 part 1, 18.8.31. What is not captured shows nothing, or padding.
TOKEN = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[A-Za-z]+\d*\]|[_*].|(.)')
DIGITS = re.compile(r"([^0#.]*)([0#,]*[0#])?(?:\.([0#]*))?([^0#.,]*)")
GROUPED = re.compile(r"[0#]+(?:[- ][0#]+)+")


def read_sheets(path: Path, data: bytes, *, as_shown: bool) -> dict[str, Grid]:
    """Each sheet's rows. A cell that is merged down over several rows belongs to each of them."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        merges = path.suffix.lower() != ".ods"
        sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in book.sheet_names]
    except CalamineError as error:
        raise Invalid(f"{path} cannot be read as a spreadsheet: {error}.") from None
    grids = {}
    for sheet in sheets:
        values = sheet.to_python(skip_empty_area=False)
        grid = [[_general(value) for value in row] for row in values]
        grids[sheet.name] = grid
        numbers = {
            (r, c) for r, row in enumerate(values) for c, v in enumerate(row) if type(v) in (int, float)
        }
        for row, column, form in _formats(path, data, sheet.name) if numbers and as_shown else ():
            if (row, column) in numbers:
                grid[row][column] = formatted(Decimal(grid[row][column]), form) or grid[row][column]
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            for cells in grid[top + 1 : bottom + 1]:
                cells[left : left + 1] = grid[top][left : left + 1]
    return grids


def formatted(number: Decimal, form: str) -> str | None:
    """What a format of digits and signs shows. None for any other, such as an exponent or a fraction."""
    sections = form.split(";")
    has_own_sign = number < 0 and len(sections) > 1
    literals: list[str] = []

    def token(match: re.Match[str]) -> str:
        if (match[4] and match[4] not in "$€£¥+()") or match[2] in ("-", " "):
            return match[4] or match[2]
        literals.append("".join(filter(None, match.groups())))
        return "\0"

    shape = TOKEN.sub(token, sections[1] if has_own_sign else sections[0])
    if re.search(r"[^\0#0.,% -]", shape) or not re.search("[0#]", shape):
        return None
    size = abs(number) * 100 ** shape.count("%")
    if grouped := GROUPED.search(shape):  # a telephone number or a postal code
        digits = [*_fixed(size, re.sub("[- ]", "", grouped[0]), "")]
        ending = ""
        for mark in reversed(grouped[0]):
            if mark in "- ":
                ending = mark + ending
            elif digits:
                ending = digits.pop() + ending
        text = shape.replace(grouped[0], "".join(digits) + ending)
    elif parts := DIGITS.fullmatch(shape):
        text = parts[1] + _fixed(size, parts[2] or "", parts[3] or "") + parts[4]
    else:
        return None
    sign = "-" if number < 0 and not has_own_sign else ""
    return sign + re.sub("\0", lambda _: literals.pop(0), text).strip()


def _fixed(size: Decimal, whole: str, decimals: str) -> str:
    rounded = size.quantize(Decimal(1).scaleb(-len(decimals)), ROUND_HALF_UP, Context(prec=1_000))
    left, _, right = format(rounded, ",f" if "," in whole else "f").partition(".")
    right = right.rstrip("0").ljust(decimals.count("0"), "0")
    return left.lstrip("0").zfill(whole.count("0")) + (f".{right}" if right else "")


def _formats(path: Path, data: bytes, sheet: str) -> Iterator[tuple[int, int, str]]:
    """Calamine reads values quickly, and from any writer's files, but cannot see their formats."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            cells = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)[sheet]
            cells.reset_dimensions()
            for row in cells.iter_rows():
                for cell in row:
                    if cell.value is not None and cell.number_format != "General":
                        yield cell.row - 1, cell.column - 1, cell.number_format
    except Exception:  # openpyxl has no error of its own for a file that it cannot read
        raise Invalid(
            f"{path} has numbers whose formats cannot be read, so 007 would become 7. Save it as xlsx or CSV."
        ) from None


def _general(value: object) -> str:
    """What a spreadsheet shows for a value in its general format."""
    match value:
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"
        case date() | time():
            return value.isoformat().removesuffix("T00:00:00")
    return str(value)
