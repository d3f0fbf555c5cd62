"""Tells a result file's format from its content, and gathers its runs by case."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from terret.errors import Invalid, TooLarge
from terret_gate.compare import inspect_logs, tools
from terret_gate.compare.options import ReadOptions, Scale
from terret_gate.compare.rows import MAX_BYTES, Row
from terret_gate.compare.tables import read_table
from terret_trials.suites.records import read_records

SUFFIXES = {".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".xml", ".eval"}
TRIAL_FILES = ("*/result.json", "*/*/results.json", "*/*/*/results.json")
"""Where Harbor and terminal-bench keep each trial, in a job's or a run's folder, or in a folder of runs."""

Results = dict[str, list[Row]]


def read_results(
    path: Path,
    system: str | None = None,
    metric: str | None = None,
    scale: str | None = None,
    slice_by: Sequence[str] = (),
) -> Results:
    """Read a file, a tool's folder of trials, or a folder of files that each hold more trials."""
    options = ReadOptions(metric, Scale.parse(scale) if scale else Scale(), slice_by)
    by_file = [_read(file, options) for file in _files_in(path)]
    systems = sorted({row.system for rows in by_file for row in rows if row.system})
    if system is None and _overlap(row for rows in by_file for row in rows):
        raise Invalid(
            f"{path} holds several systems: {_some(systems)}. Pick with --baseline and --candidate."
        )
    if system is not None and system not in systems:
        raise Invalid(f"{path} has no system {system!r}. It has: {_some(systems) or 'none by name'}.")
    results: Results = {}
    for rows in by_file:
        for row in _in_order([row for row in rows if system in (None, row.system)]):
            results.setdefault(row.case, []).append(row)
    if not results:
        raise Invalid(f"{path} holds no results.")
    if slice_by and not any(row.slices for rows in results.values() for row in rows):
        raise Invalid(f"No run in {path} has {' or '.join(slice_by)} as a column or in its metadata.")
    return results


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    for pattern in TRIAL_FILES:
        if trials := sorted(path.glob(pattern)):
            return trials
    return sorted(
        file
        for file in path.iterdir()
        if file.suffix.lower() in SUFFIXES and not file.name.startswith((".", "~", "run_metadata"))
    )


def _read(path: Path, options: ReadOptions) -> list[Row]:
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise TooLarge(f"{path} is {size / 2**20:.0f} MiB; the limit is {MAX_BYTES // 2**20} MiB.")
    data = path.read_bytes()
    if path.suffix.lower() == ".xml" or data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return list(tools.read_junit(data, path))
    try:
        if path.suffix.lower() == ".eval":
            return list(inspect_logs.read_inspect(inspect_logs.open_archive(path), path, options))
        report = _report(_document(data), path, options) or _report_in_lines(data, path, options)
        if report is not None:
            return list(report)
    except (KeyError, TypeError, AttributeError) as error:
        fault = (
            f"a result has no field {error}" if isinstance(error, KeyError) else "a field has the wrong type"
        )
        raise Invalid(f"{path} is not a whole report: {fault}.") from None
    return list(read_table(path, options))


def _document(data: bytes) -> Any:
    """None where it is not one JSON document. If it was meant to be, the table reader names the line."""
    try:
        return json.loads(data)  # Not msgspec, since Inspect writes NaN for a sample with no score.
    except (ValueError, RecursionError):
        return None


def _report(document: Any, path: Path, options: ReadOptions) -> Iterable[Row] | None:
    match document:
        case {"eval": dict()}:
            return inspect_logs.read_inspect(document, path, options)
        case {"results": {"results": list(results)}} | {
            "results": list(results),
            "stats": dict(),
            "version": _,
        }:
            return tools.read_promptfoo(results, path, options)
        case {"results": [{"is_resolved": _, "trial_name": _}, *_] as trials}:
            return tools.read_terminal_bench(trials, path)
        case {"is_resolved": _, "trial_name": _}:
            return tools.read_terminal_bench([document], path)
        case {"resolved_ids": _}:
            return tools.read_swe_bench(document, path)
        case {"trial_results": [_, *_] as trials}:
            return tools.read_harbor(trials, path, options)
        case {"task_name": _, "verifier_result": _} | {"task_name": _, "exception_info": _}:
            return tools.read_harbor([document], path, options)
        case [{"task_name": _, "verifier_result": _}, *_]:
            return tools.read_harbor(document, path, options)
        case {"n_total_trials": _}:  # A Harbor job's summary: its trials are in the folders beside it.
            return [row for file in sorted(path.parent.glob("*/result.json")) for row in _read(file, options)]
    return None


def _report_in_lines(data: bytes, path: Path, options: ReadOptions) -> Iterable[Row] | None:
    """The results in promptfoo's JSON Lines, whose `id` names a row and no case. None for any other file."""
    match _document(data.lstrip().partition(b"\n")[0]):
        case {"testIdx": _, "success": _}:
            return tools.read_promptfoo([record.fields for record in read_records(path, ())], path, options)
    return None


def _overlap(rows: Iterable[Row]) -> bool:
    """Whether two systems ran one case. A column that only says who served each case is no obstacle."""
    first: dict[str, str] = {}
    return any(first.setdefault(row.case, row.system) != row.system for row in rows if row.system)


def _in_order(rows: list[Row]) -> list[Row]:
    """By trial, so that sorting a file changes nothing."""
    seen: dict[tuple[str, str], Row] = {}
    for row in rows:
        if row.trial is None:
            continue
        first = seen.setdefault((row.case, row.trial), row)
        if first is not row:
            raise Invalid(f"{row.place}: trial {row.trial} of {row.case!r} is also at {first.place}.")
    return sorted(rows, key=lambda row: (len(row.trial or ""), row.trial or ""))


def _some(names: list[str]) -> str:
    return ", ".join(names[:40]) + (f" and {len(names) - 40} more" if len(names) > 40 else "")
