"""Tells a result file's format from its content, and gathers its runs by case."""

import copy
import json
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import zstandard

from terret.errors import Invalid, TooLarge
from terret_gate.compare import tools
from terret_gate.compare.rows import Row
from terret_gate.compare.tables import read_table

MAX_BYTES = 2**30
SUFFIXES = {".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".xml", ".eval"}
ZIP_ZSTANDARD = 93

Results = dict[str, list[Row]]


def read_results(path: Path, system: str | None = None, metric: str | None = None) -> Results:
    """Read a file, a Harbor job's folder, or a folder of files that each hold more trials."""
    files = [path]
    if path.is_dir():
        files = sorted(path.glob("*/result.json")) or sorted(
            file
            for file in path.iterdir()
            if file.suffix.lower() in SUFFIXES and not file.name.startswith((".", "~"))
        )
    by_file = [_read(file, metric) for file in files]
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
    return results


def _read(path: Path, metric: str | None) -> list[Row]:
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise TooLarge(f"{path} is {size / 2**20:.0f} MiB; the limit is {MAX_BYTES // 2**20} MiB.")
    data = path.read_bytes()
    if path.suffix.lower() == ".xml" or data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return list(tools.read_junit(data, path))
    try:
        if path.suffix.lower() == ".eval":
            return list(tools.read_inspect(_inspect_summaries(path), path, metric))
        report = _report(_document(data), path, metric)
        if report is not None:
            return list(report)
    except (KeyError, TypeError, AttributeError) as error:
        fault = (
            f"a result has no field {error}" if isinstance(error, KeyError) else "a field has the wrong type"
        )
        raise Invalid(f"{path} is not a whole report: {fault}.") from None
    return list(read_table(path, metric))


def _document(data: bytes) -> Any:
    """None where it is not one JSON document. If it was meant to be, the table reader names the line."""
    try:
        return json.loads(data)  # Not msgspec, since Inspect writes NaN for a sample with no score.
    except (ValueError, RecursionError):
        return None


def _report(document: Any, path: Path, metric: str | None) -> Iterable[Row] | None:
    match document:
        case {"eval": dict()}:
            return tools.read_inspect(document.get("samples") or [], path, metric)
        case {"results": {"results": list(results)}} | {
            "results": list(results),
            "stats": dict(),
            "version": _,
        }:
            return tools.read_promptfoo(results, path, metric)
        case {"resolved_ids": _}:
            return tools.read_swe_bench(document, path)
        case {"trial_results": [_, *_] as trials}:
            return tools.read_harbor(trials, path, metric)
        case {"task_name": _, "verifier_result": _} | {"task_name": _, "exception_info": _}:
            return tools.read_harbor([document], path, metric)
        case [{"task_name": _, "verifier_result": _}, *_]:
            return tools.read_harbor(document, path, metric)
        case {"n_total_trials": _}:  # A Harbor job's summary: its trials are in the folders beside it.
            return [row for file in sorted(path.parent.glob("*/result.json")) for row in _read(file, metric)]
    return None


def _inspect_summaries(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            if "summaries.json" not in archive.namelist():
                raise Invalid(f"{path} has no summaries.json: the evaluation did not finish.")
            member = copy.copy(archive.getinfo("summaries.json"))
            if member.file_size > MAX_BYTES:
                raise TooLarge(f"{path} unpacks to more than the limit of {MAX_BYTES // 2**20} MiB.")
            if member.compress_type != ZIP_ZSTANDARD:
                return json.loads(archive.read(member))
            # Before Python 3.14 zipfile cannot unpack this, but it hands over a stored member's bytes.
            size = member.file_size
            member.file_size = member.compress_size
            member.compress_type = zipfile.ZIP_STORED
            del member.CRC
            packed = archive.read(member)
        return json.loads(
            zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(size)
        )
    except (zipfile.BadZipFile, zlib.error, zstandard.ZstdError, ValueError, RuntimeError) as error:
        raise Invalid(f"{path} is not an Inspect log that can be read: {error}.") from None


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
