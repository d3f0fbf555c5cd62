"""One run a row: CSV, TSV, spreadsheets, JSON Lines, and lists in JSON such as tau-bench's."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from terret.errors import Invalid
from terret_gate.compare import rows
from terret_gate.compare.options import ReadOptions
from terret_gate.compare.rows import Row
from terret_trials.suites.records import Record, normalize_name, read_records

# For each column, its usual names, the likeliest first.
COLUMNS = {
    "case": (
        "case",
        "case_id",
        "task_id",
        "instance_id",
        "sample_id",
        "test_id",
        "id",
        "task",
        "task_name",
        "test",
        "name",
    ),
    "score": ("score", "reward"),
    "passed": ("passed", "pass", "success", "resolved", "correct", "result", "outcome", "status"),
    "status": ("status", "status_code", "http_status", "outcome", "result"),
    "error": ("error", "errors", "exception", "error_message", "error_type", "error_code", "exception_type"),
    "trial": ("trial", "epoch", "attempt", "repeat"),
    "cost": ("cost", "cost_usd", "total_cost"),
    "cached": ("cached",),
    "system": ("system", "agent", "model"),
    "slices": ("slices", "slice"),
}
# A number is a measure, such as the distance from the right answer, unless it is a flag's 1 or an HTTP error.
NO_ERROR = re.compile(r"(?!(1|[45]\d\d)(\.0)?$)[-\d.,]*|false|no|none|null|nan|n/?a|\[\]|\{\}", re.IGNORECASE)
FOOTER = re.compile(r"((grand )?totals?|average|overall):?|```", re.IGNORECASE)


def read_table(path: Path, options: ReadOptions) -> Iterator[Row]:
    """Read the runs of a file that has one in each row."""
    metric = options.metric
    names = [name for names in COLUMNS.values() for name in names]
    records = read_records(path, [*names, metric] if metric else names)
    # A line of JSON may leave out what it lacks, so the columns are those of the whole file.
    present = list(dict.fromkeys(name for record in records for name in record.fields))
    columns = _columns(present, metric)
    if records and ("case" not in columns or not {"score", "passed"} & columns.keys()):
        wanted = "`case`" if "case" not in columns else f"`{metric}`" if metric else "`passed` or `score`"
        raise Invalid(f"{path} has no column {wanted}. It has: {', '.join(present[:20])}.")
    # A spreadsheet's row of totals, or the fence under a pasted table, is no case.
    if records and FOOTER.fullmatch(str(records[-1].fields.get(columns["case"])).strip()):
        records.pop()
    for record in records:
        yield _row(record, columns, f"{path}, {record.place}", options)


def _columns(present: list[str], metric: str | None) -> dict[str, str]:
    """The file's own name for each column that it has."""
    spelled = {normalize_name(name): name for name in present}
    wanted = dict(COLUMNS)
    if metric:
        is_flag = normalize_name(metric) in map(normalize_name, COLUMNS["passed"])
        wanted |= {"passed": (metric,) if is_flag else (), "score": () if is_flag else (metric,)}
    found = {
        column: [spelled[normalize_name(n)] for n in names if normalize_name(n) in spelled]
        for column, names in wanted.items()
    }
    return {column: names[0] for column, names in found.items() if names}


def _row(record: Record, columns: dict[str, str], place: str, options: ReadOptions) -> Row:
    cells = {column: record.fields.get(name) for column, name in columns.items()}
    text = {column: rows.label(cell) for column, cell in cells.items() if not rows.is_blank(cell)}
    if "case" not in text:
        raise Invalid(f"{place}: the case has no id.")
    score = options.score(cells.get("score"), place)
    if score is None:
        score = rows.flag(cells.get("passed"), place)
    return Row(
        place=place,
        case=text["case"],
        score=rows.unless_crashed(score, _crashed(record, cells)),
        trial=text.get("trial"),
        cost_usd=rows.cost(cells.get("cost"), place),
        cached=bool(rows.flag(cells.get("cached"), place)),
        system=text.get("system"),
        slices=options.slices(record.fields.get("metadata"), record.fields),
    )


def _crashed(record: Record, cells: dict[str, object]) -> bool:
    info = record.fields.get("info")  # where tau-bench notes an exception
    errors = [value for name, value in record.fields.items() if _is_error_column(name)]
    if isinstance(info, dict):
        errors.append(info.get("error"))
    has_error = any(error and not NO_ERROR.fullmatch(str(error).strip()) for error in errors)
    return has_error or rows.is_error(cells.get("status"))


@lru_cache(maxsize=1024)
def _is_error_column(name: str) -> bool:
    return normalize_name(name) in map(normalize_name, COLUMNS["error"])
